//! A job's way from node to node.

use anyhow::Result;

use super::failures::MAX_FAILURES;
use super::job::{Node, Verdict};
use super::{Archive, JobId, Key, Scheduler};

impl Scheduler {
    /// Has an output computed again. It may come out differently, so the live jobs that used it
    /// start over.
    pub(super) fn forget_output(&mut self, folder: &str, archive: &impl Archive) -> Result<()> {
        let Some(key) = Key::of_folder(folder) else { return Ok(()) };
        if self.load_task(&key, archive)?.output.as_ref().is_some_and(|own| own.folder == folder) {
            self.edit_task(&key).output = None;
        }
        let users = self.saved.jobs.iter().filter_map(|(&id, job)| {
            let mut nodes = 0..job.record.nodes.len();
            Some((id, nodes.find(|&n| job.output(n).is_some_and(|own| own.folder == folder))?))
        });
        for (id, node) in users.collect::<Vec<_>>() {
            self.recompute(id, node);
        }
        self.fail_jobs_that_read(folder);
        Ok(())
    }

    /// No task of theirs can bring back an upload, or another job's model.
    fn fail_jobs_that_read(&mut self, folder: &str) {
        let readers = self.saved.jobs.iter().filter_map(|(&id, job)| {
            let lost = job.record.stand_ins.iter().find(|it| it.folder == folder)?;
            Some((id, format!("the stored copy of {} is damaged; submit the job again", lost.path)))
        });
        for (id, message) in readers.collect::<Vec<_>>() {
            self.end_job(id, Verdict::Failed { node: None, message, bad_input: false });
        }
    }

    /// An output that is lost again and again points to its writer, and in the end fails the job.
    fn recompute(&mut self, id: JobId, node: usize) {
        self.log(id, Some(node), "its output is damaged, and will be computed again");
        self.release_tasks(id);
        let job = self.edit_job(id);
        let writer = job.output(node).map(|output| output.worker.clone()).unwrap_or_default();
        job.record.start_over();
        let losses = *job.record.lost_outputs.entry(node).and_modify(|n| *n += 1).or_insert(1);
        self.jobs_to_advance.insert(id);
        if losses >= MAX_FAILURES {
            let message =
                format!("its output was gone or damaged {losses} times; check the storage");
            self.end_job(id, Verdict::Failed { node: Some(node), message, bad_input: false });
        } else if losses > 1 && self.is_attached(&writer) {
            let reason = "what it writes does not arrive whole; is the shared folder mounted?";
            let text = self.set_aside(&writer, reason, None);
            self.log(id, Some(node), &text);
        }
    }

    pub(super) fn advance_jobs(&mut self, archive: &impl Archive) -> Result<()> {
        self.pool = self.count_devices();
        for (&required, jobs) in &mut self.awaiting_device {
            if self.pool.choose(required).is_ok() {
                self.jobs_to_advance.extend(std::mem::take(jobs));
            }
        }
        while let Some(id) = self.jobs_to_advance.pop_first() {
            let Some(job) = self.saved.jobs.get(&id) else { continue };
            // Parents come first in a plan, so one pass goes through any chain of reused tasks.
            for node in 0..job.record.nodes.len() {
                self.unblock(id, node, archive)?;
                self.collect(id, node);
            }
            let job = &self.saved.jobs[&id];
            if job.open_round().is_some() {
                self.judge_round(id);
            } else if job.record.nodes.iter().all(Node::is_settled) {
                self.end_job(id, Verdict::Succeeded);
            }
        }
        Ok(())
    }

    /// Gives a node its key, if everything that enters it is known.
    fn unblock(&mut self, id: JobId, node: usize, archive: &impl Archive) -> Result<()> {
        let job = &self.saved.jobs[&id];
        if job.record.nodes[node] != Node::Blocked || job.blocker(node).is_some() {
            return Ok(());
        }
        // A job that insists on a kind of device learns at once that the cluster lacks it.
        let required = job.plan.job().required_device();
        let needs_device_kind = required.is_some() || job.plan.tasks()[node].kind.uses_tensors();
        if needs_device_kind && job.record.execution.is_none() {
            let Ok(kind) = self.pool.choose(required) else {
                self.awaiting_device.entry(required).or_default().insert(id);
                return Ok(());
            };
            let job = self.edit_job(id);
            job.record.execution = Some(job.plan.job().execution(kind));
            self.log(id, None, &format!("will train on {kind}"));
        }
        let job = self.edit_job(id);
        let digests = job.input_digests(node);
        let reading = format!("{id}.{}", job.record.rereadings);
        let key = Key(job.plan.tasks()[node].key(&reading, &digests, job.record.execution));
        let key = self.reusable_key(id, node, key, archive)?;
        let job = self.edit_job(id);
        job.record.nodes[node] = Node::Wanted(key.clone());
        let position = job.position(id, node);
        let task = self.load_task(&key, archive)?;
        task.wanted_by.insert(position);
        let other = task.wanted_by.iter().find(|other| other.job != id);
        if let Some(other) = other.filter(|_| task.output.is_none()) {
            let text = format!("shared with {}", other.job);
            self.log(id, Some(node), &text);
        }
        Ok(())
    }

    /// Takes over a task's output, if it has one.
    fn collect(&mut self, id: JobId, node: usize) {
        let job = &self.saved.jobs[&id];
        let Node::Wanted(key) = &job.record.nodes[node] else { return };
        let task = self.saved.tasks.get_mut(key).expect("a wanted task is loaded");
        let Some(output) = task.output.clone() else { return };
        task.wanted_by.remove(&job.position(id, node));
        self.changed_tasks.insert(key.clone());
        let text = match output.job {
            job if job == id => format!("done in {:.1} s", output.outcome.seconds),
            job => format!("reused from {job}"),
        };
        self.log(id, Some(node), &text);
        self.edit_job(id).record.nodes[node] = Node::Done(Box::new(output));
    }
}
