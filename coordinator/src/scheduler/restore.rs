//! Picking up where the coordinator before left off. Training has gone on in between.

use super::Scheduler;

impl Scheduler {
    /// Rebuilds what follows from the saved jobs.
    pub(super) fn index_jobs(&mut self) {
        for (&id, job) in &self.saved.jobs {
            self.submissions.insert(job.record.idempotency_key.clone(), id);
            if !job.has_ended() {
                self.live.insert(id);
                for (node, key) in job.wanted() {
                    self.saved.tasks.entry(key).or_default().wanted_by.insert((id, node));
                }
            }
        }
    }

    pub(super) fn index_attempts(&mut self) {
        for (key, task) in &self.saved.tasks {
            let Some(attempt) = &task.attempt else { continue };
            self.running.insert(attempt.id, key.clone());
            self.timers_ms.extend(attempt.failure.as_ref().map(|failure| failure.deadline_ms));
        }
    }

    pub(super) fn give_up_on_absent_workers(&mut self) {
        if self.now_ms >= self.reattach_until_ms {
            self.lose_ranks(|scheduler, worker, _, _| !scheduler.is_attached(worker));
        }
    }
}
