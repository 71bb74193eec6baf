//! The devices that this worker offers. Each has room for one rank.

use std::num::NonZeroUsize;
use std::str::FromStr;

use anyhow::{Result, ensure};
use mmt_proto::{CUDA_BUILD_HINT, Device, DeviceKind};

use super::gpus::Gpus;

pub const CUDA_BUILD: bool = cfg!(feature = "cuda");
const MAX_CPU_RANKS: usize = 1024;

/// The value of `--devices`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Cpu { ranks: usize },
    Cuda { ordinals: Vec<usize> },
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || "write auto, cuda:0,1 (those GPUs) or cpu:N (N ranks)".to_owned();
        match text.split_once(':') {
            None if text == "auto" => Ok(Self::Auto),
            Some(("cpu", ranks)) => match ranks.parse().map_err(|_| expected())? {
                ranks @ 1..=MAX_CPU_RANKS => Ok(Self::Cpu { ranks }),
                _ => Err(format!("cpu:N offers N ranks, from 1 to {MAX_CPU_RANKS}")),
            },
            Some(("cuda", list)) => {
                let mut ordinals = Vec::new();
                for item in list.split(',').map(|item| item.trim().trim_start_matches("cuda:")) {
                    let ordinal = item.parse().map_err(|_| expected())?;
                    if ordinals.contains(&ordinal) {
                        return Err(format!("GPU {ordinal} is named twice"));
                    }
                    ordinals.push(ordinal);
                }
                Ok(Self::Cuda { ordinals })
            }
            _ => Err(expected()),
        }
    }
}

pub struct Devices {
    kind: Kind,
    /// How many CPU threads each rank gets.
    pub threads: usize,
}

enum Kind {
    Cpu { ranks: usize },
    Cuda { gpus: Box<Gpus>, ordinals: Vec<usize> },
}

impl Devices {
    pub fn find(choice: &Choice, threads: Option<NonZeroUsize>) -> Result<Self> {
        let kind = match choice {
            Choice::Cpu { ranks } => Kind::Cpu { ranks: *ranks },
            Choice::Cuda { ordinals } => cuda(Some(ordinals))?,
            Choice::Auto if CUDA_BUILD => cuda(None).unwrap_or_else(|error| {
                tracing::warn!("offering the CPU: {error:#}");
                Kind::Cpu { ranks: 1 }
            }),
            Choice::Auto => Kind::Cpu { ranks: 1 },
        };
        let ranks = match &kind {
            Kind::Cpu { ranks } => *ranks,
            Kind::Cuda { ordinals, .. } => ordinals.len(),
        };
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Ok(Self { kind, threads: threads.map_or((cores / ranks).max(1), NonZeroUsize::get) })
    }

    /// Every device, with fresh readings. A driver may take its time over those.
    pub fn describe(&self) -> Vec<Device> {
        let cpu = |index| Device {
            kind: DeviceKind::Cpu.into(),
            name: format!("cpu:{index}"),
            model: format!("{} thread{}", self.threads, if self.threads == 1 { "" } else { "s" }),
            ..Device::default()
        };
        match &self.kind {
            Kind::Cpu { ranks } => (0..*ranks).map(cpu).collect(),
            Kind::Cuda { gpus, ordinals } => ordinals.iter().map(|&n| gpus.describe(n)).collect(),
        }
    }

    /// The CUDA ordinal of the device at this place in [`Devices::describe`].
    pub fn gpu(&self, index: usize) -> Option<usize> {
        match &self.kind {
            Kind::Cpu { .. } => None,
            Kind::Cuda { ordinals, .. } => ordinals.get(index).copied(),
        }
    }
}

/// The chosen GPUs, or all.
fn cuda(chosen: Option<&[usize]>) -> Result<Kind> {
    ensure!(CUDA_BUILD, "this is a CPU build, which cannot use cuda; {CUDA_BUILD_HINT}");
    let gpus = Box::new(Gpus::find()?);
    let count = gpus.count();
    ensure!(count > 0, "no GPU is visible; see nvidia-smi and CUDA_VISIBLE_DEVICES");
    let ordinals = chosen.map_or_else(|| (0..count).collect(), <[usize]>::to_vec);
    for ordinal in &ordinals {
        ensure!(
            *ordinal < count,
            "there is no cuda:{ordinal}; the GPUs that CUDA_VISIBLE_DEVICES leaves are 0 to {}",
            count - 1
        );
    }
    Ok(Kind::Cuda { gpus, ordinals })
}
