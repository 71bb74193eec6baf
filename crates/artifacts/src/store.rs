//! The place that holds all artifacts.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::disk::{self, join_inside, relative_name, unless_gone};
use crate::manifest::FILE_NAME;
use crate::s3::{self, Bucket};
use crate::{Entry, Error, Manifest, at};

/// A folder, or a prefix on S3. Messages and the job store name what is in it by relative paths.
///
/// Every call but [`Store::root`] and [`Store::path`] may wait for a disk or the network.
#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    bucket: Option<Bucket>,
}

impl Store {
    /// Opens a folder that must exist already, or `s3://BUCKET/PREFIX`.
    pub fn open(root: &Path) -> Result<Self, Error> {
        if !s3::is_url(root) {
            return Ok(Self { root: root.canonicalize().map_err(at(root))?, bucket: None });
        }
        let (bucket, prefix) = s3::locate(root).map_err(at(root))?;
        // A missing bucket or a wrong key shows now, and not in the middle of a job.
        bucket.probe(prefix).map_err(at(root))?;
        Ok(Self::in_bucket(bucket, prefix))
    }

    /// As [`Store::open`], but makes a missing folder.
    pub fn create(root: &Path) -> Result<Self, Error> {
        if !s3::is_url(root) {
            fs::create_dir_all(root).map_err(at(root))?;
        }
        Self::open(root)
    }

    pub(crate) fn in_bucket(bucket: Bucket, prefix: &str) -> Self {
        Self { root: bucket.url(prefix), bucket: Some(bucket) }
    }

    /// What [`Store::open`] takes, on any machine.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The full path or URL of `name`, which cannot lead out of the store.
    pub fn path(&self, name: &str) -> Result<PathBuf, Error> {
        join_inside(&self.root, name)
    }

    pub(crate) fn is_folder(&self) -> bool {
        self.bucket.is_none()
    }

    /// The full name and the size in bytes of every file under `folder`, sorted. A missing folder
    /// has none.
    pub fn files(&self, folder: &str) -> Result<Vec<(String, u64)>, Error> {
        let path = self.path(folder)?;
        let mut found = match &self.bucket {
            Some(bucket) => (bucket.list(key(&path)).map_err(at(&path))?.into_iter())
                .map(|(key, size_bytes)| (bucket.url(&key), size_bytes))
                .collect(),
            None => disk::files(&path).map_err(at(&path))?,
        };
        found.sort();
        let named = |(path, size_bytes): (PathBuf, u64)| {
            Ok((relative_name(&self.root, &path)?, size_bytes))
        };
        found.into_iter().map(named).collect()
    }

    /// Removes a folder, if it is there. All manifests under it go first, so that what a crash
    /// leaves behind is no artifact.
    pub fn remove(&self, folder: &str) -> Result<(), Error> {
        let path = self.path(folder)?;
        let (manifests, rest): (Vec<_>, Vec<_>) = (self.files(folder)?.into_iter())
            .map(|(name, _)| self.root.join(name))
            .partition(|path| path.ends_with(FILE_NAME));
        let remove = || match &self.bucket {
            Some(bucket) => [manifests, rest].iter().try_for_each(|paths| {
                bucket.delete(&paths.iter().map(|path| key(path).into()).collect::<Vec<_>>())
            }),
            None => {
                for manifest in manifests {
                    unless_gone(fs::remove_file(manifest))?;
                }
                unless_gone(fs::remove_dir_all(&path)).map(drop)
            }
        };
        remove().map_err(at(&path))
    }

    pub fn manifest(&self, folder: &str) -> Result<Manifest, Error> {
        let path = self.path(folder)?.join(FILE_NAME);
        let mut json = Vec::new();
        self.read(&path).and_then(|mut file| file.read_to_end(&mut json)).map_err(at(&path))?;
        Manifest::parse(&json, path)
    }

    /// Writes one file of an artifact to `sink`. Damage shows only at the end, so what was
    /// written counts only if this succeeds.
    pub fn copy(&self, folder: &str, entry: &Entry, sink: impl io::Write) -> Result<(), Error> {
        let path = join_inside(&self.path(folder)?, &entry.path)?;
        entry.copy(self.read(&path).map_err(at(&path))?, sink, &path)
    }

    fn read(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(match &self.bucket {
            Some(bucket) => Box::new(bucket.open(key(path))?),
            None => Box::new(File::open(path)?),
        })
    }

    /// Sends the sealed folder `local` to the bucket, as `folder`. The manifest goes last.
    pub(crate) fn upload(&self, local: &Path, folder: &str) -> Result<(), Error> {
        let bucket = self.bucket.as_ref().expect("ranks write straight into a shared folder");
        let files = Manifest::read(local)?.files;
        for name in files.iter().map(|entry| entry.path.as_str()).chain([FILE_NAME]) {
            let (from, to) = (local.join(name), self.path(folder)?.join(name));
            let file = File::open(&from).map_err(at(&from))?;
            let size_bytes = file.metadata().map_err(at(&from))?.len();
            bucket.put(key(&to), file, size_bytes).map_err(at(&to))?;
        }
        Ok(())
    }
}

/// What follows `s3://BUCKET/`.
fn key(url: &Path) -> &str {
    url.to_str().and_then(|url| url.splitn(4, '/').nth(3)).expect("it was joined from text")
}
