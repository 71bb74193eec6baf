//! Prepares a job's data and runs its tasks in this process.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::thread;

use mmt_model::Model;
use mmt_spec::{Outcome, Overrides, Plan, Role, StepMetrics, Task, Validation, files};
use mmt_tasks::prepare;
use mmt_train::{
    Checkpoints, Event, Inputs, OpenEngine, Rank, RankId, Rendezvous, Result, TreeCollective,
    on_cpu, with_threads,
};
use tempfile::TempDir;

/// The collectives of so many ranks, joined over loopback.
pub fn connect(ranks: usize, shards: usize) -> Vec<TreeCollective> {
    let listen = |_| Rendezvous::listen(Ipv4Addr::LOCALHOST.into()).unwrap();
    let listeners: Vec<_> = (0..ranks).map(listen).collect();
    let addresses = &listeners.iter().map(Rendezvous::address).collect::<Vec<_>>();
    on_threads(listeners, |rank, listener| {
        listener.meet(rank, addresses, "secret", shards).unwrap()
    })
}

/// Calls `work` with each item and its place, all at once.
pub fn on_threads<T: Send, U: Send>(items: Vec<T>, work: impl Fn(usize, T) -> U + Sync) -> Vec<U> {
    thread::scope(|scope| {
        let work = &work;
        let start = |(place, item)| scope.spawn(move || work(place, item));
        let threads: Vec<_> = items.into_iter().enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

pub struct Job {
    pub plan: Plan,
    work: TempDir,
}

/// What a task starts from.
#[derive(Clone, Copy, Default)]
pub struct Start<'a> {
    /// The stage before. With none, a stage has fresh weights.
    pub after: Option<&'a Run>,
    pub resume: Option<&'a Path>,
    /// Where to write checkpoints, in place of [`Run::checkpoints`].
    pub checkpoints: Option<&'a Path>,
    /// Asks the last rank to stop.
    pub stop: Option<&'a AtomicBool>,
    /// How many threads each rank has. 0 means one a core.
    pub threads: usize,
}

impl Job {
    /// `tiny.yaml`, with `--set` changes.
    pub fn tiny(set: &[&str]) -> Self {
        Self::load("tiny.yaml", None, set)
    }

    /// A job file in this folder.
    pub fn load(name: &str, data_dir: Option<PathBuf>, set: &[&str]) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/train").join(name);
        let overrides = Overrides { data_dir, set: set.iter().map(|&one| one.into()).collect() };
        Self { plan: mmt_spec::load(&path, &overrides).unwrap(), work: TempDir::new().unwrap() }
    }

    pub fn task(&self, name: &str) -> (&Task, Inputs) {
        let task = self.plan.tasks().iter().find(|task| task.name == name).unwrap();
        (task, prepare(&self.plan, task, self.work.path()).unwrap())
    }

    /// The engines of a task's CPU ranks.
    pub fn cpus(&self, name: &str, ranks: usize) -> Vec<OpenEngine<'static>> {
        let job = self.plan.job();
        let stage = self.plan.tasks().iter().find(|task| task.name == name);
        let stage = stage.and_then(|task| task.kind.train());
        let collectives = connect(ranks, stage.map_or(1, |stage| stage.leaves(ranks)));
        let precision = job.execution(mmt_spec::DeviceKind::Cpu).precision;
        collectives
            .into_iter()
            .map(|collective| on_cpu(job.kernels, precision, collective))
            .collect()
    }

    pub fn run_on_cpus(&self, name: &str, ranks: usize, start: Start) -> Run {
        self.run(name, self.cpus(name, ranks), start)
    }

    /// Runs the task of that name, with a rank for each of `engines`.
    pub fn run(&self, name: &str, engines: Vec<OpenEngine>, start: Start) -> Run {
        let (task, mut inputs) = self.task(name);
        inputs.extend(start.after.map(|before| (Role::Model, before.output.path().to_owned())));
        let [output, checkpoints] = [(); 2].map(|()| TempDir::new().unwrap());
        let (events, ranks) = (Mutex::new(Vec::new()), engines.len());
        let results = on_threads(engines, |rank, open| {
            let never = AtomicBool::new(false);
            let stop = start.stop.filter(|_| rank == ranks - 1).unwrap_or(&never);
            let rank = Rank {
                id: RankId { rank, ranks },
                inputs: &inputs,
                output: output.path(),
                checkpoints: Some(Checkpoints {
                    every: self.plan.job().checkpoint.every,
                    folder: start.checkpoints.unwrap_or(checkpoints.path()),
                    resume: start.resume,
                    stop,
                }),
                trace: self.plan.job().trace,
                open,
                report: &|event| events.lock().unwrap().push(event),
            };
            with_threads(start.threads, || mmt_tasks::run(&task.kind, rank))
        });
        Run { results, events: events.into_inner().unwrap(), output, checkpoints }
    }
}

/// The model in a stage's output or in a checkpoint, and its weights.
pub fn model_in(folder: &Path) -> (Model, Vec<f32>) {
    Model::load(&folder.join(files::MODEL_DIR)).unwrap()
}

/// What one attempt at a task left.
pub struct Run {
    /// What each rank returned.
    pub results: Vec<Result<Outcome>>,
    pub events: Vec<Event>,
    pub output: TempDir,
    pub checkpoints: TempDir,
}

impl Run {
    /// Rank 0's, if no rank failed.
    pub fn outcome(&self) -> &Outcome {
        self.results.iter().map(|result| result.as_ref().unwrap()).collect::<Vec<_>>()[0]
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        self.outcome();
        fs::read(self.output.path().join(file)).unwrap()
    }

    /// The lines of `metrics.jsonl`, with no times, so that runs compare.
    pub fn steps(&self) -> Vec<StepMetrics> {
        let text = String::from_utf8(self.read(files::METRICS)).unwrap();
        let untimed = |line| StepMetrics { seconds: 0.0, ..serde_json::from_str(line).unwrap() };
        text.lines().map(untimed).collect()
    }

    pub fn validations(&self) -> Vec<&Validation> {
        let validations = self.events.iter().filter_map(|event| match event {
            Event::Validation(validation) => Some(validation),
            _ => None,
        });
        validations.collect()
    }

    /// The steps and folders of the checkpoints that it announced.
    pub fn saved(&self) -> Vec<(u64, &Path)> {
        let saved = self.events.iter().filter_map(|event| match event {
            Event::Checkpoint { step, folder } => Some((*step, folder.as_path())),
            _ => None,
        });
        saved.collect()
    }

    /// Checks that both runs have the same result, to the bit.
    pub fn assert_same_as(&self, other: &Self) {
        let untimed = |run: &Self| Outcome { seconds: 0.0, ..run.outcome().clone() };
        assert_eq!(self.steps(), other.steps());
        assert_eq!(untimed(self), untimed(other));
        assert!(self.read(files::OPTIMIZER) == other.read(files::OPTIMIZER));
    }
}
