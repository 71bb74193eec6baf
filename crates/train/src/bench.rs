//! Times a stage's steps on one rank, from fresh weights or those of the job's `init`.

use std::path::Path;
use std::thread;

use mmt_model::peer;
use mmt_spec::{StepMetrics, TrainTask, Validation, files};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::Serialize;

use crate::prefetch::prefetch;
use crate::recipe::Recipe;
use crate::state::State;
use crate::trace::Trace;
use crate::trainer::Trainer;
use crate::validation::Validator;
use crate::{Inputs, OpenEngine, RankId, Result, disk};

/// The fewest steps whose samples are dumped, so that the peer meets many shapes of batch.
const MIN_DUMPED_STEPS: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub struct Bench<'a> {
    /// How many steps come before the timed ones.
    pub warmup: u64,
    /// How many steps to time, at least 1. A stage that is too short for all the steps is lengthened.
    pub steps: u64,
    /// Whether to run the stage's validations, which are not timed, and one after the last step.
    pub validate: bool,
    /// Where to write the first model, and the samples from the first timed step on, for the
    /// PyTorch peer.
    pub dump: Option<&'a Path>,
    /// Where to write a trace of the timed steps.
    pub trace: Option<&'a Path>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// The mean over the timed steps, with any wait for their batches.
    pub ms_per_step: f64,
    /// The same in the time of all the process's threads, which other programs disturb less.
    pub cpu_ms_per_step: f64,
    pub target_tokens_per_step: f64,
    /// The most device memory that was in use, if the engine keeps count.
    pub peak_bytes: Option<usize>,
    /// The loss of every step, the warm-up included.
    pub losses: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub validations: Vec<Validation>,
}

impl Bench<'_> {
    pub fn run(&self, task: &TrainTask, inputs: &Inputs, open: OpenEngine) -> Result<Measurement> {
        let last = self.warmup + self.steps;
        let mut recipe = Recipe::new(task, inputs)?;
        recipe.steps = recipe.steps.max(last);
        let recipe = &recipe;
        let validate = task.validate.as_ref().filter(|_| self.validate);
        let held_out = recipe.held_out(inputs)?;
        let validator = validate
            .map(|how| Validator::new(recipe, how, &held_out, RankId::ALONE))
            .transpose()?;

        let state = State::first(recipe, inputs)?;
        if let Some(folder) = self.dump {
            self.dump(recipe, state.weights.get()?, folder)?;
        }
        let mut trainer = Trainer::new(recipe, open, &state)?;
        drop(state);
        let (mut metrics, mut validations) = (Vec::new(), Vec::<Validation>::new());
        let timed = mmt_spec::Trace { after: self.warmup, steps: self.steps };
        let trace = self.trace.map(|_| Trace::new(timed, &(1..=last)));
        let (trace, mut cpu_ms) = (trace.as_ref(), 0.0);
        let build = |number| Trace::build(trace, number, || recipe.step(number, 0..task.shards));
        thread::scope(|scope| -> Result<()> {
            let mut since = cpu_ms_so_far();
            for step in prefetch(scope, 1..=last, build) {
                let number = step.number;
                metrics.extend(Trace::step(trace, &mut trainer, step)?);
                let due = validator.as_ref().filter(|one| one.is_due(number) || number == last);
                if number == self.warmup || number == last || due.is_some() {
                    metrics.extend(trainer.flush()?);
                }
                if number > self.warmup {
                    cpu_ms += cpu_ms_so_far() - since;
                }
                if let Some(validator) = due {
                    let best = validations.iter().rfind(|validation| validation.best);
                    validations.push(trainer.validate(validator, number, best)?);
                }
                since = cpu_ms_so_far();
            }
            Ok(())
        })?;
        if let Some((trace, path)) = trace.zip(self.trace) {
            trace.finish(&mut trainer, RankId::ALONE, path)?;
        }

        let timed = &metrics[self.warmup as usize..];
        let mean =
            |of: fn(&StepMetrics) -> f64| timed.iter().map(of).sum::<f64>() / self.steps as f64;
        Ok(Measurement {
            ms_per_step: mean(|step| 1e3 * step.seconds),
            cpu_ms_per_step: cpu_ms / self.steps as f64,
            target_tokens_per_step: mean(|step| step.target_tokens as f64),
            peak_bytes: trainer.peak_device_bytes(),
            losses: metrics.iter().map(|step| step.loss).collect(),
            validations,
        })
    }

    fn dump(&self, recipe: &Recipe, weights: &[f32], folder: &Path) -> Result<()> {
        let shards = |step| {
            let loss_weights = recipe.loss_weights(step);
            (0..recipe.task.shards)
                .map(|shard| recipe.samples(step, shard, &loss_weights))
                .collect()
        };
        let last = self.warmup + self.steps.max(MIN_DUMPED_STEPS);
        let steps: Vec<_> = (self.warmup + 1..=last).map(shards).collect();
        recipe.model.save(folder, weights)?;
        disk::write(&folder.join(files::TOKENIZER), disk::read(&recipe.tokenizer_file)?)?;
        Ok(peer::write_batches(folder, &steps)?)
    }
}

fn cpu_ms_so_far() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may ask about itself");
    (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e3
}
