//! What ranks report.

use mmt_proto::rank_report::Body;
use mmt_proto::{Cause, Contacts, Failed, Finished, RankReport, coordinator_message};
use mmt_spec::Validation;

use super::report::describe;
use super::stop::Interruption;
use super::task::{Checkpoint, Progress, Rank};
use super::{AttemptId, Key, Scheduler, printable, timing};
use crate::curve::CurveUpdate;

impl Scheduler {
    pub(super) fn receive(&mut self, worker: &str, report: RankReport) {
        let (attempt, rank) = (AttemptId(report.attempt), report.rank as usize);
        if report.is_last() {
            self.release_device(worker, attempt, rank);
        }
        let Some(key) = self.task_of_rank(worker, attempt, rank) else {
            if let Some(body) = report.body {
                self.hear_probe(attempt, worker, rank, body);
            }
            return;
        };
        match report.body {
            Some(Body::Contact(contact)) => self.relay_contact(&key, rank, contact),
            Some(Body::Log(text)) if rank == 0 => self.log_task(&key, &text),
            Some(Body::Log(text)) => self.log_task(&key, &format!("rank {rank}: {text}")),
            Some(Body::Progress(progress)) if rank == 0 => self.record_progress(&key, progress),
            Some(Body::ValidationJson(json)) if rank == 0 => self.record_validation(&key, &json),
            Some(Body::Checkpoint(mmt_proto::Checkpoint { step, folder })) if rank == 0 => {
                self.commit_checkpoint(&key, Checkpoint { step, folder });
            }
            Some(Body::Transport(transport)) => self.record_transport(&key, rank, &transport),
            Some(Body::Timing(timing)) => {
                self.task_mut(&key).current().ranks[rank].recent.note(timing);
            }
            Some(Body::StalledSecs(secs)) => self.record_stall(&key, rank, secs),
            Some(Body::Stopped(_)) => {
                self.end_rank(&key, rank);
                // Only a worker that is leaving stops a rank unasked.
                self.stop(&key, Interruption::Leave(worker.into()));
            }
            Some(Body::Finished(finished)) => self.finish_rank(&key, rank, finished),
            Some(Body::Failed(failed)) => self.fail_rank(&key, rank, failed),
            Some(Body::Killed(_)) if self.task_mut(&key).current().failure.is_some() => {
                self.end_rank(&key, rank);
            }
            Some(Body::Killed(_)) => {
                self.fail_rank(&key, rank, Failed::new(Cause::Crash, "its worker stopped it"));
            }
            _ => {}
        }
    }

    /// The task of a rank that belongs to a current attempt, runs on `worker` and has not ended.
    fn task_of_rank(&self, worker: &str, attempt: AttemptId, rank: usize) -> Option<Key> {
        let key = self.running.get(&attempt)?;
        let rank = self.saved.tasks[key].attempt.as_ref()?.ranks.get(rank)?;
        (rank.placement.worker == worker && !rank.ended).then(|| key.clone())
    }

    fn relay_contact(&mut self, key: &Key, rank: usize, contact: String) {
        let attempt = self.task_mut(key).current();
        attempt.ranks[rank].contact = Some(contact);
        let Some(contacts) = Rank::contacts(&attempt.ranks) else {
            return;
        };
        let contacts = Contacts { attempt: attempt.id.0, contacts };
        self.tell_ranks(key, coordinator_message::Body::Contacts(contacts));
    }

    fn record_progress(&mut self, key: &Key, progress: mmt_proto::Progress) {
        let mmt_proto::Progress { step, total_steps, loss, tokens_per_second, steps_json } =
            progress;
        let now_ms = self.now_ms;
        let task = self.task_mut(key);
        let pace = &mut task.current().pace;
        pace.note(now_ms, step);
        let seconds_left = pace.seconds_left(now_ms, step, total_steps);
        task.progress = Progress { step, total_steps, loss, tokens_per_second, seconds_left };
        for json in steps_json {
            match serde_json::from_str(&json) {
                Ok(metrics) => {
                    self.task_mut(key).current().throughput.note(&metrics);
                    self.decisions.curve_updates.push((key.clone(), CurveUpdate::Step(metrics)))
                }
                Err(error) => return self.log_task(key, &format!("cannot read a step: {error}")),
            }
        }
        self.try_narrow(key);
    }

    /// The log keeps what the status shows only while the stage runs.
    fn record_transport(&mut self, key: &Key, rank: usize, transport: &str) {
        let ranks = &mut self.task_mut(key).current().ranks;
        let before = timing::transport(ranks);
        ranks[rank].transport = printable(transport);
        let all = timing::transport(ranks);
        if all != before {
            self.log_task(key, &format!("the ranks exchange gradients over {all}"));
        }
    }

    fn record_stall(&mut self, key: &Key, rank: usize, secs: u64) {
        let attempt = self.task_mut(key).current();
        attempt.ranks[rank].stalled = secs > 0;
        if attempt.failure.is_none() && attempt.ranks.iter().all(|r| r.stalled || r.ended) {
            let message = format!("no rank made progress for {secs} seconds (see --hang-timeout)");
            self.log_task(key, &message);
            self.fail_attempt(key, Failed::new(Cause::Transient, message), None);
        }
    }

    fn record_validation(&mut self, key: &Key, json: &str) {
        match serde_json::from_str::<Validation>(json) {
            Ok(repeated) if self.saved.tasks[key].validation.as_ref() == Some(&repeated) => {}
            Ok(validation) => {
                let best = if validation.best { ", the best so far" } else { "" };
                self.log_task(key, &format!("validation: {}{best}", describe(&validation)));
                self.decisions
                    .curve_updates
                    .push((key.clone(), CurveUpdate::Validation(validation.clone())));
                self.task_mut(key).validation = Some(validation);
            }
            Err(error) => self.log_task(key, &format!("cannot read a validation: {error}")),
        }
    }

    fn commit_checkpoint(&mut self, key: &Key, new: Checkpoint) {
        let task = self.edit_task(key);
        // The folder will be removed one day, so it has to be this attempt's own.
        let is_own = new.folder.starts_with(&format!("{}/", task.current().checkpoints_folder()));
        if !is_own || task.checkpoints.iter().any(|known| known.folder == new.folder) {
            return;
        }
        if task.checkpoints.first().is_none_or(|newest| newest.step < new.step) {
            (task.failures, task.storage_failures) = (0, 0);
        }
        task.progress.step = task.progress.step.max(new.step);
        // An attempt redoes the steps of a checkpoint only if it could not use it.
        let step = new.step;
        let mut dropped: Vec<_> = task.checkpoints.extract_if(.., |old| old.step >= step).collect();
        task.checkpoints.insert(0, new);
        let keep = task.current().keep_checkpoints.min(task.checkpoints.len());
        dropped.extend(task.checkpoints.drain(keep..));
        let ranks = task.current().ranks.clone();
        self.end_failure_streaks(&ranks);
        self.decisions.remove.extend(dropped.into_iter().map(|checkpoint| checkpoint.folder));
        self.log_task(key, &format!("checkpoint at step {step}"));
    }

    fn finish_rank(&mut self, key: &Key, rank: usize, finished: Finished) {
        if rank == 0 {
            match serde_json::from_str(&finished.outcome_json) {
                Ok(outcome) => {
                    self.edit_task(key).current().result = Some((finished.digest, outcome))
                }
                Err(error) => {
                    let message = format!("cannot read the task's outcome: {error}");
                    return self.fail_rank(key, rank, Failed::new(Cause::Transient, message));
                }
            }
        }
        self.end_rank(key, rank);
    }
}
