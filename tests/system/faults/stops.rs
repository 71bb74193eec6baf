//! SIGTERM and Ctrl-C, which lose no step.

use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal::{SIGINT, SIGKILL, SIGTERM};
use nix::sys::signal::killpg;
use nix::unistd::Pid;

use super::assert_unharmed;
use super::drill::{Drill, NO_CHECKPOINTS, fault, is_frozen, resumptions, thaw};
use crate::cluster::daemon;
use crate::harness::{LONG, Process, Workdir, assert_has, signal, until};

/// Checks that the stage, which was past step 30 with no checkpoint, lost nothing and never failed.
fn assert_handed_over(log: &str) {
    assert!(resumptions(log).first().is_some_and(|&step| step > 30), "{log}");
    assert!(!log.contains("failed"), "{log}");
}

fn wait_for_line(workdir: &Workdir, file: &str, wanted: &str) {
    until(wanted, || workdir.read(file).contains(wanted).then_some(()));
}

#[test]
fn a_worker_hands_its_stage_over_on_sigterm() {
    for node in [0, 1] {
        let mut drill = Drill::new();
        drill.freeze_after(1, 30);
        drill.submit(NO_CHECKPOINTS);
        let rank = drill.frozen_rank(1);
        signal(drill.worker(node), SIGTERM);
        wait_for_line(&drill, &format!("node{node}.log"), "leaving");
        thaw(rank);
        assert_eq!(drill.workers[node].exit_code(), Some(0));
        assert_handed_over(&drill.finish());
    }
}

#[test]
fn a_leaving_worker_waits_for_a_coordinator_that_is_away() {
    let mut drill = Drill::new();
    drill.freeze_after(1, 30);
    drill.submit(NO_CHECKPOINTS);
    let ranks = [drill.frozen_rank(1), drill.rank(0).unwrap()];
    drill.kill_coordinator();
    signal(drill.worker(0), SIGTERM);
    wait_for_line(&drill, "node0.log", "leaving");
    thaw(ranks[0]);
    ranks.into_iter().for_each(|rank| drill.wait_for_end(rank));
    drill.restart_coordinator();
    assert_eq!(drill.workers[0].exit_code(), Some(0));
    assert_handed_over(&drill.finish());
}

/// This happens when a Slurm job that holds the whole cluster ends.
#[test]
fn a_coordinator_that_is_told_to_end_with_its_workers_commits_their_checkpoint() {
    let mut drill = Drill::new();
    drill.freeze_after(1, 30);
    drill.submit(NO_CHECKPOINTS);
    let rank = drill.frozen_rank(1);
    (0..2).for_each(|node| signal(drill.worker(node), SIGTERM));
    drill.wait_for_log("stopping");
    signal(drill.coordinator.0.id(), SIGTERM);
    thaw(rank);
    assert!(drill.workers.iter_mut().all(|worker| worker.exit_code() == Some(0)));
    assert_eq!(drill.coordinator.exit_code(), Some(0));
    drill.restart_coordinator();
    drill.add_worker(1, 1);
    assert_handed_over(&drill.finish());
}

#[test]
fn a_worker_does_not_wait_for_ever_for_a_rank_that_hangs() {
    let mut drill = Drill::with(Workdir::new(), "", "--stop-timeout 1");
    let rank = drill.hold_midway();
    signal(drill.worker(1), SIGTERM);
    assert_eq!(drill.workers[1].exit_code(), Some(1));
    assert_has(&drill.read("node1.log"), "--stop-timeout");
    drill.wait_for_end(rank);
    assert_eq!(resumptions(&drill.finish()), [20]);
}

/// `submit --local` in a terminal's foreground, with one rank frozen after step 30.
struct Local {
    mmtctl: Process,
    frozen: u32,
    submit: String,
    workdir: Workdir,
}

impl Local {
    fn start(settings: &str) -> Self {
        let mut workdir = Workdir::new();
        workdir.environment.push(("MMT_FAULT_FILE", "fault".into()));
        workdir.write("fault", fault("finetune", "freeze", "step", 31));
        let submit = format!("submit tiny.yaml --local --workers 2 --output out {LONG} {settings}");
        let mut command = workdir.mmtctl(&submit);
        command.process_group(0);
        let mmtctl = daemon(command, &workdir.path("mmtctl.log"));
        let pids = || workdir.processes().into_iter().map(|(pid, _)| pid);
        let frozen = until("a frozen rank", || pids().find(|&pid| is_frozen(pid)));
        assert_eq!(pids().count(), 6, "mmtctl, a coordinator, two workers and two ranks");
        Self { mmtctl, frozen, submit, workdir }
    }

    fn press_ctrl_c(&self) {
        killpg(Pid::from_raw(self.mmtctl.0.id().cast_signed()), SIGINT).unwrap();
    }

    fn wait_until_stopping(&self) {
        wait_for_line(&self.workdir, "mmtctl.log", "Stopping at the next step");
    }

    /// Waits for the exit `code`, runs the same command again, and gives that job's log.
    fn carry_on(mut self, code: Option<i32>) -> String {
        assert_eq!(self.mmtctl.exit_code(), code, "{}", self.workdir.read("mmtctl.log"));
        until("every process's end", || self.workdir.processes().is_empty().then_some(()));
        assert_has(&self.workdir.fails(1, "wait job-1"), "was interrupted");
        let job = self.workdir.ok(&self.submit);
        assert_unharmed(&self.workdir);
        self.workdir.ok(&format!("logs {job}"))
    }
}

#[test]
fn ctrl_c_checkpoints_and_the_same_command_carries_on() {
    let local = Local::start(NO_CHECKPOINTS);
    assert_has(&local.workdir.fails(1, &local.submit), "another mmtctl is using .mmt");
    local.press_ctrl_c();
    local.wait_until_stopping();
    thaw(local.frozen);
    assert_handed_over(&local.carry_on(Some(130)));
}

/// systemd and Slurm send SIGTERM to every process at once.
#[test]
fn so_does_sigterm_to_every_process() {
    let local = Local::start(NO_CHECKPOINTS);
    local.workdir.processes().into_iter().for_each(|(pid, _)| signal(pid, SIGTERM));
    local.wait_until_stopping();
    thaw(local.frozen);
    assert_handed_over(&local.carry_on(Some(130)));
}

#[test]
fn a_second_ctrl_c_waits_for_nothing() {
    let local = Local::start(NO_CHECKPOINTS);
    local.press_ctrl_c();
    local.wait_until_stopping();
    local.press_ctrl_c();
    let worker_log = local.workdir.path(".mmt/daemons/local-1.log");
    until("mmtctl's end", || local.workdir.processes().is_empty().then_some(()));
    assert!(!std::fs::read_to_string(worker_log).unwrap().contains("--stop-timeout"));
    assert_eq!(resumptions(&local.carry_on(Some(130))), [0; 0]);
}

#[test]
fn sigkill_to_mmtctl_leaves_no_process() {
    let local = Local::start("--set checkpoint.every=10");
    local.workdir.wait_for_checkpoint("job-1");
    signal(local.mmtctl.0.id(), SIGKILL);
    assert_eq!(resumptions(&local.carry_on(None)).len(), 1);
}
