//! A worker's stream.

use mmt_proto::cluster_server::Cluster;
use mmt_proto::worker_message::Body;
use mmt_proto::{
    CoordinatorMessage, Hello, PROTOCOL_VERSION, Welcome, WorkerMessage, coordinator_message,
};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::Service;
use crate::hub::Outbox;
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
            if let Err(status) = converse(service, hello, messages, outbox.clone()).await {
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

async fn converse(
    Service { hub, artifacts, worker_timeout }: Service,
    hello: Hello,
    mut messages: Streaming<WorkerMessage>,
    outbox: Outbox,
) -> Result<(), Status> {
    let name = hello.name.clone();
    let welcome =
        Welcome { artifacts: artifacts.root().display().to_string(), marker: String::new() };
    let admitted = hub.call(move |core| {
        if core.ledger.scheduler().is_attached(&hello.name) {
            return Ok(false);
        }
        let body = Some(coordinator_message::Body::Welcome(welcome));
        outbox.send(Ok(CoordinatorMessage { body })).ok();
        core.outboxes.insert(hello.name.clone(), outbox);
        core.apply(Event::Attach(hello)).map(|()| true)
    });
    if !admitted.await? {
        let message = format!("a worker named {name} is attached already; choose another --name");
        return Err(Status::already_exists(message));
    }
    tracing::info!("worker {name} attached");

    while let Ok(Ok(Some(message))) = timeout(worker_timeout, messages.message()).await {
        let worker = name.clone();
        match message.body {
            Some(Body::Report(report)) => hub.post(Event::Report { worker, report }).await?,
            Some(Body::Usage(usage)) => {
                hub.post(Event::Usage { worker, devices: usage.devices }).await?;
            }
            Some(Body::Leaving(_)) => hub.post(Event::Leaving { worker }).await?,
            Some(Body::Heartbeat(_) | Body::Unavailable(_)) => {}
            Some(Body::Hello(_)) | None => break,
        }
    }
    tracing::info!("worker {name} left, or fell silent");
    hub.call(move |core| {
        core.outboxes.remove(&name);
        core.apply(Event::Detach { worker: name })
    })
    .await
}
