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
    #[error("lost touch with another rank: {0}")]
    Peer(String),
    #[error("the GPU failed: {0}")]
    Device(String),
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
}

impl Error {
    /// Whether another attempt would fail in the same way.
    pub fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::NoCuda | Self::OutOfMemory { .. } | Self::Unsupported(_) | Self::Mismatch(_)
        )
    }
}
