//! The calls of NCCL. One can hang for ever if a peer dies, so another thread watches the group.

use std::ffi::{CStr, c_char, c_int};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use candle_core::{Device, Storage, Tensor};
use cudarc::driver::{CudaStream, DevicePtr};
use cudarc::nccl::result::{self, NcclError};
use cudarc::nccl::sys::{self, ncclDataType_t, ncclRedOp_t, ncclResult_t};

use crate::gpu::{Address, Transfer};
use crate::reference::Reducer;
use crate::{Communicator, Error, NcclVersion, Peers, Result};

const FLOAT: ncclDataType_t = ncclDataType_t::ncclFloat32;

/// The version of the library that was loaded, unless that is too old.
pub fn nccl_version() -> Result<NcclVersion> {
    NcclVersion::supported(result::get_nccl_version()? as u32)
}

/// Starts a group. The process that calls it must stay alive until all ranks have joined.
pub fn nccl_id() -> Result<String> {
    nccl_version()?;
    Ok(hex::encode(bytemuck::cast_slice::<c_char, u8>(&result::get_uniqueid()?.internal)))
}

/// The address of NCCL's communicator, until that is aborted.
struct Handle(Mutex<Option<usize>>);

impl Handle {
    fn get(&self) -> Result<sys::ncclComm_t> {
        let address = *self.0.lock().expect("no holder panics");
        Ok(address.ok_or_else(|| Error::peer("the group was aborted"))? as sys::ncclComm_t)
    }
}

impl Communicator for Handle {
    fn failure(&self) -> Option<Error> {
        let (address, mut state) =
            (self.0.lock().expect("no holder panics"), ncclResult_t::ncclSuccess);
        // SAFETY: the lock keeps the communicator alive.
        let asked = unsafe { sys::ncclCommGetAsyncError((*address)? as _, &mut state) };
        asked.result().and(state.result()).err().map(Error::from)
    }

    fn abort(&self) {
        let Some(address) = self.0.lock().expect("no holder panics").take() else { return };
        // A call can end here while NCCL's own thread still holds the last piece for a neighbour,
        // which would then wait for ever.
        thread::sleep(Duration::from_millis(200));
        // SAFETY: no call can start any more, and aborting is how NCCL ends one that is blocked.
        // Nothing is left to do about a failure.
        let _ = unsafe { result::comm_abort(address as _) };
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.abort();
    }
}

pub(super) struct Group {
    handle: Arc<Handle>,
    stream: Arc<CudaStream>,
}

impl Group {
    pub fn join(stream: Arc<CudaStream>, peers: &Peers) -> Result<Self> {
        nccl_version()?;
        let mut id = sys::ncclUniqueId { internal: [0; 128] };
        hex::decode_to_slice(&peers.id, bytemuck::cast_slice_mut(&mut id.internal))
            .map_err(|error| Error::peer(format!("rank 0 sent no NCCL id: {error}")))?;
        stream.context().bind_to_thread()?;
        let [rank, ranks] = [peers.topology.rank, peers.topology.ranks()].map(|it| it as c_int);
        let mut communicator = ptr::null_mut();
        // SAFETY: NCCL writes only the pointer.
        unsafe { result::comm_init_rank(&mut communicator, ranks, id, rank) }?;
        let handle = Arc::new(Handle(Mutex::new(Some(communicator as usize))));
        peers.joined(handle.clone());
        Ok(Self { handle, stream })
    }

    /// # Safety
    /// `floats` holds `count` floats until the group's stream has passed this call.
    pub unsafe fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        let (group, stream, sum) =
            (self.handle.get()?, self.stream.cu_stream(), ncclRedOp_t::ncclSum);
        // SAFETY: the caller vouches for the memory.
        unsafe {
            result::all_reduce(floats as _, floats as _, count, FLOAT, sum, group, stream as _)
        }?;
        Ok(())
    }

    /// # Safety
    /// Each transfer's floats last until the group's stream has passed this call.
    pub unsafe fn exchange(&self, sends: &[Transfer], receives: &[Transfer]) -> Result<()> {
        let (group, stream) = (self.handle.get()?, self.stream.cu_stream());
        let queue = || -> Result<()> {
            for &Transfer { peer, floats, count } in sends {
                // SAFETY: the caller vouches for the memory.
                unsafe {
                    result::send(floats as _, count, FLOAT, peer as c_int, group, stream as _)
                }?;
            }
            for &Transfer { peer, floats, count } in receives {
                // SAFETY: the caller vouches for the memory.
                unsafe {
                    result::recv(floats as _, count, FLOAT, peer as c_int, group, stream as _)
                }?;
            }
            Ok(())
        };
        // Calls in one group advance together. Otherwise two ranks that both send would wait for ever.
        result::group_start()?;
        let queued = queue();
        result::group_end()?;
        queued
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
    fn from(NcclError(code): NcclError) -> Self {
        // SAFETY: both give static strings, and NCCL keeps one last error for all communicators.
        let [kind, detail] = unsafe {
            [sys::ncclGetErrorString(code), sys::ncclGetLastError(ptr::null_mut())]
                .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        let cause = format!("NCCL: {kind}: {detail}");
        match code {
            ncclResult_t::ncclRemoteError | ncclResult_t::ncclSystemError => Self::peer(cause),
            _ => Self::Device(cause),
        }
    }
}
