//! Finding the coordinator, and following a job on it.

mod monitor;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use mmt_proto::{Bearer, Connection, JobRef, JobStatus, JobsClient, Trust};
use mmt_spec::Report;
use tonic::{Response, Status};

use crate::failure::{Failure, Result};
use crate::local::{Coordinator, StateFolder};
use crate::terminal::{note, own_name, shell_word};
use crate::view::Progress;
use monitor::{Monitor, connect_in_time};

const DEFAULT_ADDRESS: &str = "127.0.0.1:7070";
const DEFAULT_STATE: &str = ".mmt";
/// How long a command that follows a job waits for a coordinator to come back.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// A job waits for a moment between any two tasks, which needs no explanation.
const NOTABLE_WAIT: Duration = Duration::from_secs(1);
pub const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Target {
    /// The coordinator's address [default: 127.0.0.1:7070]
    #[arg(long, global = true, env = "MMT_COORDINATOR", value_name = "URL")]
    coordinator: Option<String>,
    /// Your token, or `user.token` from the coordinator's state folder; for `serve`, its callers' token
    #[arg(long, global = true, env = "MMT_TOKEN_FILE", value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    #[command(flatten)]
    pub trust: Trust,
    /// The folder that keeps `--local` jobs [default: .mmt]
    #[arg(long, global = true, value_name = "DIR")]
    pub state: Option<PathBuf>,
}

impl Target {
    pub fn state_folder(&self) -> StateFolder {
        StateFolder::new(self.state.clone().unwrap_or(DEFAULT_STATE.into()))
    }

    /// Whether the options mean the jobs that `--local` has run.
    pub fn is_local(&self) -> bool {
        let names_cluster = self.coordinator.is_some() || self.token_file.is_some();
        self.state.is_some() || (!names_cluster && self.state_folder().has_jobs())
    }

    /// Reaches the cluster that the options name, or else the jobs that `--local` has run.
    pub async fn connect(&self) -> Result<Client> {
        let state = self.state_folder();
        if !self.is_local() {
            return self.connect_to_cluster().await;
        }
        if !state.has_jobs() {
            return Err(Failure::Input(format!("no `--local` job has run in {state}")));
        }
        let reader = state.try_lock()?.map(|lock| Coordinator::start(&state, lock)).transpose()?;
        Ok(Client { jobs: connect_in_time(&format!("of {state}"), state.connect()).await?, reader })
    }

    pub async fn connect_to_cluster(&self) -> Result<Client> {
        let Some(token_file) = &self.token_file else {
            return Err(Failure::Refused(
                "no token for a coordinator; give --token-file or set MMT_TOKEN_FILE, \
                 or run a job on this machine with `submit --local`"
                    .into(),
            ));
        };
        let address = self.coordinator.as_deref().unwrap_or(DEFAULT_ADDRESS);
        let token = Bearer::from_file(token_file)?;
        let open =
            async { Ok(Connection::open_trusting(address, token, &self.trust).await?.jobs()) };
        Ok(connect_in_time(&format!("at {address}"), open).await?.into())
    }

    /// A command for the user to type, which reaches the same jobs as this one.
    pub fn suggest(&self, command: &str) -> String {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let typed = |value: Option<String>, variable| {
            value.filter(|value| std::env::var(variable).as_ref() != Ok(value))
        };
        let options = [
            ("--coordinator", typed(self.coordinator.clone(), "MMT_COORDINATOR")),
            ("--token-file", typed(path(&self.token_file), "MMT_TOKEN_FILE")),
            ("--ca-file", typed(path(&self.trust.ca_file), "MMT_CA_FILE")),
            ("--state", path(&self.state)),
        ];
        let given = options.into_iter().filter_map(|(option, value)| Some((option, value?)));
        let insecure = if self.trust.insecure { " --insecure" } else { "" };
        given.fold(format!("{} {command}{insecure}", own_name()), |line, (option, value)| {
            format!("{line} {option} {}", shell_word(&value))
        })
    }
}

pub struct Client {
    pub jobs: JobsClient,
    /// A coordinator without workers, started only to read a state folder.
    reader: Option<Coordinator>,
}

