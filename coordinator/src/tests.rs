//! A real coordinator on loopback, called over gRPC.

mod access;
mod jobs;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Parser;
use mmt_artifacts::Manifest;
use mmt_proto::state_files::{ADDRESS, USER_TOKEN, WORKER_TOKEN};
use mmt_proto::{
    Bearer, Connection, CoordinatorMessage, DeviceKind, DownloadRequest, Empty, Finished, Hello,
    JobRef, JobsClient, Launch, LogsRequest, RankReport, State, SubmitRequest, WorkerMessage,
    coordinator_message, rank_report, worker_message,
};
use mmt_spec::TaskKind;
use tempfile::TempDir;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use crate::scheduler::tests::{hello, job};
use crate::server::{self, Server};
use crate::{Options, json};

fn options(state: &Path, listen: &str, more: &[&str]) -> Options {
    let first = ["mmt-coordinator", "--state", state.to_str().unwrap(), "--listen", listen];
    Options::parse_from(first.iter().chain(more))
}

fn open(state: &Path) -> anyhow::Result<Server> {
    // The scripted workers send no heartbeats.
    Server::open(&options(state, "127.0.0.1:0", &["--worker-timeout", "3600"]))
}

fn refusal(state: &Path) -> String {
    format!("{:#}", open(state).err().expect("it is refused"))
}

struct Coordinator {
    state: TempDir,
    serving: JoinHandle<anyhow::Result<()>>,
}

type Attached = (UnboundedSender<WorkerMessage>, Streaming<CoordinatorMessage>);

impl Coordinator {
    fn start(state: TempDir) -> Self {
        Self { serving: tokio::spawn(open(state.path()).unwrap().serve()), state }
    }

    fn new() -> Self {
        Self::start(tempfile::tempdir().unwrap())
    }

    async fn stop(self) -> TempDir {
        self.serving.abort();
        assert!(self.serving.await.unwrap_err().is_cancelled());
        self.state
    }

    fn file(&self, name: &str) -> PathBuf {
        self.state.path().join(name)
    }

    async fn connect(&self, token_file: &str) -> Connection {
        let address = fs::read_to_string(self.file(ADDRESS)).unwrap();
        let token = Bearer::from_file(&self.file(token_file)).unwrap();
        Connection::open(address.trim(), token).await.unwrap()
    }

    async fn user(&self) -> JobsClient {
        self.connect(USER_TOKEN).await.jobs()
    }

    async fn submit(&self, key: &str) -> JobRef {
        let request =
            SubmitRequest { job_json: json(job(&[])), idempotency_key: key.into(), priority: 0 };
        self.user().await.submit(request).await.unwrap().into_inner()
    }

    async fn attach(&self, token_file: &str, hello: Hello) -> Result<Attached, Status> {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        outbox.send(WorkerMessage { body: Some(worker_message::Body::Hello(hello)) }).unwrap();
        let mut cluster = self.connect(token_file).await.cluster();
        let mut inbox = cluster.attach(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        inbox.message().await?.expect("a welcome");
        Ok((outbox, inbox))
    }

    /// Attaches a worker that finishes every task at once, with made-up files.
    async fn start_worker(&self) {
        let attached = self.attach(WORKER_TOKEN, hello("a", DeviceKind::Cpu, 1)).await;
        let ((outbox, mut inbox), artifacts) = (attached.unwrap(), self.file("artifacts"));
        tokio::spawn(async move {
            while let Ok(Some(message)) = inbox.message().await {
                if let Some(coordinator_message::Body::Launch(launch)) = message.body {
                    let body = worker_message::Body::Report(compute(&artifacts, &launch));
                    outbox.send(WorkerMessage { body: Some(body) }).unwrap();
                }
            }
        });
    }

    async fn wait(&self, job: &JobRef) -> State {
        let statuses = self.user().await.watch(job.clone()).await.unwrap().into_inner();
        statuses.fold(State::Queued, |_, status| status.unwrap().state()).await
    }

    async fn log(&self, job: &JobRef, follow: bool) -> Vec<String> {
        let request = LogsRequest { job: job.id.clone(), follow, after: 0 };
        let lines = self.user().await.logs(request).await.unwrap().into_inner();
        lines.map(|line| line.unwrap().text).collect().await
    }

    async fn download(
        &self,
        job: &JobRef,
        stage: &str,
    ) -> Result<BTreeMap<String, String>, Status> {
        let request = DownloadRequest { job: job.id.clone(), stage: stage.into(), no_model: false };
        let mut chunks = self.user().await.download(request).await?.into_inner();
        let mut files = BTreeMap::<String, String>::new();
        while let Some(chunk) = chunks.message().await? {
            files.entry(chunk.path).or_default().push_str(str::from_utf8(&chunk.data).unwrap());
        }
        Ok(files)
    }
}

/// Several chunks long.
fn weights(stage: &str) -> String {
    stage.repeat(1 << 20)
}

fn compute(artifacts: &Path, launch: &Launch) -> RankReport {
    let files = match serde_json::from_str(&launch.work.as_ref().unwrap().kind_json).unwrap() {
        TaskKind::Train(train) => vec![
            ("model/model.safetensors", weights(&train.stage)),
            ("metrics.jsonl", format!("{}\n", train.stage)),
            ("optimizer.safetensors", "moments".into()),
        ],
        TaskKind::Evaluate(_) => vec![("translations/chat.txt", String::new())],
        _ => vec![("data", "tokens".into())],
    };
    let folder = artifacts.join(&launch.output);
    for (name, text) in files {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    let digest = Manifest::seal(&folder).unwrap().digest(|_| true);
    let body = rank_report::Body::Finished(Finished { digest, outcome_json: "{}".into() });
    RankReport { attempt: launch.attempt, rank: 0, body: Some(body) }
}
