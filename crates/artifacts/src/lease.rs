//! One rank's use of the artifacts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use crate::cache::{LocalCopy, lock};
use crate::disk::{join_inside, relative_name};
use crate::{Cache, Error, Manifest, Store, at};

/// Gives a rank local folders to read and write, which last until it is dropped. In a shared
/// folder they are the artifacts themselves. Every call blocks.
pub struct Lease {
    store: Store,
    /// Only for a store on S3.
    local: Option<Local>,
}

struct Local {
    cache: Arc<Cache>,
    /// Stands in for the store's root, for what the rank writes.
    scratch: TempDir,
    held: Mutex<Vec<Arc<LocalCopy>>>,
}

impl Lease {
    pub fn new(store: Store, cache: &Arc<Cache>) -> Result<Self, Error> {
        if store.is_folder() {
            return Ok(Self { store, local: None });
        }
        let local =
            Local { cache: cache.clone(), scratch: cache.scratch()?, held: Mutex::default() };
        Ok(Self { store, local: Some(local) })
    }

    /// A task's output. Files over `hash_up_to_bytes` are checked by size alone, except as they
    /// are downloaded.
    pub fn input(&self, name: &str, hash_up_to_bytes: u64) -> Result<PathBuf, Error> {
        self.fetch(name, hash_up_to_bytes, true)
    }

    /// A checkpoint to resume from. No copy of one outlasts its use: all ranks must agree on
    /// whether it is damaged, so each worker has to judge the store's bytes.
    pub fn checkpoint(&self, name: &str) -> Result<PathBuf, Error> {
        self.fetch(name, u64::MAX, false)
    }

    fn fetch(&self, name: &str, hash_up_to_bytes: u64, lasting: bool) -> Result<PathBuf, Error> {
        let manifest = self.store.manifest(name)?;
        let Some(local) = &self.local else {
            let path = self.store.path(name)?;
            return manifest.verify(&path, hash_up_to_bytes).map(|()| path);
        };
        let copy = local.cache.reserve(name, manifest, lasting)?;
        lock(&local.held).push(copy.clone());
        copy.fill(&self.store, hash_up_to_bytes)
    }

    /// Makes a folder for the rank to write in.
    pub fn create(&self, name: &str) -> Result<PathBuf, Error> {
        let path = join_inside(self.root(), name)?;
        fs::create_dir_all(&path).map_err(at(&path))?;
        Ok(path)
    }

    /// Makes an artifact of a folder under one from [`Lease::create`], and gives its name in the
    /// store. The folder may be gone afterwards.
    pub fn publish_checkpoint(&self, folder: &Path) -> Result<String, Error> {
        let published = self.publish(folder);
        if self.local.is_some() {
            self.discard(folder)?;
        }
        Ok(published?.0)
    }

    /// Makes an artifact of a folder from [`Lease::create`]. The folder may be gone afterwards.
    pub fn publish_output(&self, folder: &Path) -> Result<Manifest, Error> {
        let (name, manifest) = self.publish(folder)?;
        if let Some(Local { cache, .. }) = &self.local {
            cache.reserve(&name, manifest.clone(), true)?.adopt(folder)?;
        }
        Ok(manifest)
    }

    /// Removes a checkpoint that will not be published.
    pub fn discard(&self, folder: &Path) -> Result<(), Error> {
        relative_name(self.root(), folder)?;
        fs::remove_dir_all(folder).map_err(at(folder))
    }

    fn publish(&self, folder: &Path) -> Result<(String, Manifest), Error> {
        let name = relative_name(self.root(), folder)?;
        let manifest = Manifest::seal(folder)?;
        if self.local.is_some() {
            self.store.upload(folder, &name)?;
        }
        Ok((name, manifest))
    }

    fn root(&self) -> &Path {
        self.local.as_ref().map_or(self.store.root(), |local| local.scratch.path())
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        lock(&self.held).clear();
        self.cache.trim();
    }
}
