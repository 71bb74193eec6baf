//! Chooses a back end.

use crate::{Collective, Engine, Kernels, Layout, Precision, Result, cpu, reference};

/// An f32 engine on the threads of the current rayon pool.
pub fn open_cpu(
    layout: &Layout,
    kernels: Kernels,
    collective: Box<dyn Collective>,
) -> Result<Box<dyn Engine>> {
    open_cpu_with_precision(layout, kernels, Precision::F32, collective)
}

/// [`open_cpu`], with matrix products in `precision`. bf16 is fast with AVX-512 BF16, and
/// elsewhere a little slower than f32.
pub fn open_cpu_with_precision(
    layout: &Layout,
    kernels: Kernels,
    precision: Precision,
    collective: Box<dyn Collective>,
) -> Result<Box<dyn Engine>> {
    match kernels {
        Kernels::Fused => cpu::open(layout, precision, collective),
        Kernels::Candle => reference::open_cpu(layout, precision, collective),
    }
}

#[cfg(feature = "cuda")]
pub use crate::cuda::{gpu_count, nccl_id, nccl_version, open_cuda, open_cuda_untried};
#[cfg(not(feature = "cuda"))]
pub use without_cuda::{gpu_count, nccl_id, nccl_version, open_cuda, open_cuda_untried};

#[cfg(not(feature = "cuda"))]
mod without_cuda {
    use crate::{Engine, Error, Gpu, Kernels, Layout, NcclVersion, Result};

    pub fn gpu_count() -> Result<usize> {
        Err(Error::NoCuda)
    }

    pub fn open_cuda_untried(_: &Layout, _: &Gpu) -> Result<Box<dyn Engine>> {
        Err(Error::NoCuda)
    }

    pub fn nccl_id() -> Result<String> {
        Err(Error::NoCuda)
    }

    pub fn nccl_version() -> Result<NcclVersion> {
        Err(Error::NoCuda)
    }

    pub fn open_cuda(_: &Layout, _: Kernels, _: &Gpu) -> Result<Box<dyn Engine>> {
        Err(Error::NoCuda)
    }
}
