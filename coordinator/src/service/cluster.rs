//! A worker's stream.

use mmt_proto::cluster_server::Cluster;
use mmt_proto::worker_message::Body;
use mmt_proto::{
    CoordinatorMessage, Hello, PROTOCOL_VERSION, RankReport, Welcome, WorkerMessage,
    coordinator_message, rank_report,
};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Service, blocking, suspects};
use crate::artifacts::Artifacts;
use crate::event_loop::Outbox;
use crate::scheduler::Event;

const MAX_NAME_CHARS: usize = 128;
const MAX_DEVICES: usize = 1024;

#[tonic::async_trait]
impl Cluster for Service {
    type AttachStream = UnboundedReceiverStream<Result<CoordinatorMessage, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<WorkerMessage>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let mut messages = request.into_inner();
        let Some(Body::Hello(hello)) = messages.message().await?.and_then(|first| first.body)
        else {
            return Err(Status::invalid_argument("a worker's first message must be Hello"));
        };
        check(&hello)?;
        let (outbox, stream) = mpsc::unbounded_channel();
        // A task of its own sees the connection to its end, even if this call is dropped.
        let service = self.clone();
        tokio::spawn(async move {
            if let Err(status) = relay_messages(service, hello, messages, outbox.clone()).await {
                outbox.send(Err(status)).ok();
            }
        });
        Ok(Response::new(stream.into()))
    }
}

fn check(hello: &Hello) -> Result<(), Status> {
    if hello.protocol_version != PROTOCOL_VERSION {
        return Err(Status::failed_precondition(format!(
            "the worker speaks protocol {} and the coordinator {PROTOCOL_VERSION}; \
             install the same version of mmt on both",
            hello.protocol_version
        )));
    }
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !(1..=MAX_NAME_CHARS).contains(&hello.name.len()) || !hello.name.chars().all(plain) {
        return Err(Status::invalid_argument(format!(
            "a worker's --name is 1 to {MAX_NAME_CHARS} letters, digits, '-', '_' or '.'"
        )));
    }
    if !(1..=MAX_DEVICES).contains(&hello.devices.len()) {
        return Err(Status::invalid_argument(format!("a worker has 1 to {MAX_DEVICES} devices")));
    }
    Ok(())
}

async fn relay_messages(
    service: Service,
    hello: Hello,
    mut messages: Streaming<WorkerMessage>,
    outbox: Outbox,
) -> Result<(), Status> {
    let name = hello.name.clone();
    admit(&service, hello, outbox.clone()).await?;
    tracing::info!("worker {name} attached");

    // Reading a large artifact must not hold up the reports of the worker's other ranks.
    let mut examinations = JoinSet::new();
    let mut last_reason = String::new();
    while let Ok(Ok(Some(message))) = timeout(service.worker_timeout, messages.message()).await {
        let worker = name.clone();
        let event = match message.body {
            Some(Body::Report(report)) if has_suspects(&report) => {
                while examinations.try_join_next().is_some() {}
                examinations.spawn(post_examined(service.clone(), worker, outbox.clone(), report));
                continue;
            }
            Some(Body::Report(report)) => Event::Report { worker, report },
            Some(Body::Usage(usage)) => Event::Usage { worker, devices: usage.devices },
            Some(Body::Leaving(_)) => Event::Leaving { worker },
            // A worker repeats this, and each event costs a pass over the queue.
            Some(Body::Unavailable(reason)) if reason == last_reason => continue,
            Some(Body::Unavailable(reason)) => {
                last_reason.clone_from(&reason);
                Event::Unavailable { worker, reason }
            }
            Some(Body::Answer(answer)) => {
                service.questions.receive(worker, answer);
                continue;
            }
            Some(Body::Heartbeat(_)) => continue,
            Some(Body::Hello(_)) | None => break,
        };
        service.event_loop.post(&name, &outbox, event).await?;
    }
    tracing::info!("worker {name} left, or fell silent");
    service.event_loop.detach(name, outbox).await
}

async fn admit(service: &Service, hello: Hello, outbox: Outbox) -> Result<(), Status> {
    let Artifacts { store, marker } = &service.artifacts;
    let welcome = Welcome { artifacts: store.root().display().to_string(), marker: marker.clone() };
    let admitting = service.event_loop.call(move |inner| {
        if inner.state.scheduler().is_attached(&hello.name) {
            return Ok(Err(Status::already_exists(format!(
                "a worker named {} is attached already; choose another --name",
                hello.name
            ))));
        }
        let body = Some(coordinator_message::Body::Welcome(welcome));
        outbox.send(Ok(CoordinatorMessage { body })).ok();
        inner.outboxes.insert(hello.name.clone(), outbox);
        inner.apply(Event::Attach(hello)).map(Ok)
    });
    // The loop is paused or ending, and the worker should try again.
    admitting.await.map_err(|refusal| Status::unavailable(refusal.message()))?
}

fn has_suspects(report: &RankReport) -> bool {
    matches!(&report.body, Some(rank_report::Body::Failed(it)) if !it.suspect_inputs.is_empty())
}

async fn post_examined(
    Service { event_loop, artifacts, .. }: Service,
    worker: String,
    outbox: Outbox,
    mut report: RankReport,
) -> Result<(), Status> {
    let examining = blocking(move || {
        if let Some(rank_report::Body::Failed(failed)) = &mut report.body {
            suspects::examine(&artifacts.store, failed);
        }
        report
    });
    let event = Event::Report { worker: worker.clone(), report: examining.await? };
    event_loop.post(&worker, &outbox, event).await
}
