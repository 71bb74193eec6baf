//! Keeps the other users of a machine out of the folders that hold chats.
//!
//! Only the top of each tree is closed, which also hides whatever an earlier version left open
//! beneath it. A group that may write somewhere was given that right on purpose, by a cluster whose
//! daemons run as different users, and keeps it. Any other group loses its access.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use crate::disk::{entries, unless_gone};
use crate::error::{Error, at};

const OTHERS: u32 = 0o007;
const GROUP: u32 = 0o070;
const GROUP_WRITES: u32 = 0o020;
/// Marks a folder for all users, such as `/tmp`.
const STICKY: u32 = 0o1000;
/// Gives whatever is made in a folder the folder's group.
const SET_GROUP: u32 = 0o2000;

/// Makes `folder` if it is missing, and closes it to other users.
///
/// `contents` names what mmt keeps directly in it. Those that exist are closed too, since the folder
/// itself has to stay open if it is another user's, is for all users, or is the way to a folder
/// that a group shares.
pub fn make_private(folder: &Path, contents: &[&str]) -> Result<(), Error> {
    let close_folder = || {
        fs::create_dir_all(folder)?;
        let metadata = fs::metadata(folder)?;
        let leads_to_shared = !is_shared(&metadata)
            && entries(folder)?.iter().any(|(_, inner)| inner.is_dir() && is_shared(inner));
        if leads_to_shared || metadata.mode() & STICKY != 0 {
            return Ok(());
        }
        close(folder).map(drop)
    };
    close_folder().map_err(at(folder))?;
    contents.iter().try_for_each(|name| close_or_warn(&folder.join(name)))
}

/// Closes a file or folder, if it exists. Only its owner can, so anyone else leaves a warning.
pub(crate) fn close_or_warn(path: &Path) -> Result<(), Error> {
    if unless_gone(close(path)).map_err(at(path))? == Some(false) {
        let path = path.display();
        tracing::warn!("other users can read {path}; have its owner run `chmod o= {path}`");
    }
    Ok(())
}

/// If `parent` is shared with a group, shares `folder` and its future contents with that group.
pub(crate) fn inherit_sharing(parent: &Path, folder: &Path) -> io::Result<()> {
    let parent = fs::metadata(parent)?;
    if is_shared(&parent) {
        if_permitted(chown(folder, None, Some(parent.gid())))?;
        set_mode(folder, fs::metadata(folder)?.mode() | GROUP | SET_GROUP)?;
    }
    Ok(())
}

pub(crate) fn is_shared(metadata: &Metadata) -> bool {
    metadata.mode() & (GROUP_WRITES | STICKY) == GROUP_WRITES
}

/// Says whether `path` is closed now.
fn close(path: &Path) -> io::Result<bool> {
    let metadata = fs::metadata(path)?;
    let excess = if is_shared(&metadata) { OTHERS } else { OTHERS | GROUP };
    Ok(metadata.mode() & excess == 0 || set_mode(path, metadata.mode() & !excess)?)
}

fn set_mode(path: &Path, mode: u32) -> io::Result<bool> {
    if_permitted(fs::set_permissions(path, Permissions::from_mode(mode)))
}

/// Says whether the change was made. Some mounts allow none, and others only the owner's.
fn if_permitted(change: io::Result<()>) -> io::Result<bool> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, Unsupported};
    match change.as_ref().map_err(io::Error::kind) {
        Err(PermissionDenied | ReadOnlyFilesystem | Unsupported) => Ok(false),
        _ => change.map(|()| true),
    }
}
