//! Starting the tasks that are ready, oldest job first.

use mmt_proto::coordinator_message::Body;
use mmt_proto::{Launch, Work};
use mmt_spec::TaskKind;
use rand::Rng;

use super::pool::Demand;
use super::task::{Attempt, Progress, Rank, Seat};
use super::wait::Wait;
use super::workers::Holder;
use super::{AttemptId, Job, JobId, Key, Scheduler};

impl Scheduler {
    pub(super) fn launch_tasks(&mut self) {
        let mut pool = self.pool();
        for id in self.live.clone() {
            for (node, key) in self.saved.jobs[&id].wanted() {
                let task = &self.saved.tasks[&key];
                if task.attempt.is_some() {
                    continue;
                }
                let demand = demand(id, &self.saved.jobs[&id], node);
                let placed = if self.now_ms < task.retry_at_ms {
                    self.timers_ms.insert(task.retry_at_ms);
                    demand.kind.inspect(|&kind| pool.reserve(kind, id));
                    Err(Wait::BackOff)
                } else {
                    pool.place(&demand)
                };
                match placed {
                    Ok(seats) => self.launch(&demand, node, &key, seats),
                    Err(wait) => {
                        if let Wait::MoreSoon { until_ms } = wait {
                            self.timers_ms.insert(until_ms);
                        }
                        self.job_mut(id).waits[node] = Some(wait);
                    }
                }
            }
        }
    }

    fn launch(&mut self, demand: &Demand, node: usize, key: &Key, seats: Vec<Seat>) {
        self.saved.last_attempt = AttemptId(self.saved.last_attempt.0 + 1);
        let (id, job) = (self.saved.last_attempt, &self.saved.jobs[&demand.job]);
        let attempt = Attempt {
            id,
            // The time keeps apart the attempts of two state folders that share their artifacts.
            folder: format!("tasks/{}/{}-{}", key.0, self.now_ms, id.0),
            keep_checkpoints: job.plan.job().checkpoint.keep.max(1),
            ranks: seats
                .into_iter()
                .map(|seat| Rank { seat, contact: None, ended: false })
                .collect(),
            result: None,
            failure: None,
        };
        let checkpoints = &self.saved.tasks[key].checkpoints;
        let roles = job.plan.tasks()[node].parents.iter().map(|parent| parent.role.to_string());
        let launch = Launch {
            attempt: id.0,
            rank: 0,
            ranks: attempt.ranks.len() as u32,
            device: 0,
            work: Some(work(job, node)),
            inputs: roles.zip(job.inputs(node).map(|input| input.folder.clone())).collect(),
            output: attempt.output_folder(),
            checkpoints: attempt.checkpoints_folder(),
            resume: checkpoints.iter().map(|checkpoint| checkpoint.folder.clone()).collect(),
            secret: hex::encode(self.random.random::<[u8; 16]>()),
        };
        for (rank, Rank { seat, .. }) in attempt.ranks.iter().enumerate() {
            let worker = self.workers.get_mut(&seat.worker).expect("seats are of attached workers");
            let brief_until_ms = demand.brief_until_ms(self.now_ms);
            worker.slots[seat.device].holder =
                Some(Holder { attempt: id, rank, process_is_gone: false, brief_until_ms });
            let launch = Launch { rank: rank as u32, device: seat.device as u32, ..launch.clone() };
            self.decisions.send.push((seat.worker.clone(), Body::Launch(Box::new(launch))));
        }

        let step = checkpoints.first().map_or(0, |checkpoint| checkpoint.step);
        let start = if step == 0 { "started".into() } else { format!("resumed from step {step}") };
        self.log_task(key, &format!("{start} on {}", attempt.device_names().join(", ")));
        self.running.insert(id, key.clone());
        let task = self.edit_task(key);
        task.progress =
            Progress { step, total_steps: task.progress.total_steps, ..Progress::default() };
        task.scratch.push(attempt.folder.clone());
        task.attempt = Some(attempt);
    }
}

fn demand(id: JobId, job: &Job, node: usize) -> Demand {
    let task = &job.plan.tasks()[node];
    let execution = job.record.execution.filter(|_| task.kind.uses_tensors());
    Demand {
        job: id,
        kind: execution.map(|execution| execution.device),
        ranks: task.ranks(&job.plan.job().resources),
        brief: !matches!(task.kind, TaskKind::Train(_)),
    }
}

fn work(job: &Job, node: usize) -> Work {
    let (kind, settings) = (&job.plan.tasks()[node].kind, job.plan.job());
    Work {
        kind_json: crate::json(kind),
        execution_json: job.record.execution.filter(|_| kind.uses_tensors()).map(crate::json),
        checkpoint_json: crate::json(settings.checkpoint),
        graphs: settings.graphs,
    }
}
