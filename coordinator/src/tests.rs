//! A real coordinator on loopback, called over gRPC.

mod access;
mod gc;
mod jobs;
mod migration;
mod store;
mod suspects;
mod uploads;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use clap::Parser;
use mmt_artifacts::Manifest;
use mmt_proto::state_files::{ADDRESS, USER_TOKEN, WORKER_TOKEN};
use mmt_proto::{
    Bearer, Connection, CoordinatorMessage, DeviceKind, DownloadRequest, Empty, Failed, Finished,
    Hello, JobRef, JobsClient, Launch, LogsRequest, RankReport, State, SubmitRequest,
    WorkerMessage, coordinator_message, rank_report, worker_message,
};
use mmt_spec::{Outcome, Sample, Scores, TaskKind};
use tempfile::TempDir;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use crate::json::json;
use crate::options::Options;
use crate::scheduler::tests::{hello, job};
use crate::server::{self, Server};

/// Stands for a customer's words, which ranks put in their samples and their messages.
const CHAT: &str = "My parcel is at Example Street 9";

fn options(state: &Path, listen: &str, more: &[&str]) -> Options {
    let first = ["mmt-coordinator", "--state", state.to_str().unwrap(), "--listen", listen];
    Options::parse_from(first.iter().chain(more))
}

fn open(state: &Path) -> anyhow::Result<Server> {
    open_with(state, &[])
}

fn open_with(state: &Path, more: &[&str]) -> anyhow::Result<Server> {
    // The scripted workers send no heartbeats.
    Server::open(&options(state, "127.0.0.1:0", &[&["--worker-timeout", "3600"], more].concat()))
}

/// Gives every file under `folder`.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn copy_of(folder: &Path) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    for file in files_in(folder) {
        let to = copy.path().join(file.strip_prefix(folder).unwrap());
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(file, to).unwrap();
    }
    copy
}

fn refusal(state: &Path) -> String {
    format!("{:#}", open(state).err().expect("it is refused"))
}

struct Coordinator {
    state: TempDir,
    serving: JoinHandle<anyhow::Result<()>>,
    /// Dropping it stops the coordinator.
    running: oneshot::Sender<()>,
}

/// A worker's two streams, and the artifacts that it was given.
type Attached = (UnboundedSender<WorkerMessage>, Streaming<CoordinatorMessage>, PathBuf);

impl Coordinator {
    fn start(state: TempDir) -> Self {
        Self::serve(open(state.path()).unwrap(), state)
    }

    fn with_artifacts(state: TempDir, artifacts: &TempDir) -> Self {
        let server = open_with(state.path(), &["--artifacts", artifacts.path().to_str().unwrap()]);
        Self::serve(server.unwrap(), state)
    }

    fn serve(server: Server, state: TempDir) -> Self {
        let (running, stopped) = oneshot::channel();
        Self { serving: tokio::spawn(server.serve(async { _ = stopped.await })), running, state }
    }

    fn new() -> Self {
        Self::start(tempfile::tempdir().unwrap())
    }

    async fn stop(self) -> TempDir {
        drop(self.running);
        self.serving.await.unwrap().unwrap();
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
        let request = SubmitRequest {
            job_json: json(job(&[])),
            idempotency_key: key.into(),
            ..SubmitRequest::default()
        };
        self.user().await.submit(request).await.unwrap().into_inner()
    }

    /// Runs a job that shares no stage with those of other seeds. A worker must be attached.
    async fn run(&self, seed: u32) -> JobRef {
        let job_json = json(job(&[("/seed", seed.into())]));
        let request = SubmitRequest { job_json, ..SubmitRequest::default() };
        let job = self.user().await.submit(request).await.unwrap().into_inner();
        self.wait(&job).await;
        job
    }

    async fn backup(&self) -> Vec<u8> {
        let chunks = self.user().await.backup(Empty {}).await.unwrap().into_inner();
        chunks.map(|chunk| chunk.unwrap().data).collect::<Vec<_>>().await.concat()
    }

    async fn attach(&self, token_file: &str, hello: Hello) -> Result<Attached, Status> {
        let (outbox, outgoing) = mpsc::unbounded_channel();
        outbox.send(WorkerMessage { body: Some(worker_message::Body::Hello(hello)) }).unwrap();
        let mut cluster = self.connect(token_file).await.cluster();
        let mut inbox = cluster.attach(UnboundedReceiverStream::new(outgoing)).await?.into_inner();
        let first = inbox.message().await?.and_then(|message| message.body);
        let Some(coordinator_message::Body::Welcome(welcome)) = first else { panic!("{first:?}") };
        Ok((outbox, inbox, welcome.artifacts.into()))
    }

    /// Attaches a worker that finishes every task at once, with made-up files.
    async fn start_worker(&self) {
        self.start_worker_that(|_| None).await;
    }

    /// As [`Coordinator::start_worker`], but a task fails if `fails` says how.
    async fn start_worker_that(
        &self,
        mut fails: impl FnMut(&Launch) -> Option<Failed> + Send + 'static,
    ) {
        let attached = self.attach(WORKER_TOKEN, hello("a", DeviceKind::Cpu, 1)).await;
        let (outbox, mut inbox, artifacts) = attached.unwrap();
        tokio::spawn(async move {
            while let Ok(Some(message)) = inbox.message().await {
                let Some(coordinator_message::Body::Launch(launch)) = message.body else {
                    continue;
                };
                let failed = fails(&launch).map(rank_report::Body::Failed);
                let last = failed.unwrap_or_else(|| compute(&artifacts, &launch));
                for body in [rank_report::Body::Log(format!("skipping {CHAT:?}")), last] {
                    let report = RankReport { attempt: launch.attempt, rank: 0, body: Some(body) };
                    let body = Some(worker_message::Body::Report(report));
                    outbox.send(WorkerMessage { body }).ok();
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

/// They are longer than one chunk of a download.
fn weights(stage: &str) -> String {
    stage.repeat(1 << 19)
}

fn compute(artifacts: &Path, launch: &Launch) -> rank_report::Body {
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
    let samples = vec![Sample { source: CHAT.into(), ..Sample::default() }];
    let scores = [("chat".into(), Scores { bleu: 42.0, samples, ..Scores::default() })].into();
    let outcome_json = json(Outcome { scores, ..Outcome::default() });
    rank_report::Body::Finished(Finished { digest, outcome_json })
}
