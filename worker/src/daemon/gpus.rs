//! Finding and watching GPUs through NVML, which takes no CUDA context and so no GPU memory.

use anyhow::{Context, Result};
use mmt_proto::{Device, DeviceKind};
use nvml_wrapper::Nvml;

/// Makes a rank's CUDA number the GPUs as NVML and `nvidia-smi` do.
pub const DEVICE_ORDER: (&str, &str) = ("CUDA_DEVICE_ORDER", "PCI_BUS_ID");

pub struct Gpus {
    nvml: Nvml,
    /// They are in the order of their CUDA ordinals.
    uuids: Vec<String>,
}

impl Gpus {
    pub fn find() -> Result<Self> {
        let nvml = Nvml::init().context("cannot load NVML, which comes with NVIDIA's driver")?;
        let installed = (0..nvml.device_count()?)
            // A GPU that a container or a batch system hides is hidden from CUDA too.
            .filter_map(|index| nvml.device_by_index(index).and_then(|gpu| gpu.uuid()).ok())
            .collect();
        let uuids = match std::env::var("CUDA_VISIBLE_DEVICES") {
            Ok(list) => visible(&list, installed),
            Err(_) => installed,
        };
        Ok(Self { nvml, uuids })
    }

    pub fn count(&self) -> usize {
        self.uuids.len()
    }

    /// A reading that the GPU does not give is left out.
    pub fn describe(&self, ordinal: usize) -> Device {
        let gpu = self.nvml.device_by_uuid(self.uuids[ordinal].as_str()).ok();
        let gpu = gpu.as_ref();
        let memory = gpu.and_then(|gpu| gpu.memory_info().ok());
        Device {
            kind: DeviceKind::Cuda.into(),
            name: format!("cuda:{ordinal}"),
            model: gpu.and_then(|gpu| gpu.name().ok()).unwrap_or_default(),
            memory_total_bytes: memory.as_ref().map(|memory| memory.total),
            memory_used_bytes: memory.as_ref().map(|memory| memory.used),
            utilization_percent: gpu.and_then(|gpu| Some(gpu.utilization_rates().ok()?.gpu)),
            task: String::new(),
        }
    }
}

/// Reads `CUDA_VISIBLE_DEVICES` as CUDA does. An entry is an index, the unique start of a GPU's
/// UUID, or a MIG instance. The list ends at the first that names nothing, and a repeat voids it.
pub fn visible(list: &str, installed: Vec<String>) -> Vec<String> {
    let named = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => installed.get(index).cloned(),
        Err(_) if entry.starts_with("MIG-") => Some(entry.to_owned()),
        Err(_) => {
            let mut matches = installed.iter().filter(|uuid| uuid.starts_with(entry));
            matches
                .next()
                .filter(|_| entry.starts_with("GPU-") && matches.next().is_none())
                .cloned()
        }
    };
    let uuids: Vec<String> = list.split(',').map(str::trim).map_while(named).collect();
    let repeats = uuids.iter().enumerate().any(|(index, uuid)| uuids[..index].contains(uuid));
    if repeats { Vec::new() } else { uuids }
}
