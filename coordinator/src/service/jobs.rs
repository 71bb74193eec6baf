//! What users ask.

use mmt_proto::jobs_server::Jobs;
use mmt_proto::{
    DownloadRequest, DrainRequest, Empty, FileChunk, GcReply, GcRequest, JobList, JobRef,
    JobStatus, LogLine, LogsRequest, ProbeReply, ProbeRequest, ResumeRequest, SubmitRequest,
    WorkerList,
};
use mmt_spec::Plan;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{Service, Sink, backup, blocking, download, follow, gc, probe, quote, restore};
use crate::cluster_state::ClusterState;
use crate::scheduler::{Event, Job, JobId};

const MAX_KEY_BYTES: usize = 256;

type Reply<T> = Result<Response<T>, Status>;
type Stream<T> = ReceiverStream<Result<T, Status>>;

#[tonic::async_trait]
impl Jobs for Service {
    type WatchStream = Stream<JobStatus>;
    type LogsStream = Stream<LogLine>;
    type DownloadStream = Stream<FileChunk>;
    type BackupStream = Stream<FileChunk>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<JobRef> {
        let SubmitRequest { job_json, idempotency_key, priority } = request.into_inner();
        let plan = blocking(move || plan(&job_json)).await??;
        let key = match idempotency_key.len() {
            0 => hex::encode(rand::random::<[u8; 16]>()),
            1..=MAX_KEY_BYTES => idempotency_key,
            _ => {
                let message = format!("an idempotency key has at most {MAX_KEY_BYTES} bytes");
                return Err(Status::invalid_argument(message));
            }
        };
        let id = self.event_loop.call(move |inner| {
            if let Some(earlier) = inner.state.store.submission(&key)? {
                return Ok(earlier);
            }
            inner.apply(Event::Submit(Box::new(Job::new(plan, priority, key))))?;
            Ok(inner.state.scheduler().saved().last_job)
        });
        Ok(Response::new(JobRef { id: id.await?.to_string() }))
    }

    async fn status(&self, request: Request<JobRef>) -> Reply<JobStatus> {
        self.status_of(self.find(&request.get_ref().id).await?).await
    }

    async fn list(&self, _: Request<Empty>) -> Reply<JobList> {
        Ok(Response::new(JobList { jobs: self.event_loop.read(ClusterState::summaries).await? }))
    }

    async fn watch(&self, request: Request<JobRef>) -> Reply<Self::WatchStream> {
        let id = self.find(&request.get_ref().id).await?;
        Ok(stream(|sink| follow::watch(self.event_loop.clone(), id, sink)))
    }

    async fn logs(&self, request: Request<LogsRequest>) -> Reply<Self::LogsStream> {
        let LogsRequest { job, follow, after } = request.into_inner();
        let id = self.find(&job).await?;
        Ok(stream(|sink| follow::logs(self.event_loop.clone(), id, after, follow, sink)))
    }

    async fn cancel(&self, request: Request<JobRef>) -> Reply<JobStatus> {
        let id = self.find(&request.get_ref().id).await?;
        // On a full disk, a job has to be cancelled before `gc` can discard it.
        let cancelling = self.event_loop.call_even_if_paused(move |inner| {
            inner.resume_on_reserve()?;
            inner.apply(Event::Cancel(id))
        });
        cancelling.await?;
        self.status_of(id).await
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<JobStatus> {
        let ResumeRequest { job, priority } = request.into_inner();
        let id = self.find(&job).await?;
        loop {
            let job = Box::new(restore(&self.event_loop, id).await?);
            let resuming = self.event_loop.call(move |inner| {
                if inner.state.is_live(id) || job.record.has_succeeded() {
                    return Ok(true);
                }
                // Another call may have resumed or discarded it since it was read.
                let is_fresh = inner.state.store.record(id)? == job.record;
                if is_fresh {
                    inner.apply(Event::Resume { id, job, priority })?;
                }
                Ok(is_fresh)
            });
            if resuming.await? {
                return self.status_of(id).await;
            }
        }
    }

    async fn download(&self, request: Request<DownloadRequest>) -> Reply<Self::DownloadStream> {
        let DownloadRequest { job, stage, no_model } = request.into_inner();
        let parts = download::prepare(self, self.find(&job).await?, stage, no_model).await?;
        Ok(stream(|sink| download::send(parts, sink)))
    }

    async fn workers(&self, _: Request<Empty>) -> Reply<WorkerList> {
        let workers = self.event_loop.read(|state| Ok(state.scheduler().workers())).await?;
        Ok(Response::new(WorkerList { workers }))
    }

    async fn drain(&self, request: Request<DrainRequest>) -> Reply<Empty> {
        let DrainRequest { worker, undo } = request.into_inner();
        let unknown = format!("there is no worker {}; `mmtctl workers` lists them", quote(&worker));
        let draining = self.event_loop.call(move |inner| {
            let scheduler = inner.state.scheduler();
            if !scheduler.is_attached(&worker) && !scheduler.saved().drained.contains(&worker) {
                return Ok(Err(Status::not_found(unknown)));
            }
            let event = if undo { Event::Reinstate { worker } } else { Event::Drain { worker } };
            inner.apply(event).map(|()| Ok(Response::new(Empty {})))
        });
        draining.await?
    }

    async fn probe(&self, request: Request<ProbeRequest>) -> Reply<ProbeReply> {
        probe::run(self, request.into_inner()).await.map(Response::new)
    }

    async fn gc(&self, request: Request<GcRequest>) -> Reply<GcReply> {
        gc::run(self, request.into_inner()).await.map(Response::new)
    }

    async fn backup(&self, _: Request<Empty>) -> Reply<Self::BackupStream> {
        Ok(stream(|sink| backup::send(self.clone(), sink)))
    }
}

impl Service {
    async fn status_of(&self, id: JobId) -> Reply<JobStatus> {
        self.event_loop.read(move |state| state.status(id)).await.map(Response::new)
    }
}

fn plan(job_json: &str) -> Result<Plan, Status> {
    let job = serde_json::from_str(job_json).map_err(|error| {
        Status::invalid_argument(format!(
            "the coordinator cannot read the job ({error}); is it of the same version?"
        ))
    })?;
    Plan::new(job).map_err(|problem| Status::invalid_argument(problem.to_string()))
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
