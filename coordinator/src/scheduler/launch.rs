//! Starting an attempt.

use std::path::Path;

use mmt_artifacts::TASKS_FOLDER;
use mmt_proto::coordinator_message::Body;
use mmt_proto::{Launch, StandIn, Work};
use mmt_spec::DeviceKind;
use rand::Rng;

use super::growth::Pace;
use super::pool::Demand;
use super::spread::Throughput;
use super::task::{Attempt, Placement, Progress, Rank};
use super::workers::Holder;
use super::{AttemptId, Job, Key, Scheduler};
use crate::curve::{CurveUpdate, Restart};

/// How long a stage will wait for a device that any other kind of task holds.
pub const BRIEF_TASK_MS: u64 = 60_000;

impl Scheduler {
    pub(super) fn launch(&mut self, key: &Key, demand: &Demand, kind: DeviceKind, width: usize) {
        let (id, name) = self.next_attempt();
        let placements = self.place_ranks(kind, width);
        let (lead, checkpoints) =
            (self.saved.tasks[key].lead(), &self.saved.tasks[key].checkpoints);
        let (job, node) = (&self.saved.jobs[&lead.job], lead.node);
        let step = checkpoints.first().map_or(0, |checkpoint| checkpoint.step);
        let attempt = Attempt {
            id,
            folder: format!("{TASKS_FOLDER}/{}/{name}", key.0),
            job: lead.job,
            keep_checkpoints: job.plan.job().checkpoint.keep.max(1),
            ranks: placements.into_iter().map(Rank::new).collect(),
            result: None,
            failure: None,
            interruption: None,
            kill_at_ms: None,
            deadline_ms: None,
            pace: Pace::new(self.now_ms, step),
            throughput: Throughput::default(),
        };
        let roles = job.plan.tasks()[node].parents.iter().map(|parent| parent.role.to_string());
        let launch = Launch {
            attempt: id.0,
            work: Some(work(job, node)),
            inputs: roles.zip(job.inputs(node).map(|input| input.folder.clone())).collect(),
            output: attempt.output_folder(),
            checkpoints: attempt.checkpoints_folder(),
            resume: checkpoints.iter().map(|checkpoint| checkpoint.folder.clone()).collect(),
            stand_ins: stand_ins(job, node),
            ..Launch::default()
        };
        self.last_served.insert(job.record.owner.clone(), id);
        let brief_until_ms = if demand.is_stage { 0 } else { self.now_ms + BRIEF_TASK_MS };
        self.start_ranks(launch, &attempt.ranks, brief_until_ms);
        let counts = self.pool.counts_mut(kind);
        counts.free -= width;
        counts.brief_until_ms = counts.brief_until_ms.max(brief_until_ms);

        let start = if step == 0 { "started".into() } else { format!("resumed from step {step}") };
        self.log_task(key, &format!("{start} on {}", attempt.device_names().join(", ")));
        if demand.is_stage {
            let reason = self.saved.tasks[key].restart_reason();
            self.decisions
                .curve_updates
                .push((key.clone(), CurveUpdate::Start(Restart { step, reason })));
        }
        self.running.insert(id, key.clone());
        self.decisions.launched.push(attempt.folder.clone());
        let task = self.edit_task(key);
        task.progress =
            Progress { step, total_steps: task.progress.total_steps, ..Progress::default() };
        task.scratch.push(attempt.folder.clone());
        (task.attempt, task.interruption) = (Some(attempt), None);
    }

    pub fn next_attempt_id(&self) -> AttemptId {
        AttemptId(self.saved.last_attempt.0 + 1)
    }

    /// Takes a new attempt's number, and gives it with the name of its folder.
    pub(super) fn next_attempt(&mut self) -> (AttemptId, String) {
        let id = self.next_attempt_id();
        (self.saved.last_attempt, self.decisions.save_cluster) = (id, true);
        // A store that is restored from a backup uses numbers again, so the name has the time too.
        (id, format!("{}-{}-{}", self.saved.cluster, self.now_ms, id.0))
    }

    /// Claims the ranks' devices, and sends each its own copy of `launch`.
    pub(super) fn start_ranks(&mut self, mut launch: Launch, ranks: &[Rank], brief_until_ms: u64) {
        launch.ranks = ranks.len() as u32;
        launch.secret = hex::encode(self.random.random::<[u8; 16]>());
        let attempt = AttemptId(launch.attempt);
        for (rank, Rank { placement, .. }) in ranks.iter().enumerate() {
            let worker = self.workers.get_mut(&placement.worker).expect("its worker is attached");
            let holder = Holder { attempt, rank, brief_until_ms, ..Holder::default() };
            worker.slots[placement.device].holder = Some(holder);
            let launch =
                Launch { rank: rank as u32, device: placement.device as u32, ..launch.clone() };
            self.decisions.send.push((placement.worker.clone(), Body::Launch(Box::new(launch))));
        }
    }

    /// Takes free devices from as few workers as possible: the tightest fit if one worker has
    /// enough, which keeps roomy ones whole, and otherwise the roomiest first. Workers whose last
    /// attempt failed come after all others.
    fn place_ranks(&self, kind: DeviceKind, count: usize) -> Vec<Placement> {
        let mut rooms: Vec<_> = (self.workers.iter())
            .map(|(name, worker)| (name, worker, worker.free_slots(kind).count()))
            .filter(|&(name, _, free)| free > 0 && self.serves(name))
            .collect();
        let mut placements = Vec::new();
        while placements.len() < count {
            let missing = count - placements.len();
            let best = (0..rooms.len()).min_by_key(|&index| {
                let (name, _, free) = rooms[index];
                (self.streaks.contains_key(name), free < missing, free.abs_diff(missing))
            });
            let (name, worker, _) = rooms.remove(best.expect("the free devices were counted"));
            placements.extend(worker.free_slots(kind).take(missing).map(|(device, slot)| {
                Placement {
                    worker: name.clone(),
                    device,
                    name: format!("{name}/{}", slot.device.name),
                }
            }));
        }
        placements
    }
}

fn stand_ins(job: &Job, node: usize) -> Vec<StandIn> {
    let paths = job.plan.tasks()[node].kind.paths();
    let all = job.record.stand_ins.iter().cloned();
    all.filter(|it| paths.iter().any(|path| path == Path::new(&it.written)))
        .map(|it| StandIn { written: it.written, path: it.path, folder: it.folder, name: it.name })
        .collect()
}

fn work(job: &Job, node: usize) -> Work {
    let (kind, settings) = (&job.plan.tasks()[node].kind, job.plan.job());
    Work {
        kind_json: crate::json::json(kind),
        execution_json: job.record.execution.filter(|_| kind.uses_tensors()).map(crate::json::json),
        checkpoint_json: crate::json::json(settings.checkpoint),
        graphs: settings.graphs,
        trace_json: settings.trace.map(crate::json::json),
    }
}
