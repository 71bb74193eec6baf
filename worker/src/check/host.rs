//! The limits of the host that NCCL runs into.

use std::fs;
use std::path::Path;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access};

use super::Check;

const MIB: u64 = 1 << 20;

pub(super) fn shared_memory() -> Check {
    let outcome = statvfs("/dev/shm")
        .map_err(|error| error.to_string())
        .and_then(|space| enough_shared_memory(space.blocks() * space.fragment_size()));
    let remedy = "give /dev/shm 1 GiB: `docker run --shm-size 1g`, or a memory-backed emptyDir in Kubernetes";
    Check::new("/dev/shm", outcome, remedy)
}

pub(super) fn locked_memory() -> Check {
    let outcome = match getrlimit(Resource::RLIMIT_MEMLOCK) {
        Ok((RLIM_INFINITY, _)) => Ok("unlimited".into()),
        Ok((bytes, _)) => {
            Err(format!("{} MiB, and NCCL over InfiniBand needs no limit", bytes / MIB))
        }
        Err(error) => Err(error.to_string()),
    };
    let remedy = "`ulimit -l unlimited`, `docker run --ulimit memlock=-1`, or LimitMEMLOCK=infinity in systemd";
    Check::new("memlock", outcome, remedy)
}

/// A machine without InfiniBand or RoCE has nothing to check.
pub(super) fn rdma() -> Option<Check> {
    let outcome = usable_adapters("/sys/class/infiniband".as_ref(), "/dev/infiniband".as_ref())?;
    let remedy = "pass /dev/infiniband on: `docker run --device /dev/infiniband`, or workers.rdma in the chart";
    Some(Check::new("RDMA", outcome, remedy).matters(false))
}

/// A container sees all of its host's `adapters`, even if it was given none of their `devices`.
fn usable_adapters(adapters: &Path, devices: &Path) -> Option<Result<String, String>> {
    let count = fs::read_dir(adapters).ok().map(Iterator::count).filter(|&count| count > 0)?;
    let usable = fs::read_dir(devices).into_iter().flatten().flatten().filter(|entry| {
        entry.file_name().to_string_lossy().starts_with("uverbs")
            && access(&entry.path(), AccessFlags::R_OK | AccessFlags::W_OK).is_ok()
    });
    Some(match usable.count() {
        0 => Err(format!("none of {count} adapters can be opened, so NCCL will use sockets")),
        usable => Ok(format!("{usable} of {count} adapters can be opened")),
    })
}

fn enough_shared_memory(bytes: u64) -> Result<String, String> {
    match bytes / MIB {
        mebibytes @ 1024.. => Ok(format!("{mebibytes} MiB")),
        mebibytes => Err(format!("{mebibytes} MiB, and NCCL needs 1 GiB between several GPUs")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_containers_default_shared_memory_is_too_little() {
        assert!(enough_shared_memory(64 * MIB).unwrap_err().starts_with("64 MiB"));
        assert_eq!(enough_shared_memory(1024 * MIB), Ok("1024 MiB".into()));
    }

    #[test]
    fn adapters_count_only_with_their_devices() {
        let [adapters, devices] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let look = || usable_adapters(adapters.path(), devices.path());
        assert_eq!(look(), None);
        fs::create_dir(adapters.path().join("mlx5_0")).unwrap();
        fs::write(devices.path().join("rdma_cm"), "").unwrap();
        assert!(look().unwrap().unwrap_err().ends_with("NCCL will use sockets"));
        fs::write(devices.path().join("uverbs0"), "").unwrap();
        assert_eq!(look(), Some(Ok("1 of 1 adapters can be opened".into())));
    }
}
