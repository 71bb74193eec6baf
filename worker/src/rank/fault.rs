//! Faults for tests and drills, of the kinds that cannot be placed from outside.
//!
//! The first rank of a stage that finds that stage in the file named by `MMT_FAULT_FILE` removes
//! the file, and suffers what it says: `{"stage": "finetune", "effect": "nan", "before": "step",
//! "number": 30}`. And `MMT_SLOW_STEP_MS` makes every step of a worker's ranks that much longer.

use std::time::Duration;
use std::{env, fs};

use mmt_ops::{Engine, Part};
use mmt_spec::TaskKind;
use mmt_train::{Error, Result};
use nix::sys::signal::{Signal, raise};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    stage: String,
    effect: Effect,
    before: Call,
    /// Which of the rank's calls of that kind, from 1.
    number: u64,
    #[serde(skip)]
    calls: u64,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Step,
    /// In a stage, only validation makes these.
    Infer,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Effect {
    /// The process stops, as on SIGSTOP.
    Freeze,
    /// The rank loops for ever, and keeps a core busy.
    Spin,
    /// A weight becomes NaN.
    Nan,
    /// A weight changes a little.
    Drift,
}

/// How long the rank is to sleep in each step, as if its device were slow.
pub fn slowness() -> Result<Duration> {
    let Some(text) = env::var_os("MMT_SLOW_STEP_MS") else { return Ok(Duration::ZERO) };
    let milliseconds = text.to_str().and_then(|text| text.parse().ok());
    milliseconds.map(Duration::from_millis).ok_or_else(|| {
        Error::Invalid(format!("MMT_SLOW_STEP_MS is {}, and not a whole number", text.display()))
    })
}

impl Fault {
    pub fn take(kind: &TaskKind) -> Result<Option<Self>> {
        let (Some(path), TaskKind::Train(task)) = (env::var_os("MMT_FAULT_FILE"), kind) else {
            return Ok(None);
        };
        let Ok(json) = fs::read(&path) else { return Ok(None) };
        let fault: Self = serde_json::from_slice(&json)
            .map_err(|cause| Error::Invalid(format!("{}: {cause}", path.display())))?;
        Ok((fault.stage == task.stage && fs::remove_file(path).is_ok()).then_some(fault))
    }

    pub fn before(&mut self, call: Call, engine: &mut dyn Engine) -> mmt_ops::Result<()> {
        self.calls += u64::from(call == self.before);
        if (call, self.calls) != (self.before, self.number) {
            return Ok(());
        }
        let factor = match self.effect {
            Effect::Freeze => {
                raise(Signal::SIGSTOP).expect("SIGSTOP is a signal");
                return Ok(());
            }
            Effect::Spin => loop {
                std::hint::spin_loop();
            },
            Effect::Nan => f32::NAN,
            Effect::Drift => 1.001,
        };
        let mut weights = engine.save(Part::Weights)?;
        // Padding is zero, and the last true weight belongs to the output layer.
        *weights.iter_mut().rfind(|weight| **weight != 0.0).expect("a model has weights") *= factor;
        engine.load(Part::Weights, &weights)
    }
}
