//! Random histories. A failure names its seed, and replays from it.
//!
//! [`Cluster`] checks each decision: no device is given twice, no attempt's number is reused, no
//! worker out of service gets work, and nothing that is needed has been removed. This file adds what
//! holds for a history as a whole.

use mmt_proto::DeviceKind::{Cpu, Cuda};
use mmt_proto::State;
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::*;
use crate::scheduler::Archive;
use crate::scheduler::availability::MAX_WORKER_FAILURES;

/// `MMT_HISTORIES` sets another number, for a quick look or a long search.
const HISTORIES: u64 = 2_000;
const EVENTS: usize = 160;
const ENDLESS_STEPS: u64 = 1_000_000;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
/// Each must turn up in the logs of one history in 200, or the simulation has stopped reaching it.
const LOG_PHRASES: [&str; 19] = [
    "] succeeded",
    "] failed",
    "] cancelled",
    "] resumed\n",
    "preempted by",
    "growing",
    "going back to",
    "mostly wait for each other",
    "shrinking",
    "which is drained",
    "which is leaving",
    "did not stop in time",
    "is set aside, after",
    "is set aside: not mounted",
    "is set aside: unknown field",
    "failed: disk full",
    "will be computed again",
    "round 2:",
    "the sweep goes on",
];

struct History<'a> {
    cluster: Cluster,
    plans: &'a [Plan],
    random: StdRng,
    jobs: Vec<JobId>,
    /// Processes of attempts that are over, whose messages may still be on their way.
    dead_ranks: Vec<Process>,
    /// The outputs of attempts in which a rank failed, was lost or was told to die.
    spoilt: BTreeSet<String>,
}

