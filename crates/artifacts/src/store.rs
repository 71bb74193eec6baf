//! The place that holds all artifacts.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::disk::{self, join_inside, relative_name, unless_gone};
use crate::error::{Error, at};
use crate::manifest::{Entry, FILE_NAME, Manifest};
use crate::permissions;
use crate::s3::{self, Bucket};

/// The folder of the store that holds all artifacts.
pub const TASKS_FOLDER: &str = "tasks";

/// A folder, or a prefix on S3. Messages and the job store name what is in it by relative paths.
///
/// Every call but [`Store::root`] and [`Store::path`] may wait for a disk or the network.
#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    /// A file in the root, whose absence shows that a shared folder is not mounted.
    marker: Option<PathBuf>,
    bucket: Option<Bucket>,
}

impl Store {
    /// Opens a folder that must exist already, or `s3://BUCKET/PREFIX`. It writes nothing.
    pub fn open(root: &Path) -> Result<Self, Error> {
        if !s3::is_url(root) {
            let real = root.canonicalize();
            let root = real.map_err(|cause| Error::NotVisible { root: root.into(), cause })?;
            return Ok(Self { root, marker: None, bucket: None });
        }
        let (bucket, prefix) = s3::locate(root).map_err(at(root))?;
        // A missing bucket or a wrong key shows now, and not in the middle of a job.
        bucket.probe(prefix).map_err(at(root))?;
        Ok(Self::in_bucket(bucket, prefix))
    }

    /// As [`Store::open`], but makes a missing folder, and [makes it private](Store::make_private).
    pub fn create(root: &Path) -> Result<Self, Error> {
        if !s3::is_url(root) {
            fs::create_dir_all(root).map_err(at(root))?;
        }
        let store = Self::open(root)?;
        store.make_private().map(|()| store)
    }

    pub(crate) fn in_bucket(bucket: Bucket, prefix: &str) -> Self {
        Self { root: bucket.url(prefix), marker: None, bucket: Some(bucket) }
    }

    /// Has a folder count as mounted only while the file `name` is in its root. Without that file,
    /// this and all later calls fail with [`Error::NotVisible`], and never report damage.
    pub fn with_marker(mut self, name: &str) -> Result<Self, Error> {
        if self.is_folder() {
            self.marker = Some(self.path(name)?);
        }
        self.check_visible().map(|()| self)
    }

    /// Fails if the [marker](Store::with_marker) cannot be seen at the moment. S3 needs none, as
    /// its errors tell a missing bucket from a missing object.
    pub fn check_visible(&self) -> Result<(), Error> {
        let found = self.marker.as_ref().map(fs::metadata).transpose();
        found.map(drop).map_err(|cause| Error::NotVisible { root: self.root.clone(), cause })
    }

