//! A coordinator and workers, started as an administrator would.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::Stdio;

use crate::harness::{Desk, Process, until};

/// A [`Desk`] whose `mmtctl` talks to it.
pub struct Cluster {
    pub workers: Vec<Process>,
    pub coordinator: Process,
    desk: Desk,
}

impl Cluster {
    /// `workers` holds each worker's number of ranks.
    pub fn start(workers: &[usize], threads: usize) -> Self {
        let mut desk = Desk::new();
        let (coordinator, url) = start_coordinator(&desk, "127.0.0.1:0");
        desk.environment =
            vec![("MMT_COORDINATOR", url), ("MMT_TOKEN_FILE", "state/user.token".into())];
        let mut cluster = Self { workers: Vec::new(), coordinator, desk };
        workers.iter().for_each(|&ranks| cluster.add_worker(ranks, threads));
        cluster
    }

    pub fn add_worker(&mut self, ranks: usize, threads: usize) {
        let (url, number) = (self.read("state/address"), self.workers.len());
        let arguments = format!(
            "--coordinator {url} --token-file state/worker.token --name node{number} \
             --devices cpu:{ranks} --threads {threads} --exit-with-stdin"
        );
        let mut command = self.command(env!("CARGO_BIN_EXE_mmt-worker"), &arguments);
        let worker = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        self.workers.push(Process(worker));
        until("the worker", || self.ok("workers").contains(&format!("node{number}")).then_some(()));
    }

    /// Starts a coordinator in the place of one that has ended.
    pub fn restart_coordinator(&mut self) {
        let url = self.read("state/address");
        self.coordinator = start_coordinator(self, url.trim().trim_start_matches("http://")).0;
    }
}

fn start_coordinator(desk: &Desk, address: &str) -> (Process, String) {
    let arguments = format!("--state state --listen {address} --exit-with-stdin");
    let mut command = desk.command(env!("CARGO_BIN_EXE_mmt-coordinator"), &arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut process = Process(command.spawn().unwrap());
    let url = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    (process, url)
}

impl Deref for Cluster {
    type Target = Desk;

    fn deref(&self) -> &Desk {
        &self.desk
    }
}
