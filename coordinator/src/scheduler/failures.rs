//! What a failure leads to.

use std::collections::BTreeSet;

use anyhow::Result;
use mmt_proto::{Cause, Failed};

use super::attempts::KILL_MS;
use super::job::Verdict;
use super::queue::Ticket;
use super::task::{Attempt, Failure};
use super::{Archive, Key, Scheduler, printable};

/// A task is given up after this many failures with no new checkpoint between them.
pub const MAX_FAILURES: u32 = 5;
/// The first retry is at once. The second waits this long, and each later one twice the last.
const BACK_OFF_MS: u64 = 1_000;
/// A rank that fails drops its connections before it says why. It gets this long to do so.
pub const ECHO_MS: u64 = 2_000;

impl Scheduler {
    pub(super) fn fail_rank(&mut self, key: &Key, rank: usize, mut failed: Failed) {
        failed.message = printable(&failed.message);
        self.end_rank(key, rank);
        let attempt = self.task_mut(key).current();
        let is_echo = failed.cause() == Cause::LostPeer;
        // A peer that was told to stop may simply have done so.
        if is_echo && attempt.interruption.is_some() {
            return;
        }
        let seat = attempt.ranks[rank].seat.clone();
        self.log_task(key, &format!("rank {rank} on {} failed: {}", seat.name, failed.message));
        self.fail_attempt(key, failed, Some(seat.worker).filter(|_| !is_echo));
    }

    /// A failure kills the other ranks. The attempt stays open until they have all given their
    /// accounts, of which the one with the highest cause stands.
    pub(super) fn fail_attempt(&mut self, key: &Key, failed: Failed, suspect: Option<String>) {
        let is_echo = failed.cause() == Cause::LostPeer;
        let Failed { message, cause, mut damaged_inputs, suspect_inputs } = failed;
        damaged_inputs.extend(suspect_inputs);
        let mut failure = Failure { message, cause, suspect, damaged_inputs: BTreeSet::new() };
        let attempt = self.edit_task(key).current();
        let is_first = attempt.failure.is_none();
        if let Some(mut earlier) = attempt.failure.take() {
            if earlier.cause >= cause {
                failure = earlier;
            } else {
                failure.damaged_inputs.append(&mut earlier.damaged_inputs);
            }
        }
        failure.damaged_inputs.extend(damaged_inputs);
        attempt.failure = Some(failure);
        if !is_echo && (is_first || attempt.kill_at_ms.is_some()) {
            self.kill_ranks(key);
        } else if is_first {
            self.task_mut(key).current().kill_at_ms = Some(self.after(ECHO_MS));
            self.expect_end(key, ECHO_MS + KILL_MS);
        }
    }

    pub(super) fn retry_or_give_up(
        &mut self,
        key: &Key,
        attempt: &Attempt,
        mut failure: Failure,
        archive: &impl Archive,
    ) -> Result<()> {
        if !self.pass_over_checkpoints(key, &mut failure) {
            self.count_failure(key, attempt, &failure);
        }
        failure.damaged_inputs.iter().try_for_each(|folder| self.forget_output(folder, archive))
    }

    /// Drops the checkpoints that the attempt could not use, and says whether there were any.
    fn pass_over_checkpoints(&mut self, key: &Key, failure: &mut Failure) -> bool {
        let checkpoints = &mut self.edit_task(key).checkpoints;
        let damaged: Vec<_> =
            checkpoints.extract_if(.., |one| failure.damaged_inputs.remove(&one.folder)).collect();
        for checkpoint in &damaged {
            let (step, message) = (checkpoint.step, &failure.message);
            let text = format!("warning: passing over the checkpoint at step {step}: {message}");
            self.log_task(key, &text);
            self.decisions.remove.push(checkpoint.folder.clone());
        }
        !damaged.is_empty()
    }

    fn count_failure(&mut self, key: &Key, attempt: &Attempt, failure: &Failure) {
        if failure.is_permanent() {
            return self.give_up(key, &failure.message, failure.cause);
        }
        if let Some(worker) = failure.suspect.as_ref().filter(|_| failure.damaged_inputs.is_empty())
        {
            self.strike(worker, key, attempt);
        }
        let failures = self.saved.tasks[key].failures + 1;
        if failures >= MAX_FAILURES {
            self.acquit_workers(attempt.job);
            let message = format!("{} (failed {MAX_FAILURES} times in a row)", failure.message);
            return self.give_up(key, &message, failure.cause);
        }
        let retry_at_ms = failures.checked_sub(2).map_or(0, |n| self.after(BACK_OFF_MS << n));
        let task = self.edit_task(key);
        (task.failures, task.retry_at_ms) = (failures, retry_at_ms);
        task.restarts += 1;
        task.last_failure.clone_from(&failure.message);
    }

    /// Fails every job that cannot do without the task.
    fn give_up(&mut self, key: &Key, message: &str, cause: i32) {
        for Ticket { job: id, node, .. } in self.saved.tasks[key].wanted_by.clone() {
            let may_go_on = cause == Cause::Permanent as i32 && self.saved.jobs.contains_key(&id);
            if !(may_go_on && self.drop_node(id, node, key, message)) {
                let (message, bad_input) = (message.into(), cause == Cause::BadInput as i32);
                self.end_job(id, Verdict::Failed { node: Some(node), message, bad_input });
            }
        }
    }
}
