//! The calls that go on while a job does.

use std::time::Duration;

use mmt_proto::{JobStatus, LogLine};
use tokio::sync::watch;
use tonic::Status;

use super::Sink;
use crate::event_loop::Handle;
use crate::scheduler::JobId;

const LOG_PAGE_LINES: u32 = 500;
/// A follower looks again at most this often, however busy the cluster is.
const PAUSE: Duration = Duration::from_millis(50);

pub async fn watch(event_loop: Handle, id: JobId, sink: Sink<JobStatus>) -> Result<(), Status> {
    let mut changes = event_loop.changes();
    let mut sent = JobStatus::default();
    loop {
        let now = event_loop.read(move |state| state.status(id)).await?;
        if now != sent {
            sent = now.clone();
            emit(&sink, now).await?;
        }
        if sent.state().has_ended() {
            return Ok(());
        }
        next_change(&mut changes).await;
    }
}

pub async fn logs(
    event_loop: Handle,
    id: JobId,
    mut after: u64,
    follow: bool,
    sink: Sink<LogLine>,
) -> Result<(), Status> {
    let mut changes = event_loop.changes();
    loop {
        let page = event_loop.read(move |state| {
            Ok((state.store.log(id, after, LOG_PAGE_LINES)?, state.is_live(id)))
        });
        let (lines, is_live) = page.await?;
        let caught_up = lines.len() < LOG_PAGE_LINES as usize;
        for line in lines {
            after = line.place;
            emit(&sink, line).await?;
        }
        match (caught_up, follow && is_live) {
            (true, true) => next_change(&mut changes).await,
            (true, false) => return Ok(()),
            (false, _) => {}
        }
    }
}

async fn emit<T>(sink: &Sink<T>, item: T) -> Result<(), Status> {
    sink.send(Ok(item)).await.map_err(|_| Status::cancelled("the client has gone"))
}

async fn next_change(changes: &mut watch::Receiver<()>) {
    tokio::time::sleep(PAUSE).await;
    // If the event loop has stopped, the next call to it says so.
    changes.changed().await.ok();
}
