//! Chooses a back end.

use crate::{Collective, Engine, Layout, Result, cpu, reference};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernels {
    Fused,
    /// The plain reference.
    Candle,
}

/// Of states and matrix products. Weights, gradients and sums are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    F32,
    Bf16,
}

impl Precision {
    /// Of one element.
    pub fn bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::Bf16 => 2,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Gpu {
    pub ordinal: usize,
    pub precision: Precision,
    /// Whether steps replay as CUDA graphs.
    pub graphs: bool,
    /// None for a lone rank.
    pub peers: Option<Peers>,
}

/// A rank's place in an NCCL group.
#[derive(Clone, Debug)]
pub struct Peers {
    /// From rank 0's [`nccl_id`].
    pub id: String,
    pub rank: usize,
    pub ranks: usize,
}

/// An f32 engine on the threads of the current rayon pool.
pub fn open_cpu(
    layout: &Layout,
    kernels: Kernels,
    collective: Box<dyn Collective>,
) -> Result<Box<dyn Engine>> {
    match kernels {
        Kernels::Fused => cpu::open(layout, collective),
        Kernels::Candle => reference::open_cpu(layout, collective),
    }
}

#[cfg(feature = "cuda")]
pub use crate::cuda::{gpu_count, nccl_id, open_cuda, open_cuda_untried};
#[cfg(not(feature = "cuda"))]
pub use without_cuda::{gpu_count, nccl_id, open_cuda, open_cuda_untried};

#[cfg(not(feature = "cuda"))]
mod without_cuda {
    use crate::{Engine, Error, Gpu, Kernels, Layout, Result};

    pub fn gpu_count() -> Result<usize> {
        Err(Error::NoCuda)
    }

    pub fn open_cuda_untried(_: &Layout, _: &Gpu) -> Result<Box<dyn Engine>> {
        Err(Error::NoCuda)
    }

    pub fn nccl_id() -> Result<String> {
        Err(Error::NoCuda)
    }

    pub fn open_cuda(_: &Layout, _: Kernels, _: &Gpu) -> Result<Box<dyn Engine>> {
        Err(Error::NoCuda)
    }
}
