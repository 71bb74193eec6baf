//! Sending a job's results from the outputs of its tasks.

use std::collections::HashSet;
use std::io::{self, Write};

use mmt_artifacts::{Error, Store};
use mmt_proto::FileChunk;
use mmt_spec::files;
use tonic::Status;

use super::results::{self, Pick, Selection};
use super::{Service, Sink, blocking, internal};
use crate::scheduler::{Event, JobId};

const CHUNK_BYTES: usize = 1 << 20;

pub struct Download {
    service: Service,
    selection: Selection,
}

pub async fn prepare(
    service: &Service,
    id: JobId,
    stage: String,
    no_model: bool,
) -> Result<Download, Status> {
    let selection = results::choose(&service.event_loop, id, stage, no_model).await?;
    Ok(Download { service: service.clone(), selection })
}

/// Files are checked as they pass, so the client must keep nothing of a stream that fails.
pub async fn send(download: Download, sink: Sink<FileChunk>) -> Result<(), Status> {
    let Download { service: Service { event_loop, artifacts, .. }, selection } = download;
    let damage = blocking(move || send_all(&artifacts.store, selection, &sink)).await??;
    for (folder, _) in &damage {
        event_loop.apply(Event::Damaged { folder: folder.clone() }).await?;
    }
    damage.first().map_or(Ok(()), |(_, error)| {
        Err(Status::data_loss(format!("{error}; submit the job again to recompute it")))
    })
}

/// Gives every damaged folder, so that one more submission mends them all.
fn send_all(
    artifacts: &Store,
    selection: Selection,
    sink: &Sink<FileChunk>,
) -> Result<Vec<(String, Error)>, Status> {
    for (path, text) in &selection.texts {
        Chunks { path, sink }.write_all(text.as_bytes()).map_err(internal)?;
    }
    let (mut sent, mut damage) = (HashSet::new(), Vec::new());
    for pick in selection.picks {
        match send_pick(artifacts, &pick, &mut sent, sink) {
            Err(error) if error.is_damage() => damage.push((pick.folder, error)),
            other => other.map_err(internal)?,
        }
    }
    Ok(damage)
}

fn send_pick(
    artifacts: &Store,
    pick: &Pick,
    sent: &mut HashSet<String>,
    sink: &Sink<FileChunk>,
) -> Result<(), Error> {
    for entry in artifacts.manifest(&pick.folder)?.files {
        // The stages' metrics make one file. If a corpus has two translations, the first is sent.
        if entry.path.split('/').next() == Some(pick.name)
            && (entry.path == files::METRICS || sent.insert(entry.path.clone()))
        {
            let chunks = Chunks { path: &entry.path, sink };
            if entry.size_bytes == 0 {
                // If the client has gone, the next chunk shows it.
                chunks.send(&[]).ok();
            }
            artifacts.copy(&pick.folder, &entry, chunks)?;
        }
    }
    Ok(())
}

/// One file's way to the client.
pub struct Chunks<'a> {
    pub path: &'a str,
    pub sink: &'a Sink<FileChunk>,
}

impl Chunks<'_> {
    fn send(&self, data: &[u8]) -> io::Result<()> {
        let chunk = FileChunk { path: self.path.into(), data: data.into() };
        self.sink.blocking_send(Ok(chunk)).map_err(|_| io::Error::other("the client has gone"))
    }
}

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let data = &bytes[..bytes.len().min(CHUNK_BYTES)];
        self.send(data).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
