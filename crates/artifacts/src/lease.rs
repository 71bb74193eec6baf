//! One rank's use of the artifacts.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use crate::cache::{Cache, LocalCopy, lock};
use crate::disk::{join_inside, relative_name};
use crate::error::{Error, at};
use crate::journal;
use crate::manifest::Manifest;
use crate::store::Store;

/// Gives a rank local folders to read and write, which last until it is dropped. In a shared
/// folder they are the artifacts themselves. Every call blocks.
pub struct Lease {
    store: Store,
    /// Only a store on S3 needs one.
    local: Option<Local>,
}

struct Local {
    cache: Arc<Cache>,
    /// Stands in for the store's root, for what the rank writes.
    scratch: TempDir,
    held: Mutex<Vec<Arc<LocalCopy>>>,
    /// How much of the rank's journal is in the bucket.
    journal_bytes: Mutex<u64>,
}

impl Lease {
    pub fn new(store: Store, cache: &Arc<Cache>) -> Result<Self, Error> {
        if store.is_folder() {
            return Ok(Self { store, local: None });
        }
        let local = Local {
            cache: cache.clone(),
            scratch: cache.scratch()?,
            held: Mutex::default(),
            journal_bytes: Mutex::default(),
        };
        Ok(Self { store, local: Some(local) })
    }

    /// A task's output. Files over `hash_up_to_bytes` are checked by size alone, except as they
    /// are downloaded.
    pub fn input(&self, name: &str, hash_up_to_bytes: u64) -> Result<PathBuf, Error> {
        self.fetch(name, hash_up_to_bytes, true)
    }

    /// A checkpoint to resume from. No copy of one outlasts its use: all ranks must agree on
    /// whether it is damaged, so each worker has to judge the store's bytes.
    ///
    /// `journal` names a file that grows beside the checkpoints. From S3, it is put inside the
    /// checkpoint's copy, unless that has a file of this name already.
    pub fn checkpoint(&self, name: &str, journal: Option<&str>) -> Result<PathBuf, Error> {
        let folder = self.fetch(name, u64::MAX, false)?;
        if let Some(journal) = journal.filter(|_| self.local.is_some())
            && let Some((parent, _)) = name.rsplit_once('/')
            && !folder.join(journal).exists()
        {
            journal::download(&self.store, parent, journal, &folder)?;
        }
        Ok(folder)
    }

    fn fetch(&self, name: &str, hash_up_to_bytes: u64, lasting: bool) -> Result<PathBuf, Error> {
        let Some(local) = &self.local else {
            self.store.verify(name, hash_up_to_bytes)?;
            return self.store.path(name);
        };
        let copy = local.cache.reserve(name, self.store.manifest(name)?, lasting)?;
        lock(&local.held).push(copy.clone());
        copy.fill(&self.store, hash_up_to_bytes)
    }

    /// Makes a folder for the rank to write in.
    pub fn create(&self, name: &str) -> Result<PathBuf, Error> {
        let path = join_inside(self.root(), name)?;
        self.store.check_visible()?;
        fs::create_dir_all(&path).map_err(at(&path))?;
        Ok(path)
    }

    /// Makes an artifact of a folder under one from [`Lease::create`], and gives its name in the
    /// store. The folder may be gone afterwards.
    ///
    /// `journal` names a file beside the folder that only ever grows. What it has gained since the
    /// last checkpoint is stored first.
    pub fn publish_checkpoint(&self, folder: &Path, journal: &str) -> Result<String, Error> {
        let published = (self.publish_journal(&folder.with_file_name(journal)))
            .and_then(|()| self.publish(folder));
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

    /// Removes a checkpoint or an output that will not be published.
    pub fn discard(&self, folder: &Path) -> Result<(), Error> {
        relative_name(self.root(), folder)?;
        fs::remove_dir_all(folder).map_err(at(folder))
    }

    fn publish_journal(&self, path: &Path) -> Result<(), Error> {
        let Some(local) = &self.local else { return Ok(()) };
        let mut sent_bytes = lock(&local.journal_bytes);
        let name = relative_name(self.root(), path)?;
        *sent_bytes = journal::upload(&self.store, path, &name, *sent_bytes)?;
        Ok(())
    }

    fn publish(&self, folder: &Path) -> Result<(String, Manifest), Error> {
        let name = relative_name(self.root(), folder)?;
        let manifest = Manifest::seal(folder).map_err(|error| self.store.blame(error))?;
        self.store.check_visible()?;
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
