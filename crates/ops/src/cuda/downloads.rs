//! Large copies to the host, which run beside the steps.

use std::sync::{Arc, Mutex};

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, DriverError, PinnedHostSlice, result};

use crate::gpu::{Address, Download};
use crate::{Error, Result};

/// Only a copy to pinned memory leaves the host free. Pinning is slow, and the same sizes come with
/// every checkpoint, so the buffers are kept.
#[derive(Clone, Default)]
pub(super) struct Downloads(Arc<Mutex<Vec<PinnedHostSlice<f32>>>>);

struct Pinned {
    /// It is there until this is dropped.
    floats: Option<PinnedHostSlice<f32>>,
    copied: CudaEvent,
    spare: Downloads,
}

impl Downloads {
    /// # Safety
    /// `from` holds `count` floats until `stream` has passed this call.
    pub unsafe fn start(
        &self,
        stream: &Arc<CudaStream>,
        from: Address,
        count: usize,
    ) -> Result<Box<dyn Download>> {
        let (context, mut spare) = (stream.context(), self.0.lock().expect("no holder panics"));
        // The thread that waits for it must not spin, or it would take a core from training.
        let copied = context.new_event(Some(CUevent_flags::CU_EVENT_BLOCKING_SYNC))?;
        // The driver says only "out of memory", which would be taken for the GPU's.
        let unpinned = |cause: DriverError| {
            let mebibytes = (4 * count) >> 20;
            Error::Environment(format!(
                "cannot pin {mebibytes} MiB of the host's memory to save the state: {cause}"
            ))
        };
        let mut floats = match spare.iter().position(|floats| floats.len() == count) {
            Some(place) => spare.swap_remove(place),
            // SAFETY: the copy writes all of it before any is read.
            None => unsafe { context.alloc_pinned_with_flags(count, 0) }.map_err(unpinned)?,
        };
        // SAFETY: the caller vouches for the source, and the buffer is left alone until the event.
        unsafe { result::memcpy_dtoh_async(floats.as_mut_slice()?, from, stream.cu_stream()) }?;
        copied.record(stream)?;
        Ok(Box::new(Pinned { floats: Some(floats), copied, spare: self.clone() }))
    }
}

impl Download for Pinned {
    fn finish(self: Box<Self>, values: &mut [f32]) -> Result<()> {
        self.copied.synchronize()?;
        let floats = self.floats.as_ref().expect("it is not dropped yet").as_slice()?;
        values[..floats.len()].copy_from_slice(floats);
        Ok(())
    }
}

impl Drop for Pinned {
    /// The next copy into it is on the same stream, and so comes after one that is still under way.
    fn drop(&mut self) {
        self.spare.0.lock().expect("no holder panics").extend(self.floats.take());
    }
}
