//! The worker's way to the artifacts.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use mmt_artifacts::{Cache, Store, s3};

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

/// Outlasts the streams to the coordinator.
pub struct Storage {
    pub cache: Arc<Cache>,
    opened: Mutex<Option<Store>>,
}

impl Storage {
    pub fn new(options: Options) -> Self {
        let folder = options.cache.unwrap_or_else(std::env::temp_dir);
        let cache = Cache::new(folder, u64::from(options.cache_gib) << 30);
        Self { cache, opened: Mutex::default() }
    }

    /// Checks the store only the first time, so that a passing outage cannot end a worker whose
    /// ranks are running.
    pub fn open(&self, root: &Path) -> anyhow::Result<Store> {
        let mut opened = self.opened.lock().expect("its holders do not panic");
        if let Some(store) = opened.as_ref().filter(|store| store.root() == root) {
            return Ok(store.clone());
        }
        let store = Store::open(root).context(if s3::is_url(root) {
            "the worker cannot use the coordinator's --artifacts"
        } else {
            "every worker must see the coordinator's --artifacts under the same path"
        })?;
        Ok(opened.insert(store).clone())
    }
}