    /// Locks the other users of the machine out of a folder, except for a group that may write in
    /// it. Only an owner can do so, so every daemon tries.
    pub fn make_private(&self) -> Result<(), Error> {
        if !self.is_folder() {
            return Ok(());
        }
        self.check_visible()?;
        let tasks = self.root.join(TASKS_FOLDER);
        (fs::create_dir_all(&tasks))
            .and_then(|()| permissions::inherit_sharing(&self.root, &tasks))
            .map_err(at(&tasks))?;
        let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".");
        let is_own = |(path, metadata): &(PathBuf, fs::Metadata)| {
            *path == tasks || (metadata.is_file() && path.file_name().is_some_and(is_hidden))
        };
        if disk::entries(&self.root).map_err(at(&self.root))?.iter().all(is_own) {
            return permissions::make_private(&self.root, &[TASKS_FOLDER]);
        }
        // Who may read the other files beside the artifacts is not for mmt to say.
        permissions::close_or_warn(&tasks)
    }

    /// Whether a group of users shares the folder, so that what is written there must let it in.
    pub fn is_shared_with_group(&self) -> bool {
        let tasks = self.root.join(TASKS_FOLDER);
        self.is_folder() && tasks.metadata().is_ok_and(|tasks| permissions::is_shared(&tasks))
    }

    /// Checks an artifact's files where they are stored. In a folder, those over `hash_up_to_bytes`
    /// are checked by size alone.
    pub fn verify(&self, folder: &str, hash_up_to_bytes: u64) -> Result<(), Error> {
        let manifest = self.manifest(folder)?;
        if self.is_folder() {
            let verified = manifest.verify(&self.path(folder)?, hash_up_to_bytes);
            return verified.map_err(|error| self.blame(error));
        }
        manifest.files.iter().try_for_each(|entry| self.copy(folder, entry, io::sink()))
    }

    /// Puts an error down to the mount, if the store has vanished.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.check_visible().err().unwrap_or(error)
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
        self.check_visible()?;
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
        let read = self.read(&path).and_then(|mut file| file.read_to_end(&mut json));
        read.map_err(|cause| self.blame(at(&path)(cause)))?;
        Manifest::parse(&json, path)
    }

    /// Writes one file of an artifact to `sink`. Damage shows only at the end, so what was
    /// written counts only if this succeeds.
    pub fn copy(&self, folder: &str, entry: &Entry, sink: impl io::Write) -> Result<(), Error> {
        let path = join_inside(&self.path(folder)?, &entry.path)?;
        let file = self.read(&path).map_err(at(&path));
        file.and_then(|file| entry.copy(file, sink, &path)).map_err(|error| self.blame(error))
    }

    /// Opens a file by its full name, with no check of its contents.
    pub fn open_file(&self, name: &str) -> Result<Box<dyn Read>, Error> {
        let path = self.path(name)?;
        self.read(&path).map_err(|cause| self.blame(at(&path)(cause)))
    }

    /// Makes the artifact `folder` a copy of the sealed folder `local`, which has no subfolders.
    pub fn import(&self, local: &Path, folder: &str) -> Result<(), Error> {
        if !self.is_folder() {
            return self.upload(local, folder);
        }
        self.check_visible()?;
        // Workers of other users must read it, whatever this process's umask is.
        let (folder_mode, file_mode) =
            if self.is_shared_with_group() { (0o2770, 0o660) } else { (0o700, 0o600) };
        let set_mode =
            |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode));
        let (path, tasks) = (self.path(folder)?, self.root.join(TASKS_FOLDER));
        fs::create_dir_all(&path).map_err(at(&path))?;
        for made in path.ancestors().take_while(|&made| made != tasks) {
            set_mode(made, folder_mode).map_err(at(made))?;
        }
        let files = Manifest::read(local)?.files;
        for name in files.iter().map(|entry| entry.path.as_str()).chain([FILE_NAME]) {
            let copy = join_inside(&path, name)?;
            (fs::copy(local.join(name), &copy))
                .and_then(|_| set_mode(&copy, file_mode))
                .and_then(|()| File::open(&copy)?.sync_all())
                .map_err(at(&copy))?;
        }
        File::open(&path).and_then(|folder| folder.sync_all()).map_err(at(&path))
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(match &self.bucket {
            Some(bucket) => Box::new(bucket.open(key(path))?),
            None => Box::new(File::open(path)?),
        })
    }

    /// Sends the sealed folder `local` to the bucket, as `folder`. The manifest goes last.
    pub(crate) fn upload(&self, local: &Path, folder: &str) -> Result<(), Error> {
        let files = Manifest::read(local)?.files;
        for name in files.iter().map(|entry| entry.path.as_str()).chain([FILE_NAME]) {
            let from = local.join(name);
            let file = File::open(&from).map_err(at(&from))?;
            let size_bytes = file.metadata().map_err(at(&from))?.len();
            self.put(&format!("{folder}/{name}"), file, size_bytes)?;
        }
        Ok(())
    }

    pub(crate) fn put(&self, name: &str, source: impl Read, size_bytes: u64) -> Result<(), Error> {
        let bucket = self.bucket.as_ref().expect("ranks write straight into a shared folder");
        let url = self.path(name)?;
        bucket.put(key(&url), source, size_bytes).map_err(at(&url))
    }
}

/// What follows `s3://BUCKET/`.
fn key(url: &Path) -> &str {
    url.to_str().and_then(|url| url.splitn(4, '/').nth(3)).expect("it was joined from text")
}
