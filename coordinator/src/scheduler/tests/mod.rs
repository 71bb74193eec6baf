//! The real scheduler and store, driven by scripted workers on a scripted clock.

mod faults;
mod placement;
mod sharing;
mod simulation;

use std::collections::BTreeMap;
use std::path::Path;

use mmt_proto::rank_report::Body;
use mmt_proto::{
    Cause, Checkpoint, Device, DeviceKind, Empty, Failed, Finished, HeldRank, Hello, JobStatus,
    Launch, PROTOCOL_VERSION, RankReport, TaskStatus, coordinator_message,
};
use mmt_spec::{Outcome, Plan, TaskKind};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use super::{Event, JobId, Scheduler};
use crate::store::Store;

const PATIENCE_MS: u64 = 10_000;

/// A job of two stages, `one` and `two`, with eight shards each. `changes` are JSON pointers.
pub fn job(changes: &[(&str, Value)]) -> mmt_spec::Job {
    let data = |seed: u32| json!([{"format": "synthetic", "dialogues": 10, "seed": seed}]);
    let stage = |name: &str, data: &str| {
        json!({
            "name": name, "steps": 100, "batch": {"tokens": 512, "shards": 8},
            "losses": {"sent": {"task": "translate", "data": data}},
        })
    };
    let mut job = json!({
        "name": "test", "seed": 1, "languages": {"source": "en", "target": "de"},
        "data": {"news": data(1), "chat": data(2)},
        "stages": [stage("one", "news"), stage("two", "chat")],
        "evaluate": {"data": "chat"},
        "resources": {},
    });
    for (pointer, value) in changes {
        *job.pointer_mut(pointer).expect(pointer) = value.clone();
    }
    serde_json::from_value(job).unwrap()
}

pub fn hello(name: &str, kind: DeviceKind, count: usize) -> Hello {
    let word = if kind == DeviceKind::Cuda { "cuda" } else { "cpu" };
    let device = |n| Device { kind: kind.into(), name: format!("{word}:{n}"), ..Device::default() };
    Hello {
        protocol_version: PROTOCOL_VERSION,
        name: name.into(),
        devices: (0..count).map(device).collect(),
        cuda_build: kind == DeviceKind::Cuda,
        ranks: Vec::new(),
    }
}

/// A rank's process, as its worker knows it.
#[derive(Clone)]
struct Process {
    worker: String,
    launch: Launch,
    contacts: Option<Vec<String>>,
    told_to_die: bool,
}

impl Process {
    fn kind(&self) -> TaskKind {
        serde_json::from_str(&self.launch.work.as_ref().unwrap().kind_json).unwrap()
    }

    fn trains(&self, stage: &str) -> bool {
        matches!(self.kind(), TaskKind::Train(train) if train.stage == stage)
    }

    /// A fingerprint's digest follows from its sources, and any other from its task's key.
    fn finished(&self) -> Body {
        let digest = match self.kind() {
            TaskKind::Fingerprint(task) => crate::json(task),
            _ => self.launch.output.split('/').nth(1).unwrap().to_owned(),
        };
        let outcome =
            Outcome { steps: 100, weights_sha256: Some(digest.clone()), ..Outcome::default() };
        Body::Finished(Finished { digest, outcome_json: crate::json(outcome) })
    }

    fn checkpoint(&self, step: u64) -> Body {
        Body::Checkpoint(Checkpoint { step, folder: format!("{}/{step}", self.launch.checkpoints) })
    }
}

fn failed(cause: Cause, message: &str) -> Body {
    Body::Failed(Failed::new(cause, message))
}

fn killed() -> Body {
    Body::Killed(Empty {})
}

struct Cluster {
    scheduler: Scheduler,
    store: Store,
    now_ms: u64,
    /// The workers that are up.
    workers: BTreeMap<String, Hello>,
    /// By worker and device.
    processes: BTreeMap<(String, u32), Process>,
    /// The last report from each device whose process has ended.
    ended: BTreeMap<(String, u32), RankReport>,
    /// Rank 0 of every attempt so far.
    launched: Vec<Process>,
    removed: Vec<String>,
}

impl Cluster {
    fn new(workers: &[(&str, DeviceKind, usize)]) -> Self {
        let store = Store::open(Path::new(":memory:")).unwrap();
        let mut cluster = Self {
            scheduler: Scheduler::new(
                store.load().unwrap(),
                PATIENCE_MS,
                StdRng::seed_from_u64(0),
                0,
            ),
            store,
            now_ms: 0,
            workers: BTreeMap::new(),
            processes: BTreeMap::new(),
            ended: BTreeMap::new(),
            launched: Vec::new(),
            removed: Vec::new(),
        };
        for &(name, kind, count) in workers {
            cluster.start_worker(hello(name, kind, count));
        }
        cluster.pass_ms(1_000);
        cluster
    }

    /// Applies an event, and holds every decision to what workers rely on.
    fn apply(&mut self, event: Event) {
        let decisions = self.scheduler.handle(event, self.now_ms);
        self.store.commit(self.scheduler.saved(), &decisions).unwrap();
        self.removed.extend(decisions.remove);
        for (worker, message) in decisions.send {
            if !self.scheduler.is_attached(&worker) {
                continue;
            }
            let here = self.processes.values_mut().filter(|process| process.worker == worker);
            match message {
                coordinator_message::Body::Launch(launch) => self.launch(worker, *launch),
                coordinator_message::Body::Contacts(all) => here
                    .filter(|process| process.launch.attempt == all.attempt)
                    .for_each(|process| process.contacts = Some(all.contacts.clone())),
                coordinator_message::Body::Kill(kill) => here
                    .filter(|process| process.launch.attempt == kill.attempt)
                    .for_each(|process| process.told_to_die = true),
                coordinator_message::Body::Welcome(_) => panic!("the service sends that"),
            }
        }
    }

