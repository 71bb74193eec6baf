//! Files on a disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, at};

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
    // On a full disk, the partial file would only take up room.
    write().inspect_err(|_| _ = fs::remove_file(&partial)).map_err(at(path))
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

/// What is directly in `folder`, with links not followed. What vanishes meanwhile is left out.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
    let mut found = Vec::new();
    for entry in unless_gone(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        found.extend(unless_gone(entry.metadata())?.map(|metadata| (entry.path(), metadata)));
    }
    Ok(found)
}

/// Every file under `folder`, with its size.
pub(crate) fn files(folder: &Path) -> io::Result<Vec<(PathBuf, u64)>> {
    let mut found = Vec::new();
    for (path, metadata) in entries(folder)? {
        if metadata.is_dir() {
            found.extend(files(&path)?);
        } else {
            found.push((path, metadata.len()));
        }
    }
    Ok(found)
}

pub(crate) fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
