//! How an attempt ends, and what follows from that.

use std::collections::BTreeSet;

use mmt_proto::coordinator_message::Body;
use mmt_proto::{Failed, Kill};

use super::job::Verdict;
use super::task::{Attempt, Failure, Output};
use super::{Key, Scheduler, Task, printable};

/// A task is given up after this many failures with no new checkpoint between them.
pub const MAX_FAILURES: u32 = 5;
/// The first retry is at once. The second waits this long, and each later one twice the last.
const BACK_OFF_MS: u64 = 1_000;
/// How long killed ranks get to end. A stuck one keeps its device, but holds up nothing else.
pub const STOP_MS: u64 = 5_000;

impl Scheduler {
    /// The first failure kills the other ranks. It is often only the echo of another, so the
    /// attempt stays open until they have all given their accounts.
    pub(super) fn fail_rank(&mut self, key: &Key, rank: usize, failed: Failed) {
        let Failed { message, cause, damaged_inputs } = failed;
        let message = printable(&message);
        let deadline_ms = self.after(STOP_MS);
        let attempt = self.edit_task(key).current();
        attempt.ranks[rank].ended = true;
        let text = format!("rank {rank} on {} failed: {message}", attempt.ranks[rank].seat.name);
        let kills = if attempt.failure.is_none() { kills(attempt) } else { Vec::new() };
        let failure = attempt.failure.get_or_insert_with(|| Failure {
            message: message.clone(),
            cause,
            damaged_inputs: BTreeSet::new(),
            deadline_ms,
        });
        if cause > failure.cause {
            (failure.message, failure.cause) = (message, cause);
        }
        failure.damaged_inputs.extend(damaged_inputs);
        self.decisions.send.extend(kills);
        self.log_task(key, &text);
    }

    pub(super) fn conclude_attempts(&mut self) {
        let decided =
            |failure: &Failure| failure.is_permanent() || failure.deadline_ms <= self.now_ms;
        let is_over = |attempt: &Attempt| {
            attempt.ranks.iter().all(|rank| rank.ended)
                || attempt.failure.as_ref().is_some_and(decided)
        };
        let over = |key: &&Key| self.saved.tasks[*key].attempt.as_ref().is_some_and(is_over);
        for key in self.running.values().filter(over).cloned().collect::<Vec<_>>() {
            // One task's failure may have ended the job, and with it this attempt.
            let Some(mut attempt) = self.retire(&key) else { continue };
            match attempt.failure.take() {
                Some(failure) => self.retry_or_give_up(&key, failure),
                None => self.commit_output(&key, attempt),
            }
        }
    }

    pub(super) fn abandon_attempt(&mut self, key: &Key) {
        if let Some(attempt) = self.retire(key) {
            self.decisions.send.extend(kills(&attempt));
        }
    }

    /// Makes an attempt stale. Only now do its ended ranks give up their devices, all together, so
    /// that no later job slips in between two stages.
    fn retire(&mut self, key: &Key) -> Option<Attempt> {
        let attempt = self.edit_task(key).attempt.take()?;
        self.running.remove(&attempt.id);
        let brief_until_ms = self.now_ms + STOP_MS;
        for (index, rank) in attempt.ranks.iter().enumerate() {
            let Some(slot) = self.slot_of(&rank.seat.worker, attempt.id, index) else { continue };
            match &mut slot.holder {
                Some(holder) if !holder.process_is_gone => holder.brief_until_ms = brief_until_ms,
                holder => *holder = None,
            }
        }
        Some(attempt)
    }

    fn commit_output(&mut self, key: &Key, attempt: Attempt) {
        let task = self.edit_task(key);
        let folder = attempt.output_folder();
        let mut scratch = std::mem::take(&mut task.scratch);
        scratch.retain(|folder| *folder != attempt.folder);
        scratch.push(attempt.checkpoints_folder());
        let (digest, outcome) = attempt.result.expect("rank 0 ended without a failure");
        let output = Output {
            folder,
            digest,
            outcome,
            job: task.owner().expect("a task runs only while a job needs it").0,
            ranks: attempt.ranks.len(),
            restarts: task.restarts,
            loss: task.progress.loss,
        };
        let wanted_by = std::mem::take(&mut task.wanted_by);
        *task = Task { output: Some(output), wanted_by, ..Task::default() };
        self.decisions.remove.extend(scratch);
    }

    fn retry_or_give_up(&mut self, key: &Key, failure: Failure) {
        let now_ms = self.now_ms;
        let task = self.edit_task(key);
        task.failures += 1;
        if failure.is_permanent() {
            self.give_up(key, &failure.message, true);
        } else if task.failures >= MAX_FAILURES {
            let message = format!("{} (failed {MAX_FAILURES} times in a row)", failure.message);
            self.give_up(key, &message, false);
        } else {
            task.restarts += 1;
            task.retry_at_ms =
                now_ms + task.failures.checked_sub(2).map_or(0, |n| BACK_OFF_MS << n);
            task.last_failure = failure.message;
        }
        for folder in &failure.damaged_inputs {
            self.forget_output(folder);
        }
    }

    /// Fails every job that needs the task.
    fn give_up(&mut self, key: &Key, message: &str, permanent: bool) {
        let task = self.task_mut(key);
        let under_way = task.progress.step > 0;
        for (id, node) in task.wanted_by.clone() {
            // Once tensors are flowing, the data and the settings have been accepted.
            let accepted = under_way && self.saved.jobs[&id].plan.tasks()[node].kind.uses_tensors();
            let bad_input = permanent && !accepted;
            self.end_job(id, Verdict::Failed { node, message: message.into(), bad_input });
        }
    }
}

fn kills(attempt: &Attempt) -> Vec<(String, Body)> {
    let kill = Body::Kill(Kill { attempt: attempt.id.0 });
    attempt.busy_workers().into_iter().map(|worker| (worker, kill.clone())).collect()
}
