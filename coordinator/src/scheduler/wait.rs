//! The reasons for which a task that is ready does not run.

use std::fmt;

use mmt_proto::CUDA_BUILD_HINT;
use mmt_spec::DeviceKind;

use super::JobId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    NoWorkers,
    NoCudaBuild,
    TooFew {
        kind: DeviceKind,
        needed: usize,
        total: usize,
        /// How many more are on workers that take no work.
        out_of_service: usize,
    },
    Busy {
        kind: DeviceKind,
        needed: usize,
        free: usize,
    },
    /// An earlier job has a claim on the devices.
    Behind(JobId),
    /// Its owner holds a fair share of the devices already.
    HasShare,
    /// It could start now, but will get more devices if it holds on.
    MoreSoon {
        until_ms: u64,
    },
    /// Ranks that have been told to end hold devices that it will get.
    Handover,
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoWorkers => write!(f, "no worker is attached; start one with mmt-worker"),
            Self::NoCudaBuild => {
                write!(f, "the job needs cuda, and every worker is a CPU build; {CUDA_BUILD_HINT}")
            }
            Self::TooFew { kind, needed, total, out_of_service } => {
                write!(f, "needs {}, and the cluster has {total}", devices(needed, kind))?;
                match out_of_service {
                    0 => Ok(()),
                    _ => write!(
                        f,
                        ", with {out_of_service} more out of service; see `mmtctl workers`"
                    ),
                }
            }
            Self::Busy { kind, needed, free } => {
                write!(f, "waits for {}, with {free} free", devices(needed, kind))
            }
            Self::Behind(job) => write!(f, "waits its turn behind {job}"),
            Self::HasShare => write!(f, "waits, as its owner has a fair share of the devices"),
            Self::MoreSoon { .. } => write!(f, "waits for devices that are about to come free"),
            Self::Handover => write!(f, "waits for other tasks to stop"),
        }
    }
}

fn devices(count: usize, kind: DeviceKind) -> String {
    format!("{count} {kind} device{}", if count == 1 { "" } else { "s" })
}
