//! A flat buffer on the host, which may still be on its way from a device.

use std::sync::{Arc, LazyLock};
use std::thread;

use mmt_ops::Saving;

use crate::Result;

type Arrival = std::result::Result<Vec<f32>, String>;

/// Its clones share one buffer.
#[derive(Clone)]
pub(crate) struct Floats(Arc<LazyLock<Arrival, Box<dyn FnOnce() -> Arrival + Send>>>);

impl Floats {
    fn new(arrive: impl FnOnce() -> Arrival + Send + 'static) -> Self {
        Self(Arc::new(LazyLock::new(Box::new(arrive))))
    }

    /// A thread takes the buffer in as soon as it comes, which frees the engine's room for the next.
    pub fn arriving(saving: Saving) -> Self {
        let floats = Self::new(move || saving().map_err(|error| error.to_string()));
        let awaited = floats.clone();
        thread::spawn(move || awaited.get().is_ok());
        floats
    }

    /// Waits until the buffer is there.
    pub fn get(&self) -> Result<&[f32]> {
        let failed = |cause| mmt_ops::Error::Device(format!("a copy to the host: {cause}")).into();
        LazyLock::force(&self.0).as_deref().map_err(failed)
    }
}

impl From<Vec<f32>> for Floats {
    fn from(values: Vec<f32>) -> Self {
        Self::new(move || Ok(values))
    }
}
