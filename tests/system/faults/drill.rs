//! A job on two workers, held at the moment where a fault should strike.

use std::fs;
use std::ops::{Deref, DerefMut};

use nix::sys::signal::Signal::{SIGCONT, SIGKILL};
use serde_json::json;

use super::assert_unharmed;
use crate::cluster::Cluster;
use crate::harness::{LONG, Workdir, signal, until};
use crate::network::Host;

/// Leaves a stage no checkpoint but the one that it writes when it is stopped.
pub const NO_CHECKPOINTS: &str = "--set checkpoint.every=1000000";

/// While both workers take part, `node0` has rank 0 and `node1` rank 1.
pub struct Drill(pub Cluster);

impl Drill {
    pub fn new() -> Self {
        Self::with(Workdir::new(), "", "")
    }

    pub fn with(workdir: Workdir, coordinator_options: &str, worker_options: &str) -> Self {
        let mut cluster = Cluster::start_with(workdir, coordinator_options, worker_options);
        cluster.add_worker(1, 1);
        cluster.add_worker(1, 1);
        Self(cluster)
    }

    /// Has the node's next rank of `finetune` freeze, once it has taken so many steps.
    pub fn freeze_after(&self, node: usize, steps: u64) {
        self.arm(node, "finetune", "freeze", "step", steps + 1);
    }

    pub fn arm(&self, node: usize, stage: &str, effect: &str, before: &str, number: u64) {
        self.write(&format!("node{node}.fault"), fault(stage, effect, before, number));
    }

    pub fn submit(&self, settings: &str) {
        self.ok(&format!("submit tiny.yaml {LONG} {settings}"));
    }

    /// Starts the job, and gives rank 1, frozen after step 30 and the checkpoint of step 20.
    pub fn hold_midway(&self) -> u32 {
        self.freeze_after(1, 30);
        self.submit("");
        self.wait_for_log("checkpoint at step 20");
        self.frozen_rank(1)
    }

    pub fn worker(&self, node: usize) -> u32 {
        self.workers[node].0.id()
    }

    pub fn rank(&self, node: usize) -> Option<u32> {
        let mut processes = self.processes().into_iter();
        processes.find(|&(_, parent)| parent == self.worker(node)).map(|(pid, _)| pid)
    }

    pub fn frozen_rank(&self, node: usize) -> u32 {
        self.wait_for("a frozen rank", || self.rank(node).filter(|&rank| is_frozen(rank)))
    }

    /// Returns once the process is gone.
    pub fn kill(&self, pid: u32) {
        signal(pid, SIGKILL);
        self.wait_for_end(pid);
    }

    pub fn wait_for_end(&self, pid: u32) {
        let is_gone = || self.processes().iter().all(|&(other, _)| other != pid);
        until("a process's end", || is_gone().then_some(()));
    }

    pub fn log(&self) -> String {
        self.ok("logs job-1")
    }

    pub fn wait_for_log(&self, wanted: &str) {
        self.wait_for(wanted, || self.log().contains(wanted).then_some(()));
    }

    /// Gives up when the job ends first.
    pub fn wait_for<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        until(what, || {
            let state = self.json("status job-1")["state"].clone();
            let found = probe();
            let is_live = state == "queued" || state == "running";
            assert!(found.is_some() || is_live, "no {what}:\n{}", self.log());
            found
        })
    }

    /// Checks that the job ends unharmed, and gives its log.
    pub fn finish(&self) -> String {
        let waited = self.mmtctl("wait job-1").output().unwrap();
        assert!(waited.status.success(), "{}", self.log());
        self.ok("download job-1 out");
        assert_unharmed(self);
        self.log()
    }
}

impl Deref for Drill {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl DerefMut for Drill {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.0
    }
}

/// A workdir whose programs run on `host`, and talk without TLS.
pub fn workdir_on(host: Host) -> Workdir {
    let mut workdir = Workdir::new();
    workdir.host = Some(host);
    workdir.environment.push(("MMT_INSECURE", "1".into()));
    workdir
}

/// The contents of an `MMT_FAULT_FILE`.
pub fn fault(stage: &str, effect: &str, before: &str, number: u64) -> String {
    json!({"stage": stage, "effect": effect, "before": before, "number": number}).to_string()
}

/// The steps from which the log says that a stage resumed.
pub fn resumptions(log: &str) -> Vec<u64> {
    let rests = log.split("resumed from step ").skip(1);
    rests.map(|rest| rest.split_whitespace().next().unwrap().parse().unwrap()).collect()
}

/// The fields of `/proc/PID/stat`, from the process's state on.
pub fn stat(pid: u32) -> Vec<String> {
    let line = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let (_, fields) = line.rsplit_once(')').unwrap_or_default();
    fields.split_whitespace().map(String::from).collect()
}

pub fn is_frozen(pid: u32) -> bool {
    stat(pid).first().is_some_and(|state| state == "T")
}

pub fn thaw(pid: u32) {
    signal(pid, SIGCONT);
}
