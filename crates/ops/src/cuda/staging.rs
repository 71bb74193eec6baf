//! A ring of pinned host buffers, through which copies run without stopping the host.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaStream, PinnedHostSlice, result};

use crate::Result;
use crate::gpu::Address;

pub(super) struct Staging {
    stream: Arc<CudaStream>,
    /// Each with the event that follows its last copy.
    slots: Vec<(PinnedHostSlice<u8>, CudaEvent)>,
    /// How many copies have been started, and how many downloads collected.
    started: usize,
    collected: usize,
}

impl Staging {
    pub fn new(stream: &Arc<CudaStream>, slots: usize, slot_bytes: usize) -> Result<Self> {
        let context = stream.context();
        let slot = |_| -> Result<_> {
            // SAFETY: only bytes that have been written are read.
            Ok((
                unsafe { context.alloc_pinned_with_flags(slot_bytes, 0) }?,
                context.new_event(None)?,
            ))
        };
        let slots = (0..slots).map(slot).collect::<Result<_>>()?;
        Ok(Self { stream: stream.clone(), slots, started: 0, collected: 0 })
    }

    /// # Safety
    /// `to` has room for `bytes`.
    pub unsafe fn upload(&mut self, bytes: &[u8], to: Address) -> Result<()> {
        let (slot_bytes, stream) = (self.slots[0].0.len(), self.stream.cu_stream());
        for (piece, to) in bytes.chunks(slot_bytes).zip((to..).step_by(slot_bytes)) {
            self.with_next_slot(piece.len(), |slot| {
                slot.copy_from_slice(piece);
                // SAFETY: the slot is left alone until its event has passed.
                Ok(unsafe { result::memcpy_htod_async(to, slot, stream) }?)
            })?;
        }
        Ok(())
    }

    /// # Safety
    /// `from` holds `bytes`.
    pub unsafe fn post(&mut self, from: Address, bytes: usize) -> Result<()> {
        assert!(self.started - self.collected < self.slots.len(), "too many downloads under way");
        let stream = self.stream.cu_stream();
        self.with_next_slot(bytes, |slot| {
            // SAFETY: the slot is left alone until its event has passed.
            Ok(unsafe { result::memcpy_dtoh_async(slot, from, stream) }?)
        })
    }

    pub fn collect(&mut self, bytes: &mut [u8]) -> Result<()> {
        let (slot, copied) = &self.slots[self.collected % self.slots.len()];
        self.collected += 1;
        copied.synchronize()?;
        bytes.copy_from_slice(&slot.as_slice()?[..bytes.len()]);
        Ok(())
    }

    fn with_next_slot(
        &mut self,
        bytes: usize,
        copy: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let next = self.started % self.slots.len();
        self.started += 1;
        let (slot, copied) = &mut self.slots[next];
        copied.synchronize()?;
        copy(&mut slot.as_mut_slice()?[..bytes])?;
        Ok(copied.record(&self.stream)?)
    }
}
