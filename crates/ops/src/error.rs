//! What can go wrong in an engine.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this mmt was built without CUDA; build it with `cargo install --path . --features cuda`, \
         or set `resources: {{device: cpu}}`"
    )]
    NoCuda,
    #[error(
        "out of memory on {device}; lower `batch.tokens` and raise `batch.shards` to match, \
         which keeps the size of an update"
    )]
    OutOfMemory { device: String },
    #[error("the fused kernels cannot run this model: {0}; change it, or set `kernels: candle`")]
    Unsupported(String),
    #[error(
        "the fused kernels disagree with the reference on this device ({0}); \
         set `kernels: candle` to train without them"
    )]
    Mismatch(String),
    #[error("this GPU has compute capability {major}.{minor}, and mmt needs 8.0 (Ampere) or later")]
    OldGpu { major: i32, minor: i32 },
    #[error("lost touch with another rank: {0}")]
    Peer(String),
    #[error("the GPU failed: {0}")]
    Device(String),
    #[error(transparent)]
    Candle(candle_core::Error),
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        // Candle boxes the driver's error, so only its text tells.
        if error.to_string().contains("CUDA_ERROR_OUT_OF_MEMORY") {
            return Self::OutOfMemory { device: "the GPU".into() };
        }
        Self::Candle(error)
    }
}

impl Error {
    /// Whether another attempt would fail in the same way.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::NoCuda
                | Self::OldGpu { .. }
                | Self::OutOfMemory { .. }
                | Self::Unsupported(_)
                | Self::Mismatch(_)
        )
    }
}
