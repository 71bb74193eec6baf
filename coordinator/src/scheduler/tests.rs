//! The real scheduler and store, driven by scripted workers on a scripted clock.

mod availability;
mod cluster;
mod fairness;
mod faults;
mod garbage;
mod growth;
mod placement;
mod priorities;
mod probes;
mod sharing;
mod simulation;
mod spread;
mod stragglers;
mod sweep;
mod unfit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use mmt_proto::rank_report::Body;
use mmt_proto::{
    Cause, Checkpoint, Device, DeviceKind, Empty, Failed, Finished, HeldRank, Hello, JobStatus,
    Launch, PROTOCOL_VERSION, ProbeKind, ProbeReply, Progress, RankReport, TaskStatus, Timing,
    coordinator_message,
};
use mmt_spec::{Metric, Plan, TaskKind};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use self::cluster::Cluster;
use super::{Event, Job, JobId, Scheduler};
use crate::cluster_state::{ClusterState, Discard};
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
        "resources": {}, "sweep": [],
    });
    for (pointer, value) in changes {
        *job.pointer_mut(pointer).expect(pointer) = value.clone();
    }
    serde_json::from_value(job).unwrap()
}

/// Three weights for stage `two`, and then two lengths.
fn sweep() -> Value {
    let round = |set: &str, values: Value| {
        json!({
            "stage": "two", "validate": {"data": ["chat"], "metric": "bleu"},
            "grid": [{"set": [set], "values": values}],
        })
    };
    json!([
        round("stages.two.losses.sent.weight", json!([1, 2, 3])),
        round("stages.two.steps", json!([100, 200])),
    ])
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
pub struct Process {
    worker: String,
    launch: Launch,
    contacts: Option<Vec<String>>,
    told_to_stop: bool,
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
            TaskKind::Fingerprint(task) => crate::json::json(task),
            _ => self.launch.output.split('/').nth(1).unwrap().to_owned(),
        };
        let value = digest.bytes().map(f64::from).sum();
        finished(digest, Metric::Bleu, value)
    }

    fn resumed_steps(&self) -> Vec<&str> {
        self.launch.resume.iter().map(|folder| folder.rsplit('/').next().unwrap()).collect()
    }

    fn checkpoint(&self, step: u64) -> Body {
        Body::Checkpoint(Checkpoint { step, folder: format!("{}/{step}", self.launch.checkpoints) })
    }
}

fn finished(digest: String, metric: Metric, value: f64) -> Body {
    let outcome = json!({
        "steps": 100, "weights_sha256": digest,
        "validation": {"step": 100, "metric": metric, "value": value, "best": true},
    });
    Body::Finished(Finished { digest, outcome_json: outcome.to_string() })
}

fn progress(step: u64, total_steps: u64) -> Body {
    Body::Progress(Progress { step, total_steps, ..Progress::default() })
}

/// Ten steps of 1,000 tokens, up to `step`, each of which took `seconds`.
fn ten_steps(step: u64, total_steps: u64, seconds: f64) -> Body {
    let metrics = |step| {
        json!({
            "stage": "one", "step": step, "loss": 1, "losses": {}, "learning_rate": 0.1,
            "target_tokens": 1000, "seconds": seconds,
        })
    };
    let steps_json = (step - 9..=step).map(|step| metrics(step).to_string()).collect();
    Body::Progress(Progress { step, total_steps, steps_json, ..Progress::default() })
}

/// Ten steps of `seconds`, of each of which the rank computed for `busy_seconds`.
fn timing(seconds: f64, busy_seconds: f64) -> Body {
    let waited_seconds = 10.0 * (seconds - busy_seconds);
    Body::Timing(Timing { steps: 10, seconds: 10.0 * seconds, waited_seconds })
}

fn stopped() -> Body {
    Body::Stopped(Empty {})
}

fn failed(cause: Cause, message: &str) -> Body {
    Body::Failed(Failed::new(cause, message))
}

fn killed() -> Body {
    Body::Killed(Empty {})
}
