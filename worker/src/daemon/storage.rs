//! The worker's way to the artifacts.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use mmt_artifacts::{Cache, Error, Store};
use mmt_proto::Welcome;
use nix::sys::stat::{Mode, umask};

#[derive(clap::Args, Default)]
#[group(id = "storage")]
pub struct Options {
    /// Where to keep copies of artifacts that are on S3 [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// How much to keep there of what no rank is using
    #[arg(long, value_name = "GIB", default_value_t = 50)]
    cache_gib: u32,
}

/// It outlasts the streams to the coordinator.
pub struct Storage {
    pub cache: Arc<Cache>,
    opened: Mutex<Option<(Welcome, Store)>>,
}

impl Storage {
    pub fn new(options: Options) -> Self {
        let folder = options.cache.unwrap_or_else(std::env::temp_dir);
        let cache = Cache::new(folder, u64::from(options.cache_gib) << 30);
        Self { cache, opened: Mutex::default() }
    }

    /// Gives the store that the coordinator has named, if this machine can see it now. S3 is asked
    /// only until it has answered once, since later requests wait out an outage by themselves.
    pub fn open(&self, welcome: &Welcome) -> Result<Store, Error> {
        let opened = || self.opened.lock().expect("its holders do not panic");
        let known = opened().clone();
        if let Some((_, store)) = known.filter(|(known, _)| known == welcome) {
            return store.check_visible().map(|()| store);
        }
        let store = Store::open(Path::new(&welcome.artifacts))?.with_marker(&welcome.marker)?;
        store.make_private()?;
        // Ranks inherit this. The other daemons of a group must read and remove what they write.
        let excluded = if store.is_shared_with_group() { 0o007 } else { 0o077 };
        umask(Mode::from_bits_truncate(excluded));
        *opened() = Some((welcome.clone(), store.clone()));
        Ok(store)
    }
}
