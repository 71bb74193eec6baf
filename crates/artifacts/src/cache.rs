//! A worker's copies of the artifacts that it takes from S3.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use tempfile::TempDir;

use crate::disk::{self, join_inside};
use crate::error::Error;
use crate::manifest::Manifest;
use crate::store::Store;

/// How the name of each worker's own folder starts.
pub const CACHE_FOLDER_PREFIX: &str = "mmt-cache-";
/// This file is locked for as long as the folder's process lives.
const LOCK_FILE: &str = "lock";

/// Keeps the copies that were used last, up to a size. A copy that a rank is using always stays.
pub struct Cache {
    parent: PathBuf,
    limit_bytes: u64,
    /// It is made at the first need, so a worker on a shared folder has none.
    home: Mutex<Option<Home>>,
    /// The longest unused comes first.
    copies: Mutex<Vec<Arc<LocalCopy>>>,
}

struct Home {
    folder: TempDir,
    _lock: File,
}

pub(crate) struct LocalCopy {
    name: String,
    manifest: Manifest,
    /// Whether it is worth keeping once nobody uses it.
    lasting: bool,
    /// It is locked while it fills, so that the ranks of one worker share a download.
    folder: Mutex<TempDir>,
}

impl Cache {
    /// Works in a folder of its own under `parent`, which several workers may share.
    pub fn new(parent: PathBuf, limit_bytes: u64) -> Arc<Self> {
        Arc::new(Self { parent, limit_bytes, home: Mutex::default(), copies: Mutex::default() })
    }

    /// An empty folder, which goes when it is dropped.
    pub(crate) fn scratch(&self) -> Result<TempDir, Error> {
        let mut home = lock(&self.home);
        if home.is_none() {
            *home = Some(Home::claim(&self.parent).map_err(in_cache(&self.parent))?);
        }
        let home = home.as_ref().expect("it was just made").folder.path();
        TempDir::new_in(home).map_err(in_cache(home))
    }

    /// The place for the artifact `name`, which [`LocalCopy::fill`] fills.
    pub(crate) fn reserve(
        &self,
        name: &str,
        manifest: Manifest,
        lasting: bool,
    ) -> Result<Arc<LocalCopy>, Error> {
        let mut copies = lock(&self.copies);
        let copy = match copies.iter().position(|c| c.name == name && c.manifest == manifest) {
            Some(known) => copies.remove(known),
            None => {
                let folder = Mutex::new(self.scratch()?);
                Arc::new(LocalCopy { name: name.into(), manifest, lasting, folder })
            }
        };
        copies.push(copy.clone());
        drop(copies);
        self.trim();
        Ok(copy)
    }

    /// Removes every copy that no rank is using, to make room on a full disk.
    pub fn clear(&self) {
        self.trim_to(0);
    }

    /// Removes the copies of artifacts that the store no longer has, and what killed workers left.
    pub fn prune(&self, store: &Store) -> Result<(), Error> {
        if store.is_folder() {
            return Ok(());
        }
        remove_abandoned(&self.parent).map_err(in_cache(&self.parent))?;
        let names: Vec<_> = lock(&self.copies).iter().map(|copy| copy.name.clone()).collect();
        for name in names {
            match store.manifest(&name) {
                // A copy that a rank still holds goes with its lease.
                Err(error) if error.is_damage() => lock(&self.copies).retain(|it| it.name != name),
                found => _ = found?,
            }
        }
        Ok(())
    }

    pub(crate) fn trim(&self) {
        self.trim_to(self.limit_bytes);
    }

    fn trim_to(&self, limit_bytes: u64) {
        let mut copies = lock(&self.copies);
        let is_idle = |copy: &Arc<LocalCopy>| Arc::strong_count(copy) == 1;
        copies.retain(|copy| copy.lasting || !is_idle(copy));
        let mut size_bytes: u64 = copies.iter().map(|copy| copy.manifest.size_bytes()).sum();
        copies.retain(|copy| {
            let goes = size_bytes > limit_bytes && is_idle(copy);
            size_bytes -= if goes { copy.manifest.size_bytes() } else { 0 };
            !goes
        });
    }
}

impl LocalCopy {
    /// Downloads the files that are missing or damaged here, and gives the folder.
    pub fn fill(&self, store: &Store, hash_up_to_bytes: u64) -> Result<PathBuf, Error> {
        let folder = lock(&self.folder);
        for entry in &self.manifest.files {
            if entry.verify(folder.path(), hash_up_to_bytes).is_ok() {
                continue;
            }
            // A file takes its name only once its checksum has held.
            let path = join_inside(folder.path(), &entry.path)?;
            let parent = path.parent().expect("it is inside the folder");
            let partial =
                fs::create_dir_all(parent).and_then(|()| tempfile::NamedTempFile::new_in(parent));
            let mut partial = partial.map_err(in_cache(&path))?;
            store.copy(&self.name, entry, &mut partial)?;
            partial.persist(&path).map_err(|error| in_cache(&path)(error.error))?;
        }
        Ok(folder.path().into())
    }

    /// Takes a folder that has just been uploaded, which saves its download.
    pub fn adopt(&self, sealed: &Path) -> Result<(), Error> {
        fs::rename(sealed, lock(&self.folder).path()).map_err(in_cache(sealed))
    }
}

impl Home {
    /// Also removes what killed workers have left.
    fn claim(parent: &Path) -> std::io::Result<Self> {
        fs::create_dir_all(parent)?;
        remove_abandoned(parent)?;
        let folder = (tempfile::Builder::new().prefix(CACHE_FOLDER_PREFIX))
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // Locked before it has its name, or a worker that starts now would find it free.
        let file = tempfile::NamedTempFile::new_in(&folder)?;
        // Without locks, no other worker can take the folder for abandoned either.
        match file.as_file().lock() {
            Err(error) if error.kind() != std::io::ErrorKind::Unsupported => return Err(error),
            _ => {}
        }
        Ok(Self { _lock: file.persist(folder.path().join(LOCK_FILE))?, folder })
    }
}

fn remove_abandoned(parent: &Path) -> std::io::Result<()> {
    for (path, metadata) in disk::entries(parent)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if metadata.is_dir()
            && name.starts_with(CACHE_FOLDER_PREFIX)
            && File::open(path.join(LOCK_FILE)).is_ok_and(|file| file.try_lock().is_ok())
        {
            // It may be another user's.
            fs::remove_dir_all(path).ok();
        }
    }
    Ok(())
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("its holders do not panic")
}

/// Trouble here must not pass for damage in the store.
pub(crate) fn in_cache(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Cache { path: path.into(), cause }
}
