//! Compares every fused kernel with the reference.

use mmt_ops::compare::Comparison;
use mmt_ops::{Alone, Gpu, Kernels, Layout, MAX_ROW, Precision};

use super::Check;

/// Heads, their size and the longest row. Together they reach every compiled GPU kernel.
const SHAPES: [(usize, usize, usize); 5] =
    [(2, 16, MAX_ROW), (3, 32, 75), (8, 64, 75), (6, 128, 35), (9, 128, 5)];
/// The reference is slow on long rows and wide states, and a whole cluster waits for this one.
const BRIEF_SHAPE: (usize, usize, usize) = (2, 64, 35);

pub(super) fn on_cpu() -> impl Iterator<Item = Check> {
    [(Precision::F32, "cpu kernels"), (Precision::Bf16, "cpu bf16 kernels")]
        .into_iter()
        .map(|(precision, name)| compare(name.into(), None, precision, &SHAPES))
}

pub(super) fn on_gpu(ordinal: usize) -> impl Iterator<Item = Check> {
    [(Precision::F32, "f32"), (Precision::Bf16, "bf16")].into_iter().map(
        move |(precision, name)| {
            compare(format!("cuda:{ordinal} {name} kernels"), Some(ordinal), precision, &SHAPES)
        },
    )
}

/// Tries one shape, in the precision that jobs have on that device by default.
pub(super) fn briefly(gpu: Option<usize>) -> Check {
    let precision = if gpu.is_some() { Precision::Bf16 } else { Precision::F32 };
    compare("kernels".into(), gpu, precision, &[BRIEF_SHAPE])
}

fn compare(
    name: String,
    gpu: Option<usize>,
    precision: Precision,
    shapes: &[(usize, usize, usize)],
) -> Check {
    let open = |layout: &Layout| match gpu {
        Some(ordinal) => mmt_ops::open_cuda_untried(
            layout,
            &Gpu { ordinal, precision, graphs: true, peers: None },
        ),
        None => mmt_ops::open_cpu_with_precision(
            layout,
            Kernels::Fused,
            precision,
            Box::<Alone>::default(),
        ),
    };
    let run = || {
        let (mut count, mut worst, mut faults) = (0, 0f32, Vec::new());
        for &(heads, head_size, longest_row) in shapes {
            let comparison = Comparison { seed: 1, heads, head_size, longest_row, precision };
            for difference in comparison.run(open).map_err(|error| error.to_string())? {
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
