//! A coordinator and workers, started as an administrator would.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::{Process, Workdir, until};

/// A [`Workdir`] whose `mmtctl` talks to it. The daemons log to `coordinator.log` and `nodeN.log`.
pub struct Cluster {
    pub workers: Vec<Process>,
    pub coordinator: Process,
    coordinator_options: String,
    worker_options: String,
    workdir: Workdir,
}

impl Cluster {
    /// `workers` holds each worker's number of ranks.
    pub fn start(workers: &[usize], threads: usize) -> Self {
        let mut cluster = Self::start_with(Workdir::new(), "", "");
        workers.iter().for_each(|&ranks| cluster.add_worker(ranks, threads));
        cluster
    }

    /// Starts a coordinator, without workers so far.
    pub fn start_with(
        mut workdir: Workdir,
        coordinator_options: &str,
        worker_options: &str,
    ) -> Self {
        let address = workdir.host.as_ref().map_or("127.0.0.1".into(), |host| host.address(0));
        let (coordinator, url) =
            start_coordinator(&workdir, &format!("{address}:0"), coordinator_options);
        workdir
            .environment
            .extend([("MMT_COORDINATOR", url), ("MMT_TOKEN_FILE", "state/user.token".into())]);
        Self {
            workers: Vec::new(),
            coordinator,
            coordinator_options: coordinator_options.into(),
            worker_options: worker_options.into(),
            workdir,
        }
    }

    pub fn add_worker(&mut self, ranks: usize, threads: usize) {
        self.add_worker_by(self.on_host(self.worker_command(ranks, threads)));
    }

    /// What starts the next worker, `nodeN`. Its ranks suffer the fault in `nodeN.fault`.
    pub fn worker_command(&self, ranks: usize, threads: usize) -> Command {
        let (url, number) = (self.read("state/address"), self.workers.len());
        let arguments = format!(
            "--coordinator {url} --token-file state/worker.token --name node{number} \
             --devices cpu:{ranks} --threads {threads} --exit-with-stdin {}",
            self.worker_options
        );
        let mut command = self.command(env!("CARGO_BIN_EXE_mmt-worker"), &arguments);
        command.env("MMT_FAULT_FILE", format!("node{number}.fault"));
        command
    }

    /// `command` runs [`Cluster::worker_command`], in some other way or place.
    pub fn add_worker_by(&mut self, command: Command) {
        let name = format!("node{}", self.workers.len());
        let mut worker = daemon(command, &self.path(&format!("{name}.log")));
        until("the worker", || {
            let has_ended = worker.0.try_wait().unwrap().is_some();
            assert!(!has_ended, "{}", self.read(&format!("{name}.log")));
            self.ok("workers").contains(&name).then_some(())
        });
        self.workers.push(worker);
    }

    pub fn kill_coordinator(&mut self) {
        self.coordinator.0.kill().unwrap();
        self.coordinator.0.wait().unwrap();
    }

    /// Starts a coordinator in the place of one that has ended.
    pub fn restart_coordinator(&mut self) {
        let url = self.read("state/address");
        let (_, address) = url.trim().split_once("://").unwrap();
        self.coordinator = start_coordinator(self, address, &self.coordinator_options).0;
    }
}

/// Starts a program whose standard input stays open, and whose standard error goes to `log`.
pub fn daemon(mut command: Command, log: &Path) -> Process {
    let log = File::options().create(true).append(true).open(log).unwrap();
    Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap())
}

/// Runs a daemon that must end by itself with `code`, and gives its standard error.
pub fn refusal(code: i32, command: Command) -> String {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut process = daemon(command, log.path());
    let found = process.exit_code();
    let text = std::fs::read_to_string(log).unwrap();
    assert_eq!(found, Some(code), "{text}");
    text
}

pub fn coordinator_command(workdir: &Workdir, address: &str, options: &str) -> Command {
    let arguments = format!("--state state --listen {address} --exit-with-stdin {options}");
    workdir.on_host(workdir.command(env!("CARGO_BIN_EXE_mmt-coordinator"), &arguments))
}

/// Also gives its URL.
pub fn start_coordinator(workdir: &Workdir, address: &str, options: &str) -> (Process, String) {
    let command = coordinator_command(workdir, address, options);
    let mut process = daemon(command, &workdir.path("coordinator.log"));
    let url = BufReader::new(process.0.stdout.take().unwrap()).lines().next();
    (process, url.unwrap_or_else(|| panic!("{}", workdir.read("coordinator.log"))).unwrap())
}

impl Deref for Cluster {
    type Target = Workdir;

    fn deref(&self) -> &Workdir {
        &self.workdir
    }
}
