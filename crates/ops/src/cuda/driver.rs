//! A real GPU as a [`Driver`].

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use candle_core::CudaDevice;
use cudarc::driver::sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{
    CudaEvent, CudaFunction, CudaGraph, CudaModule, CudaSlice, CudaStream, DevicePtr, result,
};
use cudarc::nvrtc::Ptx;

use super::blas::Blas;
use super::downloads::Downloads;
use super::nccl::Group;
use super::staging::Staging;
use crate::gpu::{
    Address, Allocation, Download, Driver, Graph, Launch, Mark, MatrixProduct, ProductShape,
    StreamId, Topology, Transfer,
};
use crate::{Error, Gpu, Result};

const KERNELS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kernels.fatbin"));

pub(super) struct CudaDriver {
    /// A [`StreamId`] is an index into these.
    streams: [Arc<CudaStream>; StreamId::COUNT],
    /// Recorded anew for each wait, which keeps the state that the event had then.
    event: CudaEvent,
    module: Arc<CudaModule>,
    functions: RefCell<HashMap<String, CudaFunction>>,
    blas: RefCell<Blas>,
    uploads: RefCell<Staging>,
    reports: RefCell<Staging>,
    downloads: Downloads,
    topology: Topology,
    group: Option<Group>,
}

impl CudaDriver {
    pub fn new(device: &CudaDevice, gpu: &Gpu) -> Result<Self> {
        let context = device.cuda_stream().context().clone();
        // A lower number goes first, and zero last. All that follows waits for the main stream, so
        // the side streams get only the room that it leaves. But a transfer that waits for room
        // holds up every other rank.
        let main = context.new_stream_with_priority(-1)?;
        let network = context.new_stream_with_priority(if gpu.peers.is_some() { -2 } else { 0 })?;
        Ok(Self {
            event: context.new_event(None)?,
            module: context.load_module(Ptx::from_binary(KERNELS.to_vec()))?,
            functions: RefCell::default(),
            blas: RefCell::new(Blas::new(&main)?),
            uploads: RefCell::new(Staging::new(&main, 16, 1 << 20)?),
            reports: RefCell::new(Staging::new(&main, 4, 1 << 12)?),
            downloads: Downloads::default(),
            topology: gpu.peers.as_ref().map_or_else(Topology::alone, |it| it.topology.clone()),
            group: gpu
                .peers
                .as_ref()
                .map(|peers| Group::join(network.clone(), peers))
                .transpose()?,
            streams: [main, context.new_stream()?, context.new_stream()?, network],
        })
    }

    fn stream(&self, stream: StreamId) -> &Arc<CudaStream> {
        &self.streams[stream as usize]
    }
}

impl Driver for CudaDriver {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(self.stream(StreamId::Main).alloc_zeros::<u8>(bytes)?))
    }

    fn upload(&self, bytes: &[u8], to: Address) -> Result<()> {
        // SAFETY: the engine vouches for the address.
        unsafe { self.uploads.borrow_mut().upload(bytes, to) }
    }

    fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        let main = self.stream(StreamId::Main);
        if !bytes.is_empty() {
            // SAFETY: the engine vouches for the address, and the copy ends before this returns.
            unsafe { result::memcpy_dtoh_async(bytes, from, main.cu_stream()) }?;
        }
        Ok(main.synchronize()?)
    }

    fn post(&self, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the engine vouches for the address.
        unsafe { self.reports.borrow_mut().post(from, bytes) }
    }

    fn collect(&self, bytes: &mut [u8]) -> Result<()> {
        self.reports.borrow_mut().collect(bytes)
    }

    fn launch(&self, stream: StreamId, launch: &Launch) -> Result<()> {
        let mut functions = self.functions.borrow_mut();
        if !functions.contains_key(&launch.kernel) {
            functions.insert(launch.kernel.clone(), self.module.load_function(&launch.kernel)?);
        }
        let function = functions[&launch.kernel].cu_function();
        let (blocks, threads) = ((launch.blocks[0], launch.blocks[1], 1), (launch.threads, 1, 1));
        let mut arguments = [launch.arguments.as_ptr().cast_mut().cast()];
        // SAFETY: the engine vouches for the arguments, which the driver copies at once.
        Ok(unsafe {
            result::launch_kernel(
                function,
                blocks,
                threads,
                0,
                self.stream(stream).cu_stream(),
                &mut arguments,
            )
        }?)
    }

    fn algorithms(&self, shape: &ProductShape) -> Result<usize> {
        self.blas.borrow_mut().algorithms(*shape)
    }

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()> {
        // SAFETY: the engine vouches for the addresses.
        unsafe { self.blas.borrow_mut().multiply(stream, self.stream(stream), product) }
    }

    fn topology(&self) -> Topology {
        self.topology.clone()
    }

    fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        // SAFETY: the engine vouches for the address.
        self.group.as_ref().map_or(Ok(()), |group| unsafe { group.all_reduce(floats, count) })
    }

    fn exchange(&self, sends: &[Transfer], receives: &[Transfer]) -> Result<()> {
        // SAFETY: the engine vouches for the addresses.
        self.group.as_ref().map_or(Ok(()), |group| unsafe { group.exchange(sends, receives) })
    }

    fn start_download(&self, floats: Address, count: usize) -> Result<Box<dyn Download>> {
        // SAFETY: the engine vouches for the address.
        unsafe { self.downloads.start(self.stream(StreamId::Network), floats, count) }
    }

    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()> {
        self.event.record(self.stream(other))?;
        Ok(self.stream(stream).wait(&self.event)?)
    }

    fn mark(&self, stream: StreamId) -> Result<Mark> {
        // Only an event with these flags keeps the time.
        let event = self.stream(stream).record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))?;
        Ok(Mark(Box::new(event)))
    }

    fn seconds_between(&self, from: &Mark, to: &Mark) -> Result<f64> {
        let [from, to] =
            [from, to].map(|mark| mark.0.downcast_ref::<CudaEvent>().expect("this driver's mark"));
        Ok(f64::from(from.elapsed_ms(to)?) / 1e3)
    }

    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>> {
        let main = self.stream(StreamId::Main);
        // NCCL's threads go on calling CUDA meanwhile.
        main.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        let queued = work();
        let graph = main
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
        queued?;
        Ok(Box::new(graph?.ok_or_else(|| Error::Device("a capture gave no graph".into()))?))
    }
}

impl Allocation for CudaSlice<u8> {
    fn address(&self) -> Address {
        self.device_ptr(self.stream()).0
    }
}

impl Graph for CudaGraph {
    fn replay(&self) -> Result<()> {
        Ok(self.launch()?)
    }
}
