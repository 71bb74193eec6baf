//! What users ask.

use std::time::Duration;

use mmt_proto::jobs_server::Jobs;
use mmt_proto::{
    DownloadRequest, Empty, FileChunk, JobList, JobRef, JobStatus, LogLine, LogsRequest,
    SubmitRequest, WorkerList,
};
use mmt_spec::Plan;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{Service, download};
use crate::hub::Hub;
use crate::scheduler::{Event, JobId, Scheduler};
use crate::store::Cursor;

const MAX_KEY_BYTES: usize = 256;
const LOG_PAGE_LINES: u32 = 500;
/// A follower looks again at most this often, however busy the cluster is.
const FOLLOW_PAUSE: Duration = Duration::from_millis(50);

type Reply<T> = Result<Response<T>, Status>;
type Stream<T> = ReceiverStream<Result<T, Status>>;
pub type Sink<T> = mpsc::Sender<Result<T, Status>>;

#[tonic::async_trait]
impl Jobs for Service {
    type WatchStream = Stream<JobStatus>;
    type LogsStream = Stream<LogLine>;
    type DownloadStream = Stream<FileChunk>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<JobRef> {
        let SubmitRequest { job_json, idempotency_key } = request.into_inner();
        let job = serde_json::from_str(&job_json).map_err(|error| {
            Status::invalid_argument(format!(
                "the coordinator cannot read the job ({error}); is it of the same version?"
            ))
        })?;
        let plan =
            Plan::new(job).map_err(|problem| Status::invalid_argument(problem.to_string()))?;
        let key = match idempotency_key.len() {
            0 => hex::encode(rand::random::<[u8; 16]>()),
            1..=MAX_KEY_BYTES => idempotency_key,
            _ => {
                let message = format!("an idempotency key has at most {MAX_KEY_BYTES} bytes");
                return Err(Status::invalid_argument(message));
            }
        };
        let id = self.hub.call(move |core| {
            core.apply(Event::Submit { plan: Box::new(plan), idempotency_key: key.clone() })?;
            Ok(core.scheduler.submission(&key).expect("it was just submitted"))
        });
        Ok(Response::new(JobRef { id: id.await?.to_string() }))
    }

    async fn status(&self, request: Request<JobRef>) -> Reply<JobStatus> {
        let id = self.find(&request.get_ref().id).await?;
        status(&self.hub, id).await.map(Response::new)
    }

    async fn list(&self, _: Request<Empty>) -> Reply<JobList> {
        let all = |s: &Scheduler| s.saved().jobs.keys().filter_map(|&id| s.status(id)).collect();
        Ok(Response::new(JobList { jobs: self.hub.read(all).await? }))
    }

    async fn watch(&self, request: Request<JobRef>) -> Reply<Self::WatchStream> {
        let id = self.find(&request.get_ref().id).await?;
        Ok(stream(|sink| watch(self.hub.clone(), id, sink)))
    }

    async fn logs(&self, request: Request<LogsRequest>) -> Reply<Self::LogsStream> {
        let LogsRequest { job, follow } = request.into_inner();
        let id = self.find(&job).await?;
        Ok(stream(|sink| logs(self.hub.clone(), id, follow, sink)))
    }

    async fn cancel(&self, request: Request<JobRef>) -> Reply<JobStatus> {
        let id = self.find(&request.get_ref().id).await?;
        self.hub.apply(Event::Cancel(id)).await?;
        status(&self.hub, id).await.map(Response::new)
    }

    async fn download(&self, request: Request<DownloadRequest>) -> Reply<Self::DownloadStream> {
        let DownloadRequest { job, stage } = request.into_inner();
        let parts = download::prepare(self, self.find(&job).await?, stage).await?;
        Ok(stream(|sink| download::send(parts, sink)))
    }

    async fn workers(&self, _: Request<Empty>) -> Reply<WorkerList> {
        Ok(Response::new(WorkerList { workers: self.hub.read(Scheduler::workers).await? }))
    }
}

impl Service {
    async fn find(&self, text: &str) -> Result<JobId, Status> {
        let id = text.parse().ok();
        let found = self.hub.read(move |s| id.filter(|id| s.saved().jobs.contains_key(id))).await?;
        found.ok_or_else(|| {
            let shown: String = text.chars().take(64).collect();
            Status::not_found(format!("there is no job {shown:?}; `mmtctl status` lists them"))
        })
    }
}

async fn status(hub: &Hub, id: JobId) -> Result<JobStatus, Status> {
    hub.read(move |scheduler| scheduler.status(id).expect("jobs are never removed")).await
}

/// Runs `produce` until it ends or the client goes away.
fn stream<T, F>(produce: impl FnOnce(Sink<T>) -> F) -> Response<Stream<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let (sink, items) = mpsc::channel(4);
    let producing = produce(sink.clone());
    tokio::spawn(async move {
        let result = tokio::select! {
            result = producing => result,
            () = sink.closed() => Ok(()),
        };
        if let Err(status) = result {
            sink.send(Err(status)).await.ok();
        }
    });
    Response::new(items.into())
}

pub async fn emit<T>(sink: &Sink<T>, item: T) -> Result<(), Status> {
    sink.send(Ok(item)).await.map_err(|_| Status::cancelled("the client has gone"))
}

async fn next_change(changes: &mut watch::Receiver<()>) {
    tokio::time::sleep(FOLLOW_PAUSE).await;
    // If the hub has stopped, the next call to it says so.
    changes.changed().await.ok();
}

async fn watch(hub: Hub, id: JobId, sink: Sink<JobStatus>) -> Result<(), Status> {
    let mut changes = hub.changes();
    let mut sent = JobStatus::default();
    loop {
        let now = status(&hub, id).await?;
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

async fn logs(hub: Hub, id: JobId, follow: bool, sink: Sink<LogLine>) -> Result<(), Status> {
    let mut changes = hub.changes();
    let mut cursor = Cursor::default();
    loop {
        let page = hub.call(move |core| {
            let ended = core.scheduler.saved().jobs[&id].has_ended();
            Ok((core.store.log(id, cursor, LOG_PAGE_LINES)?, ended))
        });
        let (lines, ended) = page.await?;
        let caught_up = lines.len() < LOG_PAGE_LINES as usize;
        for (place, line) in lines {
            cursor = place;
            emit(&sink, line).await?;
        }
        match (caught_up, follow && !ended) {
            (true, true) => next_change(&mut changes).await,
            (true, false) => return Ok(()),
            (false, _) => {}
        }
    }
}
