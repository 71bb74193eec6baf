//! What a caller may choose when it opens an engine.

use crate::Peers;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernels {
    Fused,
    /// The plain reference.
    Candle,
}

/// The number type of matrix products, and on a GPU of states too. Weights, gradients and sums are always f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    F32,
    Bf16,
}

impl Precision {
    /// How many bytes one element takes.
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
    /// A lone rank has none.
    pub peers: Option<Peers>,
}