impl From<JobsClient> for Client {
    fn from(jobs: JobsClient) -> Self {
        Self { jobs, reader: None }
    }
}

impl Client {
    /// Whether no worker can come, so that no job will change.
    pub fn is_dormant(&self) -> bool {
        self.reader.is_some()
    }

    pub fn monitor(&self) -> Monitor {
        Monitor::new(self.jobs.clone())
    }

    pub async fn status(&mut self, job: &str) -> Result<JobStatus> {
        let monitor = self.monitor();
        Ok(monitor.during(self.jobs.status(JobRef { id: job.into() }), note).await?.into_inner())
    }

    /// Makes a call that may be repeated, and repeats it while the coordinator is away.
    pub async fn retry<T>(
        &self,
        mut call: impl AsyncFnMut(&mut JobsClient) -> std::result::Result<Response<T>, Status>,
    ) -> Result<std::result::Result<T, Status>> {
        let (mut jobs, mut lost_at) = (self.jobs.clone(), None);
        loop {
            let status = match self.monitor().during(call(&mut jobs), note).await {
                Ok(answer) => return Ok(Ok(answer.into_inner())),
                Err(status) => status,
            };
            let failure @ Failure::Unreachable(_) = Failure::from(status.clone()) else {
                return Ok(Err(status));
            };
            let lost_at = lost_at.get_or_insert_with(|| {
                note("Lost the coordinator; trying again");
                Instant::now()
            });
            if lost_at.elapsed() > PATIENCE {
                return Err(failure);
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Shows the job's progress until it ends, and gives its last status.
    pub async fn follow(&mut self, job: &str) -> Result<JobStatus> {
        self.follow_until(job, |_| false).await
    }

    /// Follows the job until it ends, or until `is_enough` holds for its status.
    pub async fn follow_until(
        &mut self,
        job: &str,
        mut is_enough: impl FnMut(&JobStatus) -> bool,
    ) -> Result<JobStatus> {
        let mut is_last = |status: &JobStatus| is_enough(status) || status.state().has_ended();
        let status = self.status(job).await?;
        if is_last(&status) {
            return Ok(status);
        }
        if self.is_dormant() {
            let remedy = "run its `submit --local` again to carry on";
            return Err(Failure::Operation(format!("job {job} was interrupted; {remedy}")));
        }
        let mut progress = Progress::new();
        let mut lost_at = None;
        loop {
            let (monitor, notes) = (self.monitor(), progress.notes());
            let watch = self.watch(job, &mut progress, &mut lost_at, &mut is_last);
            match monitor.during(watch, notes).await {
                Err(Failure::Unreachable(_)) if lost_at.is_none() => {
                    progress.note("Lost the coordinator; trying again");
                    lost_at = Some(Instant::now());
                }
                Err(Failure::Unreachable(_))
                    if lost_at.is_some_and(|at| at.elapsed() < PATIENCE) =>
                {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn watch(
        &mut self,
        job: &str,
        progress: &mut Progress,
        lost_at: &mut Option<Instant>,
        is_last: &mut impl FnMut(&JobStatus) -> bool,
    ) -> Result<JobStatus> {
        let mut updates = self.jobs.watch(JobRef { id: job.into() }).await?.into_inner();
        let (mut reason, mut since) = (String::new(), Instant::now());
        loop {
            if since.elapsed() >= NOTABLE_WAIT {
                progress.explain_wait(&reason);
            }
            let Ok(update) = tokio::time::timeout(NOTABLE_WAIT, updates.message()).await else {
                continue;
            };
            let status =
                update?.ok_or(Failure::Unreachable("the coordinator has stopped".into()))?;
            *lost_at = None;
            progress.show(&status);
            if is_last(&status) {
                return Ok(status);
            }
            if status.reason != reason {
                (reason, since) = (status.reason, Instant::now());
            }
        }
    }
}

pub fn report(status: &JobStatus) -> Result<Report> {
    serde_json::from_str(&status.report_json).map_err(Failure::cannot("read the job's report"))
}
