//! Writing a set of new files: all of them whole, or none.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::{Failure, Result};

pub struct NewFile {
    pub path: PathBuf,
    contents: Vec<u8>,
    mode: u32,
}

impl NewFile {
    /// A file with the permissions that the user's umask leaves.
    pub fn new(path: PathBuf, contents: impl Into<Vec<u8>>) -> Self {
        Self { path, contents: contents.into(), mode: 0o666 }
    }

    pub fn with_mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }

    fn cannot_write<E: std::fmt::Display>(&self) -> impl FnOnce(E) -> Failure {
        Failure::cannot(format!("write {}", self.path.display()))
    }

    /// Writes the contents under a temporary name, beside the file's place.
    fn draft(&self) -> Result<NamedTempFile> {
        let folder = self.path.parent().expect("a file is in a folder");
        create_folder(folder)?;
        let permissions = Permissions::from_mode(self.mode);
        let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        let draft = draft.map_err(self.cannot_write())?;
        let mut file = draft.as_file();
        // Some file systems report a full disk only when they are synced.
        let written = file.write_all(&self.contents).and_then(|()| file.sync_all());
        written.map_err(self.cannot_write())?;
        Ok(draft)
    }
}

pub fn create_folder(folder: &Path) -> Result {
    fs::create_dir_all(folder).map_err(Failure::cannot(format!("create {}", folder.display())))
}

/// Replaces nothing, and leaves no file behind if it fails, so that the command can be run again.
pub fn write_all(files: &[NewFile]) -> Result {
    if let Some(taken) = files.iter().find(|file| file.path.symlink_metadata().is_ok()) {
        let remedy = "move it away, or choose another folder";
        return Err(Failure::Input(format!("{} exists already; {remedy}", taken.path.display())));
    }
    let drafts: Vec<_> = files.iter().map(NewFile::draft).collect::<Result<_>>()?;
    for (placed, (file, draft)) in files.iter().zip(drafts).enumerate() {
        if let Err(cause) = draft.persist_noclobber(&file.path) {
            files[..placed].iter().for_each(|earlier| drop(fs::remove_file(&earlier.path)));
            return Err(file.cannot_write()(cause.error));
        }
    }
    Ok(())
}

/// The files' paths, as a command prints them.
pub fn paths(files: &[NewFile]) -> Vec<String> {
    files.iter().map(|file| file.path.display().to_string()).collect()
}
