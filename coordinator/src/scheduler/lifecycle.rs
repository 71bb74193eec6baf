//! How a job comes into the scheduler, and how it leaves.

use super::job::{End, Node, Verdict};
use super::{Ended, Job, JobId, Key, Scheduler};

impl Scheduler {
    pub(super) fn submit(&mut self, mut job: Job) {
        self.saved.last_job.0 += 1;
        self.decisions.save_cluster = true;
        job.record.submitted_unix_ms = self.now_ms;
        let text = format!("submitted, with {} tasks", job.plan.tasks().len());
        self.admit(self.saved.last_job, job, &text);
    }

    pub(super) fn resume(&mut self, id: JobId, mut job: Job, priority: Option<i32>) {
        let Job { plan, record } = &mut job;
        // The likely remedy for a data task's failure was to mend a file.
        if let Some(&Verdict::Failed { node: Some(node), .. }) = record.verdict()
            && !plan.tasks()[node].kind.uses_tensors()
        {
            record.rereadings += 1;
            record.start_over();
        }
        for node in record.nodes.iter_mut().filter(|node| matches!(node, Node::Wanted(_))) {
            *node = Node::Blocked;
        }
        record.end = None;
        record.lost_outputs.clear();
        record.priority = priority.unwrap_or(record.priority);
        self.admit(id, job, "resumed");
    }

    fn admit(&mut self, id: JobId, job: Job, text: &str) {
        self.saved.jobs.insert(id, job);
        self.decisions.admitted.insert(id);
        self.decisions.save_jobs.insert(id);
        self.jobs_to_advance.insert(id);
        self.log(id, None, text);
    }

    pub(super) fn cancel(&mut self, id: JobId) {
        self.end_job(id, Verdict::Cancelled);
    }

    /// Does nothing to a job that has ended already.
    pub(super) fn end_job(&mut self, id: JobId, verdict: Verdict) {
        let Some(job) = self.saved.jobs.get_mut(&id) else { return };
        let word = match verdict {
            Verdict::Succeeded => {
                job.record.losers = job.losers();
                job.record.earlier.clear();
                "succeeded"
            }
            Verdict::Cancelled => "cancelled",
            Verdict::Failed { .. } => "failed",
        };
        job.record.end = Some(End { unix_ms: self.now_ms, verdict });
        self.log(id, None, word);
        let view = self.view(id).expect("it has yet to leave");
        let (summary, status) = (view.summary(), view.status());
        self.release_tasks(id);
        self.decisions.save_jobs.remove(&id);
        self.awaiting_device.values_mut().for_each(|jobs| _ = jobs.remove(&id));
        let job = self.saved.jobs.remove(&id).expect("it has yet to leave");
        self.decisions.ended.push(Ended { id, job, summary, status });
    }

    pub(super) fn release_tasks(&mut self, id: JobId) {
        let wanted = self.saved.jobs[&id].record.wanted().map(|(node, key)| (node, key.clone()));
        for (node, key) in wanted.collect::<Vec<_>>() {
            self.release(id, node, &key);
        }
    }

    /// Kills the task if no other node needs it. Its checkpoints stay, for a later one.
    pub(super) fn release(&mut self, id: JobId, node: usize, key: &Key) {
        let position = self.saved.jobs[&id].position(id, node);
        let task = self.edit_task(key);
        task.wanted_by.remove(&position);
        if task.wanted_by.is_empty() {
            self.abandon_attempt(key);
        }
    }
}
