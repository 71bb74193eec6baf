//! Random histories. A failure names its seed, and replays from it.
//!
//! [`Cluster`] checks each decision: no device is given twice, no attempt's number is reused, and
//! nothing that is needed has been removed. This file adds what holds for a history as a whole.

use std::collections::BTreeSet;

use mmt_proto::DeviceKind::{Cpu, Cuda};
use mmt_proto::State;
use rand::Rng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::*;

const HISTORIES: u64 = 1_000;
const EVENTS: usize = 200;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

struct History {
    cluster: Cluster,
    random: StdRng,
    jobs: Vec<JobId>,
    /// Processes of attempts that are over, whose messages may still be on their way.
    ghosts: Vec<Process>,
    /// The outputs of attempts in which a rank failed or was lost.
    spoilt: BTreeSet<String>,
}

impl History {
    fn step(&mut self) {
        let process = self.cluster.processes.values().choose(&mut self.random).cloned();
        match (self.random.random_range(0..100), process) {
            (0..4, _) => self.submit(),
            (4..10, _) => self.toggle_worker(),
            (10..11, _) => {
                let job = self.jobs.choose(&mut self.random);
                job.inspect(|&&job| self.cluster.apply(Event::Cancel(job)));
            }
            (11..13, _) => self.cluster.restart(),
            (13..15, _) => self.cluster.cut_off(NAMES.choose(&mut self.random).unwrap()),
            (15..22, _) => self.cluster.attach_all(),
            (22..25, _) => self.haunt(),
            (25..30, _) | (_, None) => self.cluster.pass_ms(self.random.random_range(0..4_000)),
            (30..35, Some(process)) => self.fail(&process),
            (35..42, Some(process)) => {
                let step = self.random.random_range(1..100);
                self.cluster.report(&process, process.checkpoint(step));
            }
            (42..90, Some(process)) if process.told_to_die => {
                self.cluster.report(&process, killed())
            }
            (_, Some(process)) => self.cluster.report(&process, process.finished()),
        }
    }

    fn submit(&mut self) {
        let resources =
            [json!({}), json!({"max": 1}), json!({"min": 3}), json!({"device": "cuda"})];
        let changes = [
            ("/seed", json!(self.random.random_range(1..3))),
            ("/data/chat/0/seed", json!(self.random.random_range(2..4))),
            ("/resources", resources.choose(&mut self.random).unwrap().clone()),
        ];
        self.jobs.push(self.cluster.submit(&changes));
    }

    fn toggle_worker(&mut self) {
        let name = *NAMES.choose(&mut self.random).unwrap();
        if !self.cluster.workers.contains_key(name) {
            let kind = if name == "d" { Cuda } else { Cpu };
            return self.cluster.start_worker(hello(name, kind, self.random.random_range(1..4)));
        }
        for lost in self.cluster.processes.values().filter(|process| process.worker == name) {
            self.spoilt.insert(lost.launch.output.clone());
            self.ghosts.push(lost.clone());
        }
        self.cluster.kill_worker(name);
    }

    fn fail(&mut self, process: &Process) {
        let mut failure = Failed::new(Cause::Transient, "injected");
        match self.random.random_range(0..10) {
            0 => failure.set_cause(Cause::Permanent),
            1 => failure.damaged_inputs.extend(process.launch.inputs.values().min().cloned()),
            _ => {}
        }
        self.spoilt.insert(process.launch.output.clone());
        self.ghosts.push(process.clone());
        self.cluster.report(process, Body::Failed(failure));
    }

    /// A dead rank's late message must change nothing.
    fn haunt(&mut self) {
        let Some(ghost) = self.ghosts.choose(&mut self.random) else { return };
        let late = [ghost.finished(), ghost.checkpoint(99), failed(Cause::Permanent, "late")];
        self.cluster.apply(Event::Tick);
        let before = crate::json(&self.cluster.scheduler.saved().tasks);
        self.cluster.report(ghost, late.choose(&mut self.random).unwrap().clone());
        assert_eq!(crate::json(&self.cluster.scheduler.saved().tasks), before);
    }

    /// Once the faults stop and there are devices enough, every job ends and frees them.
    fn settle(&mut self) {
        self.cluster.attach_all();
        self.cluster.start_worker(hello("more-cpus", Cpu, 3));
        self.cluster.start_worker(hello("more-gpus", Cuda, 3));
        self.cluster.finish_all();
        while let Some(at_ms) = self.cluster.scheduler.wake_at_ms() {
            self.cluster.pass_ms(at_ms.saturating_sub(self.cluster.now_ms));
            self.cluster.finish_all();
        }
        for job in self.cluster.scheduler.saved().jobs.values() {
            assert!(job.has_ended());
            for output in (0..job.plan.tasks().len()).filter_map(|node| job.output(node)) {
                assert!(!self.spoilt.contains(&output.folder), "a failed attempt was accepted");
                assert!(!self.cluster.was_removed(&output.folder));
            }
        }
        let workers = self.cluster.scheduler.workers();
        assert!(
            workers.iter().flat_map(|worker| &worker.devices).all(|device| device.task.is_empty())
        );
    }

    fn check(&self) {
        for (id, stored) in self.cluster.store.load().unwrap().jobs {
            assert_eq!(stored.record, self.cluster.scheduler.saved().jobs[&id].record);
            let status = self.cluster.status(id);
            assert!(status.state() != State::Queued || !status.reason.is_empty(), "{status:?}");
        }
    }
}

fn simulate(seed: u64) -> Vec<State> {
    let mut history = History {
        cluster: Cluster::new(&[("a", Cpu, 2), ("b", Cpu, 1)]),
        random: StdRng::seed_from_u64(seed),
        jobs: Vec::new(),
        ghosts: Vec::new(),
        spoilt: BTreeSet::new(),
    };
    history.submit();
    (0..EVENTS).for_each(|_| history.step());
    history.cluster.apply(Event::Tick);
    history.check();
    history.settle();
    history.check();
    history.jobs.iter().map(|&job| history.cluster.status(job).state()).collect()
}

#[test]
fn every_history_keeps_the_invariants() {
    let run = |seed| {
        std::panic::catch_unwind(|| simulate(seed)).unwrap_or_else(|_| panic!("seed {seed}"))
    };
    let endings: BTreeSet<_> = (0..HISTORIES).flat_map(run).collect();
    assert_eq!(endings, [State::Succeeded, State::Failed, State::Cancelled].into());
}
