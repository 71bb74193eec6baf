//! The limits of the host that NCCL runs into.

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::sys::statvfs::statvfs;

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
}
