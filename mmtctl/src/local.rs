//! A cluster on this machine: the same coordinator and workers, as children of `mmtctl`.

mod daemon;
mod devices;
mod interrupts;
mod state;

use std::fs::File;
use std::time::Duration;

use mmt_proto::{Empty, JobRef, JobsClient, WorkerStatus, state_files};
use mmt_spec::{DeviceKind, Plan};
use nix::sys::signal::{SigSet, Signal};
use tokio::time::sleep;

use crate::failure::{Failure, Result};
use daemon::Daemon;
pub use daemon::sibling;
use devices::Shares;
pub use interrupts::Interrupts;
pub use state::StateFolder;

const POLL_PAUSE: Duration = Duration::from_millis(10);
const HEALTH_PAUSE: Duration = Duration::from_millis(250);
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// The coordinator of a state folder.
pub struct Coordinator {
    daemon: Daemon,
    /// It is declared last, so that it is released only once the daemon is gone.
    _lock: File,
}

impl Coordinator {
    pub fn start(state: &StateFolder, lock: File) -> Result<Self> {
        state.forget_address();
        let mut command = sibling("mmt-coordinator")?;
        command.args(["--listen", "127.0.0.1:0", "--state"]).arg(state.path());
        // systemd and Slurm send SIGTERM to every process, and the coordinator has yet to commit
        // the workers' last checkpoint. It inherits the blocking, and ends with its input.
        let terminate = SigSet::from(Signal::SIGTERM);
        terminate.thread_block().expect("SIGTERM can be blocked");
        let started = Daemon::start(command, "coordinator", state);
        terminate.thread_unblock().expect("and unblocked");
        let mut daemon = started?;
        daemon.first_line()?;
        Ok(Self { daemon, _lock: lock })
    }
}

/// Dropping it stops the workers, and then the coordinator.
pub struct Cluster {
    workers: Vec<Daemon>,
    coordinator: Coordinator,
    jobs: JobsClient,
    state: StateFolder,
}

impl Cluster {
    /// Starts a coordinator, without workers so far.
    pub async fn start(state: StateFolder) -> Result<Self> {
        let lock = state.try_lock()?.ok_or_else(|| {
            Failure::Operation(format!("another mmtctl is using {state}; wait, or give --state"))
        })?;
        let coordinator = Coordinator::start(&state, lock)?;
        let mut jobs = state.connect().await?;
        // An interrupted job would compete with the new one, which takes over whatever finished
        // tasks and checkpoints still apply.
        if let Some(id) = state.last_job() {
            match jobs.cancel(JobRef { id }).await {
                Err(status) if status.code() != tonic::Code::NotFound => return Err(status.into()),
                _ => {}
            }
        }
        Ok(Self { workers: Vec::new(), coordinator, jobs, state })
    }

    pub fn jobs(&self) -> JobsClient {
        self.jobs.clone()
    }

    /// Splits the machine among `count` workers, and says how. They are all attached on return,
    /// since a stage takes only the devices that are free when it starts.
    pub async fn add_workers(&mut self, count: usize, plan: &Plan) -> Result<Shares> {
        let gpus = match plan.job().required_device() {
            Some(DeviceKind::Cpu) => Vec::new(),
            _ => self.find_gpus().await?,
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let shares = Shares::new(count, gpus, cores);
        shares.can_run(plan)?;
        for (number, options) in (1..).zip(shares.worker_options()) {
            self.add_worker(&format!("local-{number}"), &options)?;
        }
        self.attached().await?;
        Ok(shares)
    }

    /// Only a worker knows whether it was built for CUDA, so one is started to see what it offers.
    async fn find_gpus(&mut self) -> Result<Vec<String>> {
        self.add_worker("probe", &["--devices".into(), "auto".into()])?;
        let offered = self.attached().await?.into_iter().flat_map(|worker| worker.devices);
        let gpus = offered.filter_map(|device| Some(device.name.strip_prefix("cuda:")?.to_owned()));
        self.workers.clear();
        self.attached().await?;
        Ok(gpus.collect())
    }

    fn add_worker(&mut self, name: &str, options: &[String]) -> Result {
        let mut command = sibling("mmt-worker")?;
        command.args(["--name", name, "--coordinator", &self.state.address()?]).args(options);
        // The jobs are this user's own, and only this user can read the token that submits them.
        command.arg("--unconfined");
        command.arg("--token-file").arg(self.state.path().join(state_files::WORKER_TOKEN));
        self.workers.push(Daemon::start(command, name, &self.state)?);
        Ok(())
    }

    /// Waits until the coordinator lists as many workers as are running.
    async fn attached(&mut self) -> Result<Vec<WorkerStatus>> {
        let wait = async {
            loop {
                let listed = self.jobs.workers(Empty {}).await?.into_inner().workers;
                if listed.len() == self.workers.len() {
                    return Ok(listed);
                }
                self.workers.iter_mut().try_for_each(Daemon::check)?;
                sleep(POLL_PAUSE).await;
            }
        };
        let outcome = tokio::time::timeout(START_TIMEOUT, wait).await;
        outcome.map_err(Failure::cannot("attach the workers"))?
    }

    /// Has the workers checkpoint what they are training, and waits for them to leave.
    pub async fn wind_down(&mut self) {
        self.workers.iter_mut().for_each(Daemon::terminate);
        while self.workers.iter_mut().any(Daemon::is_running)
            && self.coordinator.daemon.is_running()
        {
            sleep(POLL_PAUSE).await;
        }
    }

    /// Ends a worker as a crash would.
    pub fn kill_worker(&mut self, name: &str) {
        self.workers.iter_mut().filter(|worker| worker.name == name).for_each(Daemon::kill);
    }

    /// Fails if no job can finish: the coordinator is gone, or all of the workers are.
    pub fn check(&mut self) -> Result {
        let workers = self.workers.iter_mut().map(Daemon::check).reduce(Result::or);
        self.coordinator.daemon.check().and(workers.unwrap_or(Ok(())))
    }

    /// Returns once [`Cluster::check`] fails.
    pub async fn collapse(&mut self) -> Failure {
        loop {
            if let Err(failure) = self.check() {
                return failure;
            }
            sleep(HEALTH_PAUSE).await;
        }
    }
}
