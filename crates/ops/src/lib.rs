//! The tensor operations, and the three back ends that run them.
//!
//! A model records its forward pass on a [`Tape`], which is plain data. An [`Engine`] holds the
//! weights and runs tapes. The reference engine walks a tape with Candle and its autograd. The
//! fused engines lower it to a program of kernel calls, backward pass included, over one arena.
//!
//! ```
//! use mmt_ops::{Alone, Embedding, Kernels, Layout, Lookup, Meter, Projection, Tape, Term};
//!
//! let mut layout = Layout::new(16, 16);
//! let table = layout.add("words", 10, 16);
//! let mut engine = mmt_ops::open_cpu(&layout, Kernels::Fused, Box::<Alone>::default())?;
//!
//! // Look two tokens up, and predict the ones that follow them.
//! let mut tape = Tape::without_dropout();
//! let tokens = Lookup { table, ids: vec![3, 4] };
//! let embedding = Embedding { tokens, scale: 4.0, positions: vec![0, 1], extras: Vec::new() };
//! let states = tape.embed(embedding, 0.0);
//! let mean = Term { share: 0.5, weight: 1.0, meter: Meter(0) };
//! tape.cross_entropy(states, Projection { weight: table, bias: None }, vec![4, 5], 0.0, mean);
//!
//! // Weights start as zeros, so all ten tokens are equally likely.
//! let (gradient, readings) = engine.gradient(&[tape])?;
//! assert!((readings[mean.meter].loss - 10f32.ln()).abs() < 1e-5);
//! assert!(gradient[table.range()].iter().any(|&slope| slope != 0.0));
//! assert!(mmt_ops::operations_run() > 0);
//! # Ok::<(), mmt_ops::Error>(())
//! ```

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
mod meter;
mod nccl;
mod open;
mod program;
mod progress;
mod reference;
mod saving;
mod settings;
mod sinusoids;
mod slots;
mod tape;
mod trace;

pub use collective::{Alone, Collective, share, subtrees};
pub use cpu::open_cpu_int8;
pub use engine::{Candidate, Engine, Inference, ParamGroup, Part, Report, Update};
pub use error::{Error, Result};
pub use layout::{Adapter, CacheMatrix, Layout, Memory, Param};
pub use meter::{Meter, Reading, Readings};
pub use nccl::{Communicator, NcclVersion, Peers};
pub use open::{
    gpu_count, nccl_id, nccl_version, open_cpu, open_cpu_with_precision, open_cuda,
    open_cuda_untried,
};
pub use progress::operations_run;
pub use saving::{Checksum, Saving};
pub use settings::{Gpu, Kernels, Precision};
pub use sinusoids::Sinusoids;
pub use tape::{
    Activation, Attention, Blend, Columns, Embedding, Head, Lookup, Normed, PositionBias,
    Projection, RelativePositions, RowNorm, Sample, Spans, Tape, Term, Value,
};
pub use trace::{Span, Tracer};

/// The most positions in a row, and the most keys that one query may see.
pub const MAX_ROW: usize = 1024;
/// [`Tape::top_k`] can ban the tokens below this.
pub const MAX_BANNED: u32 = u32::BITS;
/// The most rows in the table of [`RelativePositions`].
pub const MAX_BUCKETS: usize = 128;
