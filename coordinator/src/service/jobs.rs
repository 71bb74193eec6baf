//! What users ask.

use mmt_proto::TokenRole::{self, Administer, Read, Submit};
use mmt_proto::jobs_server::Jobs;
use mmt_proto::{
    DeleteReply, DeleteRequest, DownloadRequest, DrainRequest, Empty, FileChunk, FindReply,
    FindRequest, GcReply, GcRequest, JobList, JobRef, JobSettings, JobStatus, LabelRequest,
    LogLine, LogsRequest, LookReply, LookRequest, NewToken, ProbeReply, ProbeRequest,
    ResumeRequest, SubmitRequest, TokenHolder, TokenHolders, UploadReply, UploadRequest,
    WorkerList,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{
    Service, Sink, backup, blocking, delete, download, find, follow, gc, internal, labels, probe,
    quote, restore, submit, tokens, uploads,
};
use crate::cluster_state::ClusterState;
use crate::people::Person;
use crate::scheduler::{Event, JobId};
use crate::store::AUDIT_LOG;
use crate::token::REFUSAL;

type Reply<T> = Result<Response<T>, Status>;
type Stream<T> = ReceiverStream<Result<T, Status>>;

#[tonic::async_trait]
impl Jobs for Service {
    type WatchStream = Stream<JobStatus>;
    type LogsStream = Stream<LogLine>;
    type AuditStream = Stream<LogLine>;
    type DownloadStream = Stream<FileChunk>;
    type BackupStream = Stream<FileChunk>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<JobRef> {
        let (person, request) = allow(Submit, request)?;
        Ok(Response::new(JobRef { id: submit::run(self, person, request).await?.to_string() }))
    }

    async fn status(&self, request: Request<JobRef>) -> Reply<JobStatus> {
        self.status_of(self.find(&request.get_ref().id).await?).await
    }

    async fn settings(&self, request: Request<JobRef>) -> Reply<JobSettings> {
        let id = self.find(&request.get_ref().id).await?;
        let (job, record) = self.event_loop.read(move |state| state.store.job(id)).await?;
        let plan = blocking(move || record.plan(job)).await?.map_err(internal)?;
        Ok(Response::new(JobSettings { job_yaml: plan.result().to_yaml() }))
    }

    async fn label(&self, request: Request<LabelRequest>) -> Reply<JobStatus> {
        let (person, request) = allow(Submit, request)?;
        self.status_of(labels::run(self, person, request).await?).await
    }

    async fn list(&self, _: Request<Empty>) -> Reply<JobList> {
        Ok(Response::new(JobList { jobs: self.event_loop.read(ClusterState::summaries).await? }))
    }

    async fn watch(&self, request: Request<JobRef>) -> Reply<Self::WatchStream> {
        let (person, job) = allow(Read, request)?;
        let id = self.find(&job.id).await?;
        Ok(self.stream(person, |sink| follow::watch(self.event_loop.clone(), id, sink)))
    }

    async fn logs(&self, request: Request<LogsRequest>) -> Reply<Self::LogsStream> {
        let (person, LogsRequest { job, follow, after }) = allow(Read, request)?;
        let id = self.find(&job).await?;
        Ok(self
            .stream(person, |sink| follow::logs(self.event_loop.clone(), id, after, follow, sink)))
    }

    async fn cancel(&self, request: Request<JobRef>) -> Reply<JobStatus> {
        let (person, job) = allow(Submit, request)?;
        let id = self.find_own(&person, &job.id).await?;
        // On a full disk, a job has to be cancelled before `gc` can discard it.
        let cancelling = self.event_loop.call_even_if_paused(move |inner| {
            inner.resume_on_reserve()?;
            if inner.state.is_live(id) {
                inner.audit(&person, format!("cancelled {id}"))?;
            }
            inner.apply(Event::Cancel(id))
        });
        cancelling.await?;
        self.status_of(id).await
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<JobStatus> {
        let (person, ResumeRequest { job, priority }) = allow(Submit, request)?;
        let id = self.find_own(&person, &job).await?;
        loop {
            let (job, person) = (Box::new(restore(&self.event_loop, id).await?), person.clone());
            let resuming = self.event_loop.call(move |inner| {
                if inner.state.is_live(id) || job.record.has_succeeded() {
                    return Ok(true);
                }
                // Another call may have resumed or removed it since it was read.
                let is_fresh =
                    inner.state.store.has(id)? && inner.state.store.record(id)? == job.record;
                if is_fresh {
                    let at = priority.map(|priority| format!(" at priority {priority}"));
                    inner.audit(&person, format!("resumed {id}{}", at.unwrap_or_default()))?;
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
        let (person, DownloadRequest { job, stage, no_model }) = allow(Read, request)?;
        let parts = download::prepare(self, self.find(&job).await?, stage, no_model).await?;
        Ok(self.stream(person, |sink| download::send(parts, sink)))
    }

    async fn workers(&self, _: Request<Empty>) -> Reply<WorkerList> {
        let workers = self.event_loop.read(|state| Ok(state.scheduler().workers())).await?;
        Ok(Response::new(WorkerList { workers }))
    }

    async fn drain(&self, request: Request<DrainRequest>) -> Reply<Empty> {
        let (person, DrainRequest { worker, undo }) = allow(Administer, request)?;
        let unknown = format!("there is no worker {}; `mmtctl workers` lists them", quote(&worker));
        let draining = self.event_loop.call(move |inner| {
            let scheduler = inner.state.scheduler();
            if !scheduler.is_attached(&worker) && !scheduler.saved().drained.contains(&worker) {
                return Ok(Err(Status::not_found(unknown)));
            }
            inner.audit(&person, format!("{}drained {worker}", if undo { "un" } else { "" }))?;
            let event = if undo { Event::Reinstate { worker } } else { Event::Drain { worker } };
            inner.apply(event).map(|()| Ok(Response::new(Empty {})))
        });
        draining.await?
    }

    async fn probe(&self, request: Request<ProbeRequest>) -> Reply<ProbeReply> {
        probe::run(self, allow(Administer, request)?.1).await.map(Response::new)
    }

    async fn gc(&self, request: Request<GcRequest>) -> Reply<GcReply> {
        let (person, request) = allow(Administer, request)?;
        gc::run(self, person, request).await.map(Response::new)
    }

    async fn backup(&self, request: Request<Empty>) -> Reply<Self::BackupStream> {
        let (person, _) = allow(Administer, request)?;
        Ok(self.stream(person, |sink| backup::send(self.clone(), sink)))
    }

    async fn look(&self, request: Request<LookRequest>) -> Reply<LookReply> {
        uploads::look(self, allow(Submit, request)?.1).await.map(Response::new)
    }

    async fn upload(&self, request: Request<UploadRequest>) -> Reply<UploadReply> {
        let ((person, part), service) = (allow(Submit, request)?, self.clone());
        to_its_end(uploads::receive(service, person, part)).await
    }

    async fn find(&self, request: Request<FindRequest>) -> Reply<FindReply> {
        find::run(self, allow(Submit, request)?.1).await.map(Response::new)
    }

    async fn delete(&self, request: Request<DeleteRequest>) -> Reply<DeleteReply> {
        let ((person, request), service) = (allow(Submit, request)?, self.clone());
        to_its_end(async move { delete::run(&service, person, request).await }).await
    }

    async fn add_token(&self, request: Request<TokenHolder>) -> Reply<NewToken> {
        let (person, holder) = allow(Administer, request)?;
        tokens::add(self, person, holder).await.map(Response::new)
    }

    async fn revoke_token(&self, request: Request<TokenHolder>) -> Reply<Empty> {
        let (person, holder) = allow(Administer, request)?;
        tokens::revoke(self, person, holder.name).await.map(|()| Response::new(Empty {}))
    }

    async fn tokens(&self, request: Request<Empty>) -> Reply<TokenHolders> {
        allow(Administer, request)?;
        let holder = |it: Person| TokenHolder { role: it.role().into(), name: it.name };
        Ok(Response::new(TokenHolders {
            holders: self.people.list().into_iter().map(holder).collect(),
        }))
    }

    async fn audit(&self, request: Request<Empty>) -> Reply<Self::AuditStream> {
        let (person, _) = allow(Administer, request)?;
        Ok(self.stream(person, |sink| {
            follow::logs(self.event_loop.clone(), AUDIT_LOG, 0, false, sink)
        }))
    }
}

/// Gives the caller and the message, if the caller has this role. Every caller may read.
fn allow<T>(role: TokenRole, request: Request<T>) -> Result<(Person, T), Status> {
    let person = request.extensions().get::<Person>().cloned();
    let person = person.expect("the interceptor lets no other call through");
    person.require(role).map(|()| (person, request.into_inner()))
}

/// Runs work that must not be cut short when its client goes away.
async fn to_its_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Status>> + Send + 'static,
) -> Reply<T> {
    tokio::spawn(work).await.map_err(internal)?.map(Response::new)
}

impl Service {
    async fn status_of(&self, id: JobId) -> Reply<JobStatus> {
        self.event_loop.read(move |state| state.status(id)).await.map(Response::new)
    }

    /// Runs `produce` until it ends, the client goes away, or their token is revoked.
    fn stream<T, F>(
        &self,
        person: Person,
        produce: impl FnOnce(Sink<T>) -> F,
    ) -> Response<Stream<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        let (sink, items) = mpsc::channel(4);
        let (producing, people) = (produce(sink.clone()), self.people.clone());
        tokio::spawn(async move {
            let result = tokio::select! {
                result = producing => result,
                () = sink.closed() => Ok(()),
                () = people.revocation(&person) => Err(Status::unauthenticated(REFUSAL)),
            };
            if let Err(status) = result {
                sink.send(Err(status)).await.ok();
            }
        });
        Response::new(items.into())
    }
}