impl History<'_> {
    fn step(&mut self) {
        let doomed = self.cluster.processes.values().filter(|process| process.told_to_die);
        self.spoilt.extend(doomed.map(|process| process.launch.output.clone()));
        let process = self.cluster.processes.values().choose(&mut self.random).cloned();
        let worker = NAMES.choose(&mut self.random).unwrap().to_string();
        match (self.random.random_range(0..100), process) {
            (0..6, _) => self.act_as_user(),
            (6..9, _) => self.toggle_worker(&worker),
            (9..10, _) => self.cluster.restart(),
            (10..11, _) => self.cluster.cut_off(&worker),
            (11..12, _) => self.cluster.apply(Event::Drain { worker }),
            (12..15, _) => self.cluster.apply(Event::Reinstate { worker }),
            (15..16, _) => self.cluster.apply(Event::Leaving { worker }),
            (16..21, _) => self.cluster.attach_all(),
            (21..23, _) => self.send_late_report(),
            (23..24, _) => self.cluster.pass_ms(130_000),
            (24..30, _) => self.cluster.finish(|process| !process.kind().uses_tensors()),
            (30..38, _) => self.train(),
            (38..39, _) => self.fill_disk(),
            (39..41, _) => self.toggle_mount(worker),
            (41..42, Some(process)) => self.fail_through_no_fault_of_the_task(&process),
            (42..43, Some(process)) => self.crash_repeatedly(&process.worker),
            (43..44, _) => self.probe(&worker),
            (44..45, _) => self.train_at_length(),
            (45..46, _) => self.submit_narrow_twin(&worker),
            (46..52, _) | (_, None) => self.cluster.pass_ms(self.random.random_range(0..4_000)),
            (_, Some(process)) => self.act_as_rank(&process),
        }
    }

    fn act_as_user(&mut self) {
        let job = *self.jobs.choose(&mut self.random).unwrap();
        let record = self.cluster.state.store.job(job).unwrap().1;
        let is_resumable = record.end.is_some() && !record.has_succeeded() && !record.discarded;
        match self.random.random_range(0..10) {
            0 => self.cluster.apply(Event::Cancel(job)),
            1 => self.collect_garbage(&[job]),
            2 => self.collect_garbage(&[]),
            3..8 if is_resumable => self.cluster.resume(job),
            _ => self.submit(),
        }
    }

    fn act_as_rank(&mut self, process: &Process) {
        let step = self.random.random_range(1..100);
        let body = match self.random.random_range(0..70) {
            0..5 => return self.fail(process),
            5..10 => process.checkpoint(step),
            10..11 => Body::StalledSecs(step % 2),
            11..62 if process.told_to_die => killed(),
            11..62 if process.told_to_stop => stopped(),
            11..30 if process.kind().train().is_some() => progress(step, ENDLESS_STEPS),
            _ => process.finished(),
        };
        self.cluster.report(process, body);
    }

    /// Every rank takes a step, and a while passes.
    fn train(&mut self) {
        for process in self.cluster.processes.clone().values() {
            self.cluster.report(process, progress(100, ENDLESS_STEPS));
        }
        self.cluster.pass_ms(self.random.random_range(0..6_000));
    }

    /// The stages train for long enough to be measured. More workers come, and each move finds the
    /// stages slower.
    fn train_at_length(&mut self) {
        let busy_share = *[0.1, 1.0].choose(&mut self.random).unwrap();
        self.cluster.attach_all();
        self.cluster.finish(|process| process.told_to_die || !process.kind().uses_tensors());
        for seconds in [1.0, 2.0, 4.0] {
            for _ in 0..3 {
                for process in self.cluster.processes.clone().values() {
                    self.cluster.report(process, timing(seconds, seconds * busy_share));
                    self.cluster.report(process, ten_steps(100, ENDLESS_STEPS, seconds));
                }
                self.cluster.pass_ms(8_000);
            }
            for name in NAMES {
                if !self.cluster.workers.contains_key(name) {
                    self.toggle_worker(name);
                }
            }
            self.cluster.pass_ms(3_000);
            self.cluster.finish(|process| process.told_to_stop);
        }
    }

    /// An urgent twin of a running job allows only one device. A new worker reads its data.
    fn submit_narrow_twin(&mut self, worker: &str) {
        let running = self.cluster.scheduler().running_tasks();
        let Some(task) = running.iter().find(|task| task.status.devices.len() > 1) else { return };
        let mut twin = self.cluster.scheduler().saved().jobs[&task.job].plan.job().clone();
        (twin.resources.min, twin.resources.max) = (1, Some(1));
        if !self.cluster.workers.contains_key(worker) {
            self.toggle_worker(worker);
        }
        self.jobs.push(self.cluster.submit_plan(3, Plan::new(twin).unwrap()));
        self.cluster.finish(|process| !process.kind().uses_tensors());
    }

    /// It is refused if a device is not free. Its ranks then suffer whatever any rank may.
    fn probe(&mut self, worker: &str) {
        self.cluster.probe(ProbeKind::AllReduce, &["a/cpu:1", &format!("{worker}/cpu:0")]);
    }

    fn submit(&mut self) {
        let plan = self.plans.choose(&mut self.random).unwrap().clone();
        let owner = ["a", "b", "c"][self.random.random_range(0..3)];
        self.jobs.push(self.cluster.submit_as(owner, self.random.random_range(0..3), plan));
    }

    fn toggle_worker(&mut self, name: &str) {
        if !self.cluster.workers.contains_key(name) {
            let kind = if name == "d" { Cuda } else { Cpu };
            return self.cluster.start_worker(hello(name, kind, self.random.random_range(1..4)));
        }
        for lost in self.cluster.processes.values().filter(|process| process.worker == name) {
            self.spoilt.insert(lost.launch.output.clone());
            self.dead_ranks.push(lost.clone());
        }
        self.cluster.kill_worker(name);
    }

    fn fail(&mut self, process: &Process) {
        let mut failure = Failed::new(Cause::Transient, "injected");
        match self.random.random_range(0..10) {
            0 => failure.set_cause(Cause::Permanent),
            1 if !process.told_to_stop => failure.set_cause(Cause::LostPeer),
            2 => failure.damaged_inputs.extend(process.launch.inputs.values().min().cloned()),
            3 => failure.damaged_inputs.extend(process.launch.resume.first().cloned()),
            _ => {}
        }
        // Its peers may have been told to stop, and rank 0's output then stands.
        if failure.cause() != Cause::LostPeer {
            self.spoilt.insert(process.launch.output.clone());
        }
        self.dead_ranks.push(process.clone());
        self.cluster.report(process, Body::Failed(failure));
    }

    fn crash_repeatedly(&mut self, worker: &str) {
        for _ in 0..MAX_WORKER_FAILURES {
            let mut processes = self.cluster.processes.values();
            let Some(process) = processes.find(|it| it.worker == worker).cloned() else { return };
            self.spoilt.insert(process.launch.output.clone());
            self.cluster.report(&process, failed(Cause::Crash, "a bad device"));
            self.cluster.pass_ms(6_000);
        }
    }

    /// The coordinator's disk is full for one event, which must then have left no trace.
    fn fill_disk(&mut self) {
        let stored = |cluster: &Cluster| {
            let saved = cluster.state.store.load().unwrap();
            let records: Vec<_> = saved.jobs.values().map(|job| &job.record).collect();
            crate::json::json((records, &saved.tasks, saved.last_job, saved.last_attempt))
        };
        let before = stored(&self.cluster);
        let job = *self.jobs.choose(&mut self.random).unwrap();
        self.cluster.fail_to_write(Event::Cancel(job));
        assert_eq!(stored(&self.cluster), before);
        self.cluster.attach_all();
    }

    fn toggle_mount(&mut self, worker: String) {
        let reason = if self.random.random_bool(0.3) { "not mounted" } else { "" };
        self.cluster.apply(Event::Unavailable { worker, reason: reason.into() });
    }

    /// No finished work is dropped for it, and only an unknown task can fail a job.
    fn fail_through_no_fault_of_the_task(&mut self, process: &Process) {
        let failures = [
            (Cause::NoAccess, "not mounted"),
            (Cause::StorageDown, "disk full"),
            (Cause::UnknownTask, "unknown field"),
        ];
        let &(cause, message) = failures.choose(&mut self.random).unwrap();
        self.cluster.apply(Event::Tick);
        let is_first_failure =
            !process.told_to_die && !self.spoilt.contains(&process.launch.output);
        let outputs = |cluster: &Cluster| {
            let jobs = cluster.scheduler().saved().jobs.iter();
            let outputs = |job: &Job| job.record.outputs().map(String::from).collect::<Vec<_>>();
            jobs.map(|(&id, job)| (id, outputs(job))).collect::<Vec<_>>()
        };
        let before = outputs(&self.cluster);
        self.spoilt.insert(process.launch.output.clone());
        self.dead_ranks.push(process.clone());
        self.cluster.report(process, failed(cause, message));
        if is_first_failure && cause != Cause::UnknownTask {
            assert_eq!(outputs(&self.cluster), before);
        }
    }

    /// A dead rank's late message must change nothing.
    fn send_late_report(&mut self) {
        let Some(dead) = self.dead_ranks.choose(&mut self.random) else { return };
        let late =
            [dead.finished(), dead.checkpoint(100), stopped(), failed(Cause::Permanent, "late")];
        self.cluster.apply(Event::Tick);
        let before = crate::json::json(&self.cluster.scheduler().saved().tasks);
        self.cluster.report(dead, late.choose(&mut self.random).unwrap().clone());
        assert_eq!(crate::json::json(&self.cluster.scheduler().saved().tasks), before);
    }

    /// The outputs of the jobs that keep their files, and what their unfinished tasks have written.
    fn needed_folders(&self, but: &[JobId]) -> Vec<String> {
        let (store, mut folders) = (&self.cluster.state.store, Vec::new());
        let visit = |id, record: crate::scheduler::Record| {
            if record.discarded || (record.end.is_some() && but.contains(&id)) {
                return;
            }
            folders.extend(record.kept_outputs().map(String::from));
            for task in record.wanted().filter_map(|(_, key)| store.task(key).unwrap()) {
                folders.extend(task.checkpoints.into_iter().map(|checkpoint| checkpoint.folder));
                folders.extend(task.attempt.map(|attempt| attempt.output_folder()));
            }
        };
        store.visit_records(visit).unwrap();
        folders
    }

    fn collect_garbage(&mut self, discard: &[JobId]) {
        let needed = self.needed_folders(discard);
        self.cluster.gc(discard, false);
        for folder in needed {
            assert!(!self.cluster.was_removed(&folder), "{folder} is needed, and was removed");
        }
    }

    /// Once the faults stop and there are devices enough, every job ends and frees them.
    fn settle(&mut self) {
        self.cluster.attach_all();
        self.cluster.start_worker(hello("more-cpus", Cpu, 3));
        self.cluster.start_worker(hello("more-gpus", Cuda, 3));
        self.cluster.finish_all();
        while let Some(at_ms) = self.cluster.scheduler().wake_at_ms() {
            self.cluster.pass_ms(at_ms.saturating_sub(self.cluster.now_ms));
            self.cluster.finish_all();
        }
        let scheduler = self.cluster.scheduler();
        assert!(scheduler.saved().jobs.is_empty() && scheduler.saved().tasks.is_empty());
        assert_eq!(scheduler.probe_folders().count(), 0);
        let mut devices = scheduler.workers().into_iter().flat_map(|worker| worker.devices);
        assert!(devices.all(|device| device.task.is_empty()));
        for folder in self.needed_folders(&[]) {
            assert!(!self.spoilt.contains(&folder), "a failed attempt was accepted");
            assert!(!self.cluster.was_removed(&folder));
        }
    }

    /// The store has every job as the scheduler does, and one that waits says why.
    fn check(&self) {
        for (&id, job) in &self.cluster.scheduler().saved().jobs {
            assert_eq!(self.cluster.state.store.job(id).unwrap().1, job.record);
        }
        let summaries = self.cluster.state.summaries().unwrap();
        assert_eq!(summaries.len(), self.jobs.len());
        for job in summaries {
            assert!(job.state() != State::Queued || !job.reason.is_empty(), "{job:?}");
        }
    }
}

