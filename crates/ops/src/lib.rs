//! The tensor operations, and the three back ends that run them.
//!
//! A model records its forward pass on a [`Tape`], which is plain data. An [`Engine`] holds the
//! weights and runs tapes. The reference engine walks a tape with Candle and its autograd. The
//! fused engines lower it to a program of kernel calls, backward pass included, over one arena.

mod collective;
pub mod compare;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod engine;
mod error;
pub mod gpu;
mod layout;
mod mask;
mod open;
mod program;
mod reference;
mod sinusoids;
mod tape;

pub use collective::{Alone, Collective};
pub use engine::{Aged, Candidate, Engine, Inference, Part, Reading, Readings, Report, Update};
pub use error::{Error, Result};
pub use layout::{Layout, Memo, Memory, Param};
pub use open::{
    Gpu, Kernels, Peers, Precision, gpu_count, nccl_id, open_cpu, open_cuda, open_cuda_untried,
};
pub use tape::{
    Activation, Attention, Blend, Columns, Embedding, Head, LayerNorm, Lookup, Meter, Normed,
    Projection, Sample, Spans, Tape, Term, Value,
};

/// The most positions in a row, and the most keys that one query may see.
pub const MAX_ROW: usize = 1024;
/// [`Tape::top_k`] can ban the tokens below this.
pub const MAX_BANNED: u32 = u32::BITS;
