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
    #[error("{0}")]
    Environment(String),
    /// `rank` is the one that was lost, if that is known.
    #[error("lost touch with another rank: {cause}")]
    Peer { rank: Option<usize>, cause: String },
    #[error("the GPU failed: {0}")]
    Device(String),
    #[error(transparent)]
    Candle(candle_core::Error),
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        #[cfg(feature = "cuda")]
        if is_out_of_memory(&error) {
            return Self::OutOfMemory { device: "the GPU".into() };
        }
        Self::Candle(error)
    }
}

/// Looks for the driver's own error, which Candle boxes and may then wrap.
#[cfg(feature = "cuda")]
fn is_out_of_memory(error: &candle_core::Error) -> bool {
    use candle_core::Error::{Context, Cuda, WithBacktrace, WithPath};
    use candle_core::cuda_backend::CudaError;
    use cudarc::driver::sys::CUresult;

    match error {
        Context { inner, .. } | WithPath { inner, .. } | WithBacktrace { inner, .. } => {
            is_out_of_memory(inner)
        }
        Cuda(cause) => matches!(
            cause.downcast_ref::<CudaError>(),
            Some(CudaError::Cuda(driver) | CudaError::Load { cuda: driver, .. })
                if driver.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY
        ),
        _ => false,
    }
}

impl Error {
    /// Something between the ranks has failed, and it is not known which of them is at fault.
    pub fn peer(cause: impl Into<String>) -> Self {
        Self::Peer { rank: None, cause: cause.into() }
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_only_quotes_the_driver_is_not_out_of_memory() {
        let quote = candle_core::Error::msg("no tensor CUDA_ERROR_OUT_OF_MEMORY");
        assert!(matches!(Error::from(quote), Error::Candle(_)));
    }

    #[cfg(feature = "cuda")]
    #[test]
    fn the_drivers_error_is_found_inside_candles() {
        use candle_core::cuda_backend::CudaError;
        use cudarc::driver::{DriverError, sys::CUresult};

        let wrapped = |code| candle_core::Error::from(CudaError::Cuda(DriverError(code)));
        assert!(is_out_of_memory(&wrapped(CUresult::CUDA_ERROR_OUT_OF_MEMORY).context("in a sum")));
        assert!(!is_out_of_memory(&wrapped(CUresult::CUDA_ERROR_INVALID_VALUE)));
    }
}
