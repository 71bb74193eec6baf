//! A job's life: from submission, node by node, to its end.

use mmt_spec::{DeviceKind, Plan};

use super::job::{End, Node, Verdict};
use super::pool::Pool;
use super::{Job, JobId, Key, Scheduler};

impl Scheduler {
    pub(super) fn submit(&mut self, plan: Plan, idempotency_key: String) {
        if self.submissions.contains_key(&idempotency_key) {
            return;
        }
        let id = JobId(self.saved.jobs.last_key_value().map_or(1, |(last, _)| last.0 + 1));
        let text = format!("submitted, with {} tasks", plan.tasks().len());
        self.submissions.insert(idempotency_key.clone(), id);
        self.saved.jobs.insert(id, Job::new(plan, idempotency_key, self.now_ms));
        self.live.insert(id);
        self.decisions.save_jobs.insert(id);
        self.log(id, None, &text);
    }

    pub(super) fn cancel(&mut self, id: JobId) {
        self.end_job(id, Verdict::Cancelled);
    }

    /// Does nothing to a job that has ended already.
    pub(super) fn end_job(&mut self, id: JobId, verdict: Verdict) {
        if !self.live.remove(&id) {
            return;
        }
        match &verdict {
            Verdict::Succeeded => self.log(id, None, "succeeded"),
            Verdict::Cancelled => self.log(id, None, "cancelled"),
            Verdict::Failed { .. } => self.log(id, None, "failed"),
        }
        self.release_tasks(id);
        for (_, key) in self.saved.jobs[&id].wanted() {
            if self.saved.tasks[&key].wanted_by.is_empty() {
                self.edit_task(&key).forgive();
            }
        }
        self.edit_job(id).record.end = Some(End { unix_ms: self.now_ms, verdict });
    }

    /// Stops the tasks that only this job needs. Their checkpoints stay, for a later job.
    fn release_tasks(&mut self, id: JobId) {
        for (node, key) in self.saved.jobs[&id].wanted() {
            let task = self.task_mut(&key);
            task.wanted_by.remove(&(id, node));
            if task.wanted_by.is_empty() && task.attempt.is_some() {
                self.abandon_attempt(&key);
            }
        }
    }

    /// Has an output computed again. It may come out differently, so the live jobs that used it
    /// work out their keys anew, and find again whatever still holds.
    pub(super) fn forget_output(&mut self, folder: &str) {
        let mut tasks = self.saved.tasks.iter();
        let found =
            tasks.find(|(_, task)| task.output.as_ref().is_some_and(|o| o.folder == folder));
        let Some(key) = found.map(|(key, _)| key.clone()) else { return };
        self.edit_task(&key).output = None;
        for id in self.live.clone() {
            let job = &self.saved.jobs[&id];
            let mut nodes = 0..job.record.nodes.len();
            if let Some(node) = nodes.find(|&n| job.output(n).is_some_and(|o| o.folder == folder)) {
                self.log(id, Some(node), "its output is damaged, and will be computed again");
                self.release_tasks(id);
                self.edit_job(id).record.nodes.fill(Node::Blocked);
            }
        }
    }

    pub(super) fn advance_jobs(&mut self) {
        let mut pool = self.pool();
        for id in self.live.clone() {
            // Parents come first in a plan, so one sweep passes through any chain of reused tasks.
            let nodes = 0..self.saved.jobs[&id].record.nodes.len();
            for node in nodes.clone() {
                self.job_mut(id).waits[node] = None;
                self.unblock(id, node, &mut pool);
                self.collect(id, node);
            }
            if nodes.into_iter().all(|node| self.saved.jobs[&id].output(node).is_some()) {
                self.end_job(id, Verdict::Succeeded);
            }
        }
    }

    /// Gives a node its key, if everything that enters it is known.
    fn unblock(&mut self, id: JobId, node: usize, pool: &mut Pool) {
        let job = &self.saved.jobs[&id];
        if job.record.nodes[node] != Node::Blocked || job.blocker(node).is_some() {
            return;
        }
        // A job that insists on a kind of device learns at once that the cluster lacks it.
        let required = job.plan.job().required_device();
        let must_settle = required.is_some() || job.plan.tasks()[node].kind.uses_tensors();
        if must_settle && job.record.execution.is_none() {
            match pool.choose(required) {
                Ok(kind) => self.settle(id, kind),
                Err(wait) => return self.job_mut(id).waits[node] = Some(wait),
            }
        }
        let job = self.edit_job(id);
        let digests: Vec<_> = job.inputs(node).map(|input| &input.digest).collect();
        let key = Key(job.plan.tasks()[node].key(&id.to_string(), &digests, job.record.execution));
        job.record.nodes[node] = Node::Wanted(key.clone());
        let task = self.edit_task(&key);
        task.wanted_by.insert((id, node));
        if let Some((other, _)) = task.wanted_by.iter().find(|(other, _)| *other != id) {
            let text = format!("shared with {other}");
            self.log(id, Some(node), &text);
        }
    }

    fn settle(&mut self, id: JobId, kind: DeviceKind) {
        let job = self.edit_job(id);
        job.record.execution = Some(job.plan.job().execution(kind));
        self.log(id, None, &format!("will train on {kind}"));
    }

    /// Takes over a task's output, if it has one.
    fn collect(&mut self, id: JobId, node: usize) {
        let Node::Wanted(key) = &self.saved.jobs[&id].record.nodes[node] else { return };
        let task = self.saved.tasks.get_mut(key).expect("a wanted task exists");
        let Some(output) = task.output.clone() else { return };
        task.wanted_by.remove(&(id, node));
        let text = match output.job {
            job if job == id => format!("done in {:.1} s", output.outcome.seconds),
            job => format!("reused from {job}"),
        };
        self.log(id, Some(node), &text);
        self.edit_job(id).record.nodes[node] = Node::Done(Box::new(output));
    }
}
