//! What a rank knows of its NCCL group. None of this needs the library.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::gpu::Topology;
use crate::{Error, Result};

/// A group's own calls, which any thread may make while the engine's thread is blocked.
pub trait Communicator: Send + Sync {
    /// An error that NCCL's threads have met. The calls that it concerns never end by themselves.
    fn failure(&self) -> Option<Error>;

    /// Ends the group, and the calls under way with wrong results. It can block for ever.
    fn abort(&self);
}

/// A rank's place in an NCCL group. Its clones share the communicator, once an engine has joined.
#[derive(Clone)]
pub struct Peers {
    /// Rank 0 gets it from [`crate::nccl_id`].
    pub id: String,
    pub topology: Topology,
    communicator: Arc<OnceLock<Arc<dyn Communicator>>>,
}

impl Peers {
    pub fn new(id: String, topology: Topology) -> Self {
        Self { id, topology, communicator: Arc::default() }
    }

    pub fn joined(&self, communicator: Arc<dyn Communicator>) {
        assert!(self.communicator.set(communicator).is_ok(), "a rank joins its group once");
    }

    pub fn communicator(&self) -> Option<&dyn Communicator> {
        self.communicator.get().map(|communicator| &**communicator)
    }
}

impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.topology.fmt(f)
    }
}

/// Its major, minor and patch numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NcclVersion([u32; 3]);

impl NcclVersion {
    /// NVIDIA lists corrupted data on H100s among the known faults of 2.18.1.
    const OLDEST: Self = Self([2, 18, 3]);

    /// Reads the code of `ncclGetVersion`, and refuses a version that is too old.
    pub fn supported(code: u32) -> Result<Self> {
        // Up to 2.8, the minor number had one digit.
        let major = if code < 10_000 { 1_000 } else { 10_000 };
        let version = Self([code / major, code % major / 100, code % 100]);
        if version < Self::OLDEST {
            return Err(Error::Environment(format!(
                "this machine loads NCCL {version}, and mmt needs {} or later; install a newer \
                 libnccl.so.2, or put its folder first in LD_LIBRARY_PATH",
                Self::OLDEST
            )));
        }
        Ok(version)
    }
}

impl fmt::Display for NcclVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.0;
        write!(f, "{major}.{minor}.{patch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_version_is_refused_by_name() {
        for (code, name) in [(21_803, "2.18.3"), (22_903, "2.29.3"), (30_000, "3.0.0")] {
            assert_eq!(NcclVersion::supported(code).unwrap().to_string(), name);
        }
        for (code, name) in [(2_708, "NCCL 2.7.8,"), (21_801, "NCCL 2.18.1,")] {
            let error = NcclVersion::supported(code).unwrap_err();
            assert!(error.to_string().contains(name), "{error}");
        }
    }
}
