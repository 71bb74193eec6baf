//! The thin layer over cudarc: the fused engine's driver, and the reference's all-reduce.

#![allow(unsafe_code)]

mod blas;
mod downloads;
mod driver;
mod nccl;
mod staging;

use std::rc::Rc;

use candle_core::backend::BackendDevice;
use candle_core::{CudaDevice, Device};
use cudarc::cublaslt::result::CublasError;
use cudarc::driver::sys::CUresult;
use cudarc::driver::{CudaContext, DriverError};

use crate::gpu::{self, Settings};
use crate::{Engine, Error, Gpu, Kernels, Layout, Result, reference};
use driver::CudaDriver;
use nccl::{Group, TensorReducer};
pub use nccl::{nccl_id, nccl_version};

pub fn gpu_count() -> Result<usize> {
    Ok(CudaContext::device_count()? as usize)
}

/// Joins the other ranks, so it waits for them all. Fused kernels must first pass a comparison.
pub fn open_cuda(layout: &Layout, kernels: Kernels, gpu: &Gpu) -> Result<Box<dyn Engine>> {
    let device = open_device(gpu)?;
    match kernels {
        Kernels::Fused => gpu::open(layout, Rc::new(CudaDriver::new(&device, gpu)?), settings(gpu)),
        Kernels::Candle => {
            let group = gpu
                .peers
                .as_ref()
                .map(|peers| Group::join(device.cuda_stream(), peers))
                .transpose()?;
            let device = Device::Cuda(device);
            reference::open(
                layout,
                device.clone(),
                gpu.precision,
                Box::new(TensorReducer::new(device, group)),
            )
        }
    }
}

/// The fused engine, for a caller that means to compare it with the reference itself.
pub fn open_cuda_untried(layout: &Layout, gpu: &Gpu) -> Result<Box<dyn Engine>> {
    gpu::open_untried(layout, Rc::new(CudaDriver::new(&open_device(gpu)?, gpu)?), settings(gpu))
}

fn open_device(gpu: &Gpu) -> Result<CudaDevice> {
    let device = CudaDevice::new_with_stream(gpu.ordinal)?;
    let (major, minor) = device.cuda_stream().context().compute_capability()?;
    if major < 8 {
        return Err(Error::OldGpu { major, minor });
    }
    device.synchronize()?;
    // SAFETY: Candle works on one stream, and the fused engine orders its streams itself.
    unsafe { device.disable_event_tracking() };
    Ok(device)
}

fn settings(gpu: &Gpu) -> Settings {
    Settings { precision: gpu.precision, graphs: gpu.graphs, reduces: gpu.peers.is_some() }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Self::OutOfMemory { device: "the GPU".into() },
            _ => Self::Device(error.to_string()),
        }
    }
}

impl From<CublasError> for Error {
    fn from(error: CublasError) -> Self {
        Self::Device(format!("cuBLASLt answered {:?}", error.0))
    }
}
