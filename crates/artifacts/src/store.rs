//! The folder that holds all artifacts.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use crate::{Error, at};

/// The artifacts folder. Messages and the job store name what is in it by relative paths.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Opens a folder that must exist already.
    pub fn open(root: &Path) -> Result<Self, Error> {
        Ok(Self { root: root.canonicalize().map_err(at(root))? })
    }

    pub fn create(root: &Path) -> Result<Self, Error> {
        fs::create_dir_all(root).map_err(at(root))?;
        Self::open(root)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The full path of `folder`, which cannot lead out of the store.
    pub fn path(&self, folder: &str) -> Result<PathBuf, Error> {
        join_inside(&self.root, folder)
    }

    /// The inverse of [`Store::path`].
    pub fn name_of(&self, path: &Path) -> Result<String, Error> {
        relative_name(&self.root, path)
    }

    /// Removes a folder, if it is there. The manifest goes first, so that what a crash leaves
    /// behind is no artifact.
    pub fn remove(&self, folder: &str) -> Result<(), Error> {
        let path = self.path(folder)?;
        for removed in
            [fs::remove_file(path.join(crate::manifest::FILE_NAME)), fs::remove_dir_all(&path)]
        {
            match removed {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(at(&path)(error)),
                _ => {}
            }
        }
        Ok(())
    }
}

pub(crate) fn join_inside(root: &Path, name: &str) -> Result<PathBuf, Error> {
    let plain = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    if plain && !name.is_empty() { Ok(root.join(name)) } else { Err(Error::Outside(name.into())) }
}

pub(crate) fn relative_name(root: &Path, path: &Path) -> Result<String, Error> {
    let name = path
        .strip_prefix(root)
        .ok()
        .and_then(Path::to_str)
        .ok_or_else(|| Error::Outside(path.into()))?;
    join_inside(root, name)?;
    Ok(name.to_owned())
}

/// Replaces a file so that a reader, or a crash, finds either all of `bytes` or none.
pub fn write_durably(path: &Path, bytes: &[u8], mode: u32) -> Result<(), Error> {
    let partial = path.with_added_extension("partial");
    let write = || {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(mode).open(&partial)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&partial, path)?;
        File::open(path.with_file_name("."))?.sync_all()
    };
    write().map_err(at(path))
}
