//! What a failure leads to.

use std::collections::BTreeSet;

use anyhow::Result;
use mmt_proto::{Cause, Failed};

use super::attempts::KILL_MS;
use super::job::Verdict;
use super::queue::QueuePosition;
use super::task::{Attempt, Failure};
use super::{Archive, Key, Scheduler, printable};

/// A task is given up after this many failures with no new checkpoint between them.
pub const MAX_FAILURES: u32 = 5;
/// The first retry is at once. The second waits this long, and each later one twice the last.
const BACK_OFF_MS: u64 = 1_000;
/// A task waits for a full disk or an absent S3 without end, but tries at least this often.
pub const MAX_STORAGE_BACK_OFF_MS: u64 = 60_000;
/// A rank that fails drops its connections before it says why. It gets this long to do so.
pub const LOST_PEER_MS: u64 = 2_000;

impl Scheduler {
    pub(super) fn fail_rank(&mut self, key: &Key, rank: usize, mut failed: Failed) {
        failed.message = printable(&failed.message);
        self.end_rank(key, rank);
        let attempt = self.task_mut(key).current();
        let lost_peer = failed.cause() == Cause::LostPeer;
        // A peer that was told to stop may simply have done so.
        if lost_peer && attempt.interruption.is_some() {
            return;
        }
        let placement = attempt.ranks[rank].placement.clone();
        if let Some(peer) = failed.peer.and_then(|peer| attempt.ranks.get(peer as usize)) {
            failed.message = format!("lost worker {}: {}", peer.placement.worker, failed.message);
        }
        self.log_task(
            key,
            &format!("rank {rank} on {} failed: {}", placement.name, failed.message),
        );
        if failed.cause() == Cause::NoAccess {
            failed.message = self.set_aside(&placement.worker, &failed.message, None);
            self.log_task(key, &failed.message);
        }
        self.fail_attempt(key, failed, Some(placement.worker).filter(|_| !lost_peer));
    }

    /// A failure kills the other ranks. The attempt stays open until they have all given their
    /// accounts, of which the most telling stands.
    pub(super) fn fail_attempt(&mut self, key: &Key, failed: Failed, suspect: Option<String>) {
        let lost_peer = failed.cause() == Cause::LostPeer;
        let Failed { message, cause, damaged_inputs, .. } = failed;
        let mut failure = Failure { message, cause, suspect, damaged_inputs: BTreeSet::new() };
        let attempt = self.edit_task(key).current();
        let is_first = attempt.failure.is_none();
        if let Some(mut earlier) = attempt.failure.take() {
            if earlier.precedence() >= failure.precedence() {
                failure = earlier;
            } else {
                failure.damaged_inputs.append(&mut earlier.damaged_inputs);
            }
        }
        failure.damaged_inputs.extend(damaged_inputs);
        attempt.failure = Some(failure);
        if !lost_peer && (is_first || attempt.kill_at_ms.is_some()) {
            self.kill_ranks(key);
        } else if is_first {
            self.task_mut(key).current().kill_at_ms = Some(self.after(LOST_PEER_MS));
            self.expect_end(key, LOST_PEER_MS + KILL_MS);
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
        match failure.cause() {
            Cause::Permanent if self.give_up_narrowing(key, attempt) => {
                self.retry_at(key, 0, &failure.message)
            }
            Cause::Permanent | Cause::BadInput => {
                self.give_up(key, &failure.message, failure.cause)
            }
            // The worker has been set aside, so the task waits for another.
            Cause::NoAccess => self.retry_at(key, 0, &failure.message),
            Cause::UnknownTask => self.try_another_build(key, attempt, failure),
            Cause::StorageDown => self.wait_for_storage(key, attempt, failure),
            Cause::LostPeer | Cause::Transient | Cause::Crash => {
                self.back_off(key, attempt, failure)
            }
        }
    }

    /// If no other worker is left to try, the jobs that need this task fail, and all the workers go
    /// back to serving the jobs that they do understand.
    fn try_another_build(&mut self, key: &Key, attempt: &Attempt, failure: &Failure) {
        match failure.suspect.as_ref().filter(|worker| self.can_run_without(worker, key)) {
            Some(worker) => {
                let text = self.set_aside(worker, &failure.message, Some(key.clone()));
                self.log_task(key, &text);
                self.retry_at(key, 0, &text);
            }
            None => {
                self.reinstate_workers_after(attempt.job, key);
                self.give_up(key, &failure.message, failure.cause);
            }
        }
    }

    fn wait_for_storage(&mut self, key: &Key, attempt: &Attempt, failure: &Failure) {
        // The disk that is full may be this worker's own.
        if let Some(worker) = &failure.suspect {
            self.count_worker_failure(worker, key, attempt);
        }
        let task = self.edit_task(key);
        let delay_ms = BACK_OFF_MS.saturating_mul(2_u64.saturating_pow(task.storage_failures));
        task.storage_failures += 1;
        let retry_at_ms = self.after(delay_ms.min(MAX_STORAGE_BACK_OFF_MS));
        self.retry_at(key, retry_at_ms, &failure.message);
    }

    fn back_off(&mut self, key: &Key, attempt: &Attempt, failure: &Failure) {
        if let Some(worker) = failure.suspect.as_ref().filter(|_| failure.damaged_inputs.is_empty())
        {
            self.count_worker_failure(worker, key, attempt);
        }
        let failures = self.saved.tasks[key].failures + 1;
        if failures >= MAX_FAILURES {
            self.reinstate_workers_after(attempt.job, key);
            let message = format!("{} (failed {MAX_FAILURES} times in a row)", failure.message);
            return self.give_up(key, &message, failure.cause);
        }
        let retry_at_ms = failures.checked_sub(2).map_or(0, |n| self.after(BACK_OFF_MS << n));
        self.edit_task(key).failures = failures;
        self.retry_at(key, retry_at_ms, &failure.message);
    }

    fn retry_at(&mut self, key: &Key, time_ms: u64, reason: &str) {
        let task = self.edit_task(key);
        (task.retry_at_ms, task.last_failure) = (time_ms, reason.into());
        task.restarts += 1;
    }

    /// Fails every job that cannot do without the task.
    fn give_up(&mut self, key: &Key, message: &str, cause: i32) {
        for QueuePosition { job: id, node, .. } in self.saved.tasks[key].wanted_by.clone() {
            let may_go_on = cause == Cause::Permanent as i32 && self.saved.jobs.contains_key(&id);
            if !(may_go_on && self.drop_node(id, node, key, message)) {
                let (message, bad_input) = (message.into(), cause == Cause::BadInput as i32);
                self.end_job(id, Verdict::Failed { node: Some(node), message, bad_input });
            }
        }
    }
}
