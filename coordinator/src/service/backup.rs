//! Sending a copy of the job store.

use std::io;

use anyhow::Context;
use mmt_proto::FileChunk;
use tonic::Status;

use super::download::Chunks;
use super::{Service, Sink, blocking, internal};
use crate::store::{self, Store};

pub async fn send(service: Service, sink: Sink<FileChunk>) -> Result<(), Status> {
    let folder = service.state_folder;
    let copying = service.event_loop.read(move |state| {
        let copy = tempfile::NamedTempFile::with_prefix_in("backup-", folder)?;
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
