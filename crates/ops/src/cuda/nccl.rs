//! Sums over GPUs with NCCL. A call can hang for ever if a peer dies; the worker then kills us.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use candle_core::{Device, Storage, Tensor};
use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};
use cudarc::nccl::result::NcclError;
use cudarc::nccl::{Comm, Id, ReduceOp};

use crate::gpu::Address;
use crate::reference::Reducer;
use crate::{Error, Peers, Result};

/// Starts a group. The process that calls it must stay alive until all ranks have joined.
pub fn nccl_id() -> Result<String> {
    Ok(hex::encode(bytemuck::cast_slice(Id::new()?.internal())))
}

pub(super) struct Group(Comm);

impl Group {
    pub fn join(stream: Arc<CudaStream>, peers: &Peers) -> Result<Self> {
        let mut id = [0; 128];
        hex::decode_to_slice(&peers.id, bytemuck::cast_slice_mut(&mut id))
            .map_err(|error| Error::Peer(format!("rank 0 sent no NCCL id: {error}")))?;
        stream.context().bind_to_thread()?;
        Ok(Self(Comm::from_rank(stream, peers.rank, peers.ranks, Id::uninit(id))?))
    }

    /// # Safety
    /// `floats` holds `count` floats until the group's stream has passed this call.
    pub unsafe fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        // SAFETY: the caller vouches for the memory, and the slice is leaked, not freed.
        let mut floats: CudaSlice<f32> =
            unsafe { self.0.stream().upgrade_device_ptr(floats, count) };
        let queued = self.0.all_reduce_in_place(&mut floats, &ReduceOp::Sum);
        floats.leak();
        queued?;
        Ok(())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Dropping a `Comm` aborts it. An all-reduce can end here while NCCL's own thread still
        // holds the last piece for a neighbour, which would then wait for ever.
        thread::sleep(Duration::from_millis(200));
    }
}

/// The reference's sums, on the stream that Candle computes on.
pub(super) struct TensorReducer {
    device: Device,
    group: Option<Group>,
    total: Option<Tensor>,
}

impl TensorReducer {
    pub fn new(device: Device, group: Option<Group>) -> Self {
        Self { device, group, total: None }
    }

    /// `tensor` is f32, and alone in its storage.
    fn all_reduce(&self, tensor: &Tensor) -> Result<()> {
        let (storage, _) = tensor.storage_and_layout();
        let (Some(group), Storage::Cuda(storage)) = (&self.group, &*storage) else { return Ok(()) };
        let floats = storage.as_cuda_slice::<f32>()?;
        // SAFETY: Candle frees the storage on this same stream.
        unsafe { group.all_reduce(floats.device_ptr(floats.stream()).0, floats.len()) }
    }
}

impl Reducer for TensorReducer {
    fn add_shard(&mut self, gradient: &Tensor) -> Result<()> {
        self.total = Some(match self.total.take() {
            Some(total) => (total + gradient)?,
            None => gradient.force_contiguous()?,
        });
        Ok(())
    }

    fn sum_shards(&mut self) -> Result<Tensor> {
        let total = self.total.take().expect("a step has a shard");
        self.all_reduce(&total)?;
        Ok(total)
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        let tensor = Tensor::new(&*values, &self.device)?;
        self.all_reduce(&tensor)?;
        values.copy_from_slice(&tensor.to_vec1()?);
        Ok(())
    }
}

impl From<NcclError> for Error {
    fn from(error: NcclError) -> Self {
        Self::Peer(format!("NCCL answered {:?}; NCCL_DEBUG=WARN on the worker logs why", error.0))
    }
}