    fn launch(&mut self, worker: String, launch: Launch) {
        let device = &self.workers[&worker].devices[launch.device as usize];
        if let Some(execution) = &launch.work.as_ref().unwrap().execution_json {
            assert_eq!(execution.contains("cuda"), device.kind() == DeviceKind::Cuda);
        }
        for folder in launch.resume.iter().chain(launch.inputs.values()) {
            assert!(!self.was_removed(folder), "{folder} is needed, and was removed");
        }
        let process =
            Process { worker: worker.clone(), launch, contacts: None, told_to_die: false };
        if process.launch.rank == 0 {
            let last = self.launched.last().map_or(0, |last| last.launch.attempt);
            assert!(process.launch.attempt > last, "an attempt's number is used again");
            self.launched.push(process.clone());
        }
        let place = (worker, process.launch.device);
        self.ended.remove(&place);
        let before = self.processes.insert(place, process);
        assert!(before.is_none(), "a device is given twice");
    }

    fn was_removed(&self, folder: &str) -> bool {
        self.removed.iter().any(|removed| Path::new(folder).starts_with(removed))
    }

    /// Ticks only when the scheduler has asked for it.
    fn pass_ms(&mut self, duration_ms: u64) {
        let end_ms = self.now_ms + duration_ms;
        while let Some(at_ms) = self.scheduler.wake_at_ms().filter(|&at_ms| at_ms <= end_ms) {
            self.now_ms = self.now_ms.max(at_ms);
            self.apply(Event::Tick);
        }
        self.now_ms = end_ms;
    }

    fn start_worker(&mut self, hello: Hello) {
        self.workers.insert(hello.name.clone(), hello.clone());
        self.attach(&hello.name);
    }

    /// Lists the worker's ranks and repeats their last reports, as the daemon does.
    fn attach(&mut self, name: &str) {
        let ended: Vec<_> =
            self.ended.clone().into_iter().filter(|((w, _), _)| w == name).collect();
        let running = self.processes.values().filter(|process| process.worker == name);
        let ranks = (running
            .map(|Process { launch, .. }| (launch.attempt, launch.rank, launch.device)))
        .chain(ended.iter().map(|((_, device), last)| (last.attempt, last.rank, *device)))
        .map(|(attempt, rank, device)| HeldRank { attempt, rank, device });
        self.apply(Event::Attach(Hello { ranks: ranks.collect(), ..self.workers[name].clone() }));
        for ((worker, _), report) in ended {
            self.apply(Event::Report { worker, report });
        }
    }

    /// Its processes live on.
    fn cut_off(&mut self, name: &str) {
        if self.scheduler.is_attached(name) {
            self.apply(Event::Detach { worker: name.into() });
        }
    }

    fn kill_worker(&mut self, name: &str) {
        self.workers.remove(name);
        self.processes.retain(|(worker, _), _| worker != name);
        self.ended.retain(|(worker, _), _| worker != name);
        self.cut_off(name);
    }

    /// The coordinator is killed, and a new one starts from the store, with no worker attached.
    fn restart(&mut self) {
        let random = StdRng::seed_from_u64(self.now_ms);
        self.scheduler =
            Scheduler::new(self.store.load().unwrap(), PATIENCE_MS, random, self.now_ms);
    }

    fn attach_all(&mut self) {
        for name in self.workers.clone().keys() {
            if !self.scheduler.is_attached(name) {
                self.attach(name);
            }
        }
    }

    fn submit(&mut self, changes: &[(&str, Value)]) -> JobId {
        let idempotency_key = self.scheduler.saved().jobs.len().to_string();
        let plan = Box::new(Plan::new(job(changes)).unwrap());
        self.apply(Event::Submit { plan, idempotency_key: idempotency_key.clone() });
        self.scheduler.submission(&idempotency_key).unwrap()
    }

    fn report(&mut self, from: &Process, body: Body) {
        let Launch { attempt, rank, device, .. } = from.launch;
        let report = RankReport { attempt, rank, body: Some(body) };
        let place = (from.worker.clone(), device);
        if report.is_last() && self.processes.get(&place).is_some_and(|p| p.launch == from.launch) {
            self.processes.remove(&place);
            self.ended.insert(place, report.clone());
        }
        if self.scheduler.is_attached(&from.worker) {
            self.apply(Event::Report { worker: from.worker.clone(), report });
        }
    }

    /// Ends processes as healthy ones do, until none is left that `chosen` picks.
    fn finish(&mut self, chosen: impl Fn(&Process) -> bool) {
        while let Some(process) = self.processes.values().find(|p| chosen(p)).cloned() {
            self.report(&process, if process.told_to_die { killed() } else { process.finished() });
        }
    }

    fn finish_all(&mut self) {
        self.finish(|_| true);
    }

    /// Finishes everything but `stage`, and gives the ranks that then run it.
    fn reach(&mut self, stage: &str) -> Vec<Process> {
        self.finish(|process| process.told_to_die || !process.trains(stage));
        let mut ranks: Vec<_> = self.processes.values().cloned().collect();
        ranks.sort_by_key(|process| (process.launch.attempt, process.launch.rank));
        ranks
    }

    fn status(&self, job: JobId) -> JobStatus {
        self.scheduler.status(job).unwrap()
    }

    fn task(&self, job: JobId, name: &str) -> TaskStatus {
        self.status(job).tasks.into_iter().find(|task| task.name == name).unwrap()
    }

    fn attempts_at(&self, stage: &str) -> usize {
        self.launched.iter().filter(|process| process.trains(stage)).count()
    }
}
