//! What the probes have found, before it is judged.

use mmt_spec::{Check, CheckStatus};

#[derive(Default)]
pub struct Findings {
    pub nodes: Vec<Node>,
    /// The all-reduces between two nodes.
    pub links: Vec<Link>,
    /// The all-reduces over all the sound nodes of one kind, where those are more than two.
    pub wholes: Vec<Whole>,
}

#[derive(Default)]
pub struct Node {
    pub name: String,
    pub has_gpus: bool,
    /// Why the worker is set aside, if it is.
    pub reason: String,
    /// How many of its devices were in use, and so were not tried.
    pub busy: usize,
    pub machine: Option<Answer>,
    pub devices: Vec<Device>,
    /// The all-reduce among its own devices.
    pub within: Option<Answer>,
}

pub struct Device {
    /// "WORKER/cuda:0".
    pub name: String,
    pub model: String,
    pub answer: Option<Answer>,
}

pub struct Link {
    /// Two places in [`Findings::nodes`].
    pub ends: [usize; 2],
    pub answer: Answer,
}

pub struct Whole {
    pub has_gpus: bool,
    pub ranks: usize,
    pub answer: Answer,
}

pub enum Answer {
    Done {
        checks: Vec<Check>,
        speed: Option<f64>,
        transport: String,
    },
    Failed(String),
    /// A job took a device first, or its worker went away.
    Skipped(String),
}

impl Answer {
    pub fn speed(&self) -> Option<f64> {
        if let Self::Done { speed, .. } = self { *speed } else { None }
    }

    pub fn checks(&self) -> &[Check] {
        if let Self::Done { checks, .. } = self { checks } else { &[] }
    }

    pub fn transport(&self) -> &str {
        if let Self::Done { transport, .. } = self { transport } else { "" }
    }

    /// Whether it is worth building on.
    pub fn is_sound(&self) -> bool {
        matches!(self, Self::Done { checks, .. } if !checks.iter().any(Check::has_failed))
    }

    /// The check for a probe that gave no result, if it gave none.
    pub fn trouble(&self, name: &str, remedy: &str) -> Option<Check> {
        match self {
            Self::Done { .. } => None,
            Self::Failed(why) => Some(Check::new(name, Err(why.clone()), remedy)),
            Self::Skipped(why) => Some(not_tried(name, why)),
        }
    }
}

impl Node {
    /// The devices that passed their own probes.
    pub fn sound_devices(&self) -> Vec<String> {
        let is_sound = |device: &&Device| device.answer.as_ref().is_some_and(Answer::is_sound);
        self.devices.iter().filter(is_sound).map(|device| device.name.clone()).collect()
    }
}

pub fn warning(name: &str, detail: String, remedy: &str) -> Check {
    Check { name: name.into(), status: CheckStatus::Warning, detail, remedy: Some(remedy.into()) }
}

pub fn passed(name: &str, detail: String) -> Check {
    Check::new(name, Ok(detail), "")
}

pub fn not_tried(name: &str, why: &str) -> Check {
    let remedy = "drain the worker, which moves its stages away, and run this again";
    warning(name, format!("not tried: {why}"), remedy)
}

/// Bytes a second.
pub fn bandwidth(speed: f64) -> String {
    if speed < 1e9 {
        format!("{:.1} MB/s", speed / 1e6)
    } else {
        format!("{:.1} GB/s", speed / 1e9)
    }
}
