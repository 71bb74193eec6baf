//! A file that only ever grows, kept on S3, where no object can be appended to.
//!
//! Each upload stores the new bytes as an object `NAME.START-END`, so no byte is sent twice. A
//! journal has no manifest: whoever writes it keeps its length and checksum in a checkpoint.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use crate::cache::in_cache;
use crate::disk::unless_gone;
use crate::error::{Error, at};
use crate::store::Store;

/// Stores what the file at `path` has after `sent_bytes`, and gives its length.
pub fn upload(store: &Store, path: &Path, name: &str, sent_bytes: u64) -> Result<u64, Error> {
    let read = || {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.seek(SeekFrom::Start(sent_bytes))?;
        file.read_to_end(&mut bytes).map(|_| bytes)
    };
    let new = unless_gone(read()).map_err(in_cache(path))?.unwrap_or_default();
    let end = sent_bytes + new.len() as u64;
    if !new.is_empty() {
        store.put(&format!("{name}.{sent_bytes}-{end}"), &*new, new.len() as u64)?;
    }
    Ok(end)
}

/// Puts the journal `parent/name` together, as the file `name` in the local `folder`.
pub fn download(store: &Store, parent: &str, name: &str, folder: &Path) -> Result<(), Error> {
    let mut whole = tempfile::NamedTempFile::new_in(folder).map_err(in_cache(folder))?;
    let prefix = format!("{parent}/{name}.");
    let start = |part: &str| part.strip_prefix(&prefix)?.split_once('-')?.0.parse().ok();
    for (part, _) in store.files(parent)? {
        let Some(start) = start(&part) else { continue };
        let url = store.path(&part)?;
        whole.seek(SeekFrom::Start(start)).map_err(in_cache(folder))?;
        let copied = store.read(&url).and_then(|mut part| io::copy(&mut part, &mut whole));
        unless_gone(copied).map_err(at(&url))?;
    }
    whole.persist(folder.join(name)).map_err(|error| in_cache(folder)(error.error))?;
    Ok(())
}
