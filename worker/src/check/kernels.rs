//! Compares every fused kernel with the reference.

use mmt_ops::compare::Comparison;
use mmt_ops::{Alone, Engine, Gpu, Kernels, Layout, MAX_ROW, Precision};

use super::Check;

/// Heads, their size and the longest row. Together they reach every compiled GPU kernel.
const SHAPES: [(usize, usize, usize); 5] =
    [(2, 16, MAX_ROW), (3, 32, 75), (8, 64, 75), (6, 128, 35), (9, 128, 5)];

pub(super) fn on_cpu() -> impl Iterator<Item = Check> {
    [(Precision::F32, "cpu kernels"), (Precision::Bf16, "cpu bf16 kernels")].into_iter().map(
        |(precision, name)| {
            compare(name.into(), precision, |layout| {
                mmt_ops::open_cpu_with_precision(
                    layout,
                    Kernels::Fused,
                    precision,
                    Box::<Alone>::default(),
                )
            })
        },
    )
}

pub(super) fn on_gpu(ordinal: usize) -> impl Iterator<Item = Check> {
    [(Precision::F32, "f32"), (Precision::Bf16, "bf16")].into_iter().map(
        move |(precision, name)| {
            let gpu = Gpu { ordinal, precision, graphs: true, peers: None };
            compare(format!("cuda:{ordinal} {name} kernels"), precision, |layout| {
                mmt_ops::open_cuda_untried(layout, &gpu)
            })
        },
    )
}

fn compare(
    name: String,
    precision: Precision,
    open: impl Fn(&Layout) -> mmt_ops::Result<Box<dyn Engine>>,
) -> Check {
    let run = || {
        let (mut count, mut worst, mut faults) = (0, 0f32, Vec::new());
        for (heads, head_size, longest_row) in SHAPES {
            let comparison = Comparison { seed: 1, heads, head_size, longest_row, precision };
            for difference in comparison.run(&open).map_err(|error| error.to_string())? {
                (count, worst) = (count + 1, worst.max(difference.error));
                if !difference.passes() {
                    let (operation, error) = (difference.operation, difference.error);
                    faults.push(format!(
                        "{operation} is off by {error:.1e} with {heads} heads of {head_size}"
                    ));
                }
            }
        }
        if !faults.is_empty() {
            return Err(faults.join("; "));
        }
        Ok(format!("{count} comparisons with the reference, worst relative error {worst:.1e}"))
    };
    Check::new(name, run(), "set `kernels: candle` in the job file")
}
