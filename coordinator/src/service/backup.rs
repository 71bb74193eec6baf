//! Sending a copy of the job store.

use std::path::Path;
use std::{fs, io};

use anyhow::Context;
use mmt_proto::FileChunk;
use tonic::Status;

use super::download::Chunks;
use super::{Service, Sink, blocking, internal};
use crate::store::{self, Store};

/// The folder of the state in which copies are made.
const COPIES_FOLDER: &str = ".backups-in-progress";

/// A coordinator that was killed may have left a copy, whose text `gc --discard` would not erase.
pub fn remove_unsent_copies(state_folder: &Path) {
    // There usually is no such folder.
    fs::remove_dir_all(state_folder.join(COPIES_FOLDER)).ok();
}

pub async fn send(service: Service, sink: Sink<FileChunk>) -> Result<(), Status> {
    let folder = service.state_folder.join(COPIES_FOLDER);
    let copying = service.event_loop.read(move |state| {
        fs::create_dir_all(&folder)?;
        let copy = tempfile::NamedTempFile::new_in(folder)?;
        state.store.copy_to(copy.path()).context("cannot copy the job store")?;
        Ok(copy)
    });
    let copy = copying.await?;
    let sending = blocking(move || {
        Store::verify_copy(copy.path())?;
        // The copy loses its name here, so that no crash can leave it behind from now on.
        let mut file = copy.into_file();
        io::copy(&mut file, &mut Chunks { path: store::FILE_NAME, sink: &sink })?;
        anyhow::Ok(())
    });
    sending.await?.map_err(internal)
}