/// Jobs that share all, some or none of their training.
fn plans() -> Vec<Plan> {
    let resources = [json!({}), json!({"max": 1}), json!({"min": 3}), json!({"device": "cuda"})];
    let variants = [
        ("/seed", json!(1)),
        ("/seed", json!(2)),
        ("/data/chat/0/seed", json!(3)),
        ("/stages/1/steps", json!(50)),
    ];
    let plain = resources.iter().flat_map(|resources| {
        variants.clone().map(|variant| job(&[variant, ("/resources", resources.clone())]))
    });
    plain.chain([job(&[("/sweep", sweep())])]).map(|job| Plan::new(job).unwrap()).collect()
}

/// Gives the jobs' logs.
fn simulate(seed: u64, plans: &[Plan]) -> String {
    let mut history = History {
        cluster: Cluster::new(&[("a", Cpu, 2), ("b", Cpu, 1)]),
        plans,
        random: StdRng::seed_from_u64(seed),
        jobs: Vec::new(),
        dead_ranks: Vec::new(),
        spoilt: BTreeSet::new(),
    };
    history.submit();
    (0..EVENTS).for_each(|_| history.step());
    history.cluster.apply(Event::Tick);
    history.check();
    history.settle();
    let logs = history.jobs.iter().map(|&job| history.cluster.log(job)).collect();
    history.cluster.gc(&history.jobs, false);
    assert_eq!(history.cluster.files_left(), [""; 0]);
    logs
}

#[test]
fn every_history_keeps_the_invariants() {
    let (plans, mut seen) = (plans(), LOG_PHRASES.map(|phrase| (phrase, 0)));
    let histories = std::env::var("MMT_HISTORIES").map_or(HISTORIES, |text| text.parse().unwrap());
    for seed in 0..histories {
        let log = std::panic::catch_unwind(|| simulate(seed, &plans));
        let log = log.unwrap_or_else(|_| panic!("seed {seed}"));
        seen.iter_mut().for_each(|(phrase, count)| *count += u64::from(log.contains(*phrase)));
    }
    println!("{seen:?}");
    assert!(seen.iter().all(|&(_, count)| count >= histories / 200), "{seen:?}");
}
