//! Where a task computes.

use mmt_ops::{Engine, Gpu, Layout, Peers};
use mmt_spec::{Execution, Kernels, Precision};

use crate::{Result, TreeCollective};

/// Candle differentiates and drops a graph by recursion, as deep as the model has operations.
const STACK_BYTES: usize = 256 << 20;

/// Opens a rank's engine, once the task has worked out its model.
pub type OpenEngine<'a> = Box<dyn FnOnce(&Layout) -> mmt_ops::Result<Box<dyn Engine>> + Send + 'a>;

pub fn on_cpu(
    kernels: Kernels,
    precision: Precision,
    collective: TreeCollective,
) -> OpenEngine<'static> {
    let (kernels, precision) = (ops_kernels(kernels), ops_precision(precision));
    Box::new(move |layout| {
        mmt_ops::open_cpu_with_precision(layout, kernels, precision, Box::new(collective))
    })
}

/// `graphs` says whether steps replay as CUDA graphs. A lone rank has no `peers`.
pub fn on_gpu(
    execution: Execution,
    ordinal: usize,
    graphs: bool,
    peers: Option<Peers>,
) -> OpenEngine<'static> {
    let gpu = Gpu { ordinal, precision: ops_precision(execution.precision), graphs, peers };
    Box::new(move |layout| mmt_ops::open_cuda(layout, ops_kernels(execution.kernels), &gpu))
}

fn ops_precision(precision: Precision) -> mmt_ops::Precision {
    match precision {
        Precision::F32 => mmt_ops::Precision::F32,
        Precision::Bf16 => mmt_ops::Precision::Bf16,
    }
}

fn ops_kernels(kernels: Kernels) -> mmt_ops::Kernels {
    match kernels {
        Kernels::Fused => mmt_ops::Kernels::Fused,
        Kernels::Candle => mmt_ops::Kernels::Candle,
    }
}

/// Runs `work` in a pool of so many threads, on which the kernels then run. 0 means one a core.
pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
    pool.build()?.install(work)
}
