//! How an attempt ends.

use anyhow::Result;
use mmt_proto::Kill;
use mmt_proto::coordinator_message::Body;

use super::task::{Attempt, Failure, Output, Rank};
use super::{Archive, Key, Scheduler, Task};

/// How long killed ranks get to end. A stuck one keeps its device, but holds up nothing else.
pub const KILL_MS: u64 = 5_000;

impl Scheduler {
    /// Sends an order to the workers on which the task's ranks still run.
    pub(super) fn tell_ranks(&mut self, key: &Key, body: Body) {
        for worker in Rank::busy_workers(&self.task_mut(key).current().ranks) {
            self.decisions.send.push((worker, body.clone()));
        }
    }

    pub(super) fn kill_ranks(&mut self, key: &Key) {
        let attempt = self.edit_task(key).current();
        attempt.kill_at_ms = None;
        let body = Body::Kill(Kill { attempt: attempt.id.0 });
        self.tell_ranks(key, body);
        self.expect_end(key, KILL_MS);
    }

    /// Gives the attempt's ranks this long to end, during which others may count on its devices.
    pub(super) fn expect_end(&mut self, key: &Key, delay_ms: u64) {
        let deadline_ms = self.after(delay_ms);
        let attempt = self.edit_task(key).current();
        attempt.deadline_ms = Some(deadline_ms);
        let (id, ranks) = (attempt.id, attempt.ranks.clone());
        self.ending.insert(id);
        for (index, rank) in ranks.iter().enumerate() {
            if let Some(Some(holder)) = self.holder_of(&rank.placement.worker, id, index) {
                holder.ending_until_ms = deadline_ms;
            }
        }
    }

    pub(super) fn end_rank(&mut self, key: &Key, rank: usize) {
        let attempt = self.edit_task(key).current();
        attempt.ranks[rank].ended = true;
        let id = attempt.id;
        self.ending.insert(id);
    }

    pub(super) fn conclude_attempts(&mut self, archive: &impl Archive) -> Result<()> {
        let now_ms = self.now_ms;
        let is_due = |time_ms: Option<u64>| time_ms.is_some_and(|time_ms| time_ms <= now_ms);
        for id in self.ending.clone() {
            // One task's failure may have ended the job, and with it this attempt.
            let Some(key) = self.running.get(&id).cloned() else { continue };
            if is_due(self.task_mut(&key).current().kill_at_ms) {
                self.kill_ranks(&key);
            }
            let attempt = self.task_mut(&key).current();
            let all_ended = attempt.ranks.iter().all(|rank| rank.ended);
            let is_hopeless = attempt.failure.as_ref().is_some_and(Failure::is_permanent);
            if !(all_ended || is_hopeless || is_due(attempt.deadline_ms)) {
                continue;
            }
            if !all_ended && attempt.failure.is_none() {
                self.log_task(&key, "it did not stop in time, and is killed");
                self.kill_ranks(&key);
            }
            let mut attempt = self.retire(&key);
            match attempt.failure.take() {
                Some(failure) => self.retry_or_give_up(&key, &attempt, failure, archive)?,
                None if all_ended && attempt.result.is_some() => self.commit_output(&key, attempt),
                None => self.edit_task(&key).interruption = attempt.interruption,
            }
        }
        Ok(())
    }

    pub(super) fn abandon_attempt(&mut self, key: &Key) {
        if self.saved.tasks[key].attempt.is_some() {
            self.kill_ranks(key);
            self.retire(key);
        }
    }

    /// Makes an attempt stale. Only now do its ended ranks give up their devices, all together, so
    /// that no later job slips in between two stages.
    fn retire(&mut self, key: &Key) -> Attempt {
        let attempt = self.edit_task(key).attempt.take().expect("the task runs");
        self.running.remove(&attempt.id);
        self.ending.remove(&attempt.id);
        for (index, rank) in attempt.ranks.iter().enumerate() {
            if let Some(holder) = self.holder_of(&rank.placement.worker, attempt.id, index) {
                holder.take_if(|holder| holder.process_is_gone);
            }
        }
        attempt
    }

    fn commit_output(&mut self, key: &Key, attempt: Attempt) {
        self.end_failure_streaks(&attempt.ranks);
        let task = self.edit_task(key);
        let (folder, job) = (attempt.output_folder(), task.owner(&attempt));
        let mut scratch = std::mem::take(&mut task.scratch);
        scratch.retain(|folder| *folder != attempt.folder);
        scratch.push(attempt.checkpoints_folder());
        let (digest, outcome) = attempt.result.expect("rank 0 has finished");
        let (ranks, restarts, loss) = (attempt.ranks.len(), task.restarts, task.progress.loss);
        let worker = attempt.ranks[0].placement.worker.clone();
        let planned_steps = task.progress.total_steps;
        let output =
            Output { folder, digest, outcome, job, worker, ranks, restarts, loss, planned_steps };
        let wanted_by = std::mem::take(&mut task.wanted_by);
        let jobs: Vec<_> = wanted_by.iter().map(|position| position.job).collect();
        *task = Task { output: Some(output), wanted_by, ..Task::default() };
        self.jobs_to_advance.extend(jobs);
        self.decisions.remove.extend(scratch);
    }
}
