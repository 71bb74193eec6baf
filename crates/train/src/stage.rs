//! The step loop of a stage, from its first state to its output.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::{mem, thread};

use mmt_spec::{Outcome, Role, StepMetrics, TrainTask, files};
use sha2::{Digest, Sha256};

use crate::checkpoint::{self, Checkpoints, History, Writer};
use crate::prefetch::prefetch;
use crate::recipe::Recipe;
use crate::replicas::Votes;
use crate::state::State;
use crate::trainer::Trainer;
use crate::validation::Validator;
use crate::{Error, Event, Rank, RankId, Result, disk};

/// Runs one rank's part of a stage. Only rank 0's outcome is complete.
pub fn train(task: &TrainTask, rank: Rank) -> Result<Outcome> {
    let Rank { id, inputs, output, checkpoints, open, report } = rank;
    let recipe = &Recipe::new(task, inputs)?;
    report(Event::Log(format!("{} parameters", recipe.model.parameter_count())));
    recipe.samplers.iter().for_each(|sampler| report(Event::Log(sampler.summary().into())));

    let held_out = recipe.held_out(inputs)?;
    let validator = (task.validate.as_ref())
        .map(|settings| Validator::new(recipe, settings, &held_out, id))
        .transpose()?;

    let resume = checkpoints.and_then(|checkpoints| checkpoints.resume);
    let (state, history) = match (resume, inputs.get(&Role::Model)) {
        (Some(folder), _) => checkpoint::load(recipe, folder, id, report)?,
        (None, Some(folder)) => (State::inherited(recipe, folder)?, History::default()),
        (None, None) => (State::fresh(recipe), History::default()),
    };
    report(Event::Progress { done: history.progress.step, total: recipe.steps });

    let trainer = Trainer::new(recipe, open, state)?;
    let (latest, agreed_at) = (StepMetrics::default(), history.progress.step);
    let mut stage = Stage { recipe, id, report, trainer, history, latest, agreed_at };
    stage.run(validator.as_ref(), checkpoints)?;
    stage.finish(output)
}

struct Stage<'a> {
    recipe: &'a Recipe<'a>,
    id: RankId,
    report: &'a (dyn Fn(Event) + Sync),
    trainer: Trainer<'a>,
    history: History,
    latest: StepMetrics,
    /// The last step after which all ranks are known to have had the same state.
    agreed_at: u64,
}

impl Stage<'_> {
    fn run(
        &mut self,
        validator: Option<&Validator>,
        checkpoints: Option<Checkpoints>,
    ) -> Result<()> {
        let Self { recipe, id, report, .. } = *self;
        let numbers = self.history.progress.step + 1..=recipe.steps;
        let build = move |number| recipe.step(number, id.share(recipe.task.shards));
        thread::scope(|scope| {
            let own = checkpoints.filter(|_| id.is_first());
            let mut writer = own.map(|how| Writer::new(scope, recipe, how, report));
            for step in prefetch(scope, numbers, build) {
                let number = step.number;
                self.trainer.vote(Votes {
                    checkpoint: writer.as_ref().is_some_and(Writer::is_due),
                    stop: checkpoints.is_some_and(|how| how.stop.load(Ordering::Relaxed)),
                })?;
                let ended = self.trainer.step(step)?;
                self.record(ended);

                if let Some(validator) = validator.filter(|validator| validator.is_due(number)) {
                    self.validate(validator, number)?;
                    let misses = self.history.progress.misses;
                    if validator.settings.stop_after == Some(misses) {
                        report(Event::Log(format!("stopping: no gain in {misses} validations")));
                        break;
                    }
                }
                let is_due = checkpoints.is_some_and(|how| how.fall_on(number));
                // The last step needs none, as the stage's output follows.
                if (is_due || self.trainer.votes.any()) && number < recipe.steps {
                    let state = self.agreed_state()?;
                    if let Some(writer) = &mut writer {
                        writer.write(state, self.history.clone());
                    }
                    if mem::take(&mut self.trainer.votes).stop {
                        return Err(Error::Stopped);
                    }
                }
            }
            Ok(())
        })
    }

    /// The only way to a state that may be saved. Every rank must call it after the same step.
    fn agreed_state(&mut self) -> Result<State> {
        self.flush()?;
        let step = self.history.progress.step;
        let state = self.trainer.state(step)?;
        if let Some(rank) = self.trainer.mismatched_ranks(&state, self.id)?.first() {
            let losses = self.latest.losses.iter().map(|(name, loss)| format!("{name} {loss:.4}"));
            return Err(Error::Drifted {
                stage: self.recipe.task.stage.clone(),
                step,
                losses: losses.collect::<Vec<_>>().join(", "),
                rank: *rank,
                agreed_at: self.agreed_at,
            });
        }
        self.agreed_at = step;
        Ok(state)
    }

    fn flush(&mut self) -> Result<()> {
        let ended = self.trainer.flush()?;
        self.record(ended);
        Ok(())
    }

    fn record(&mut self, ended: Vec<StepMetrics>) {
        for metrics in ended {
            self.history.progress.step = metrics.step;
            if self.id.is_first() {
                self.history.add_line(&metrics);
            }
            self.latest.clone_from(&metrics);
            (self.report)(Event::Step(metrics));
        }
    }

    fn validate(&mut self, validator: &Validator, step: u64) -> Result<()> {
        self.agreed_state()?;
        let History { progress, best, .. } = &mut self.history;
        let validation = self.trainer.validate(validator, step, progress.best.as_ref())?;
        if validation.best {
            (progress.best, progress.misses) = (Some(validation.clone()), 0);
            if self.id.is_first() {
                *best = Some(Arc::new(self.trainer.state(step)?));
            }
        } else {
            progress.misses += 1;
        }
        if self.id.is_first() {
            self.latest.validation = Some(validation.clone().into());
            self.history.replace_last_line(&self.latest);
        }
        (self.report)(Event::Validation(validation));
        Ok(())
    }

    /// Writes the best state, or with no validation the last.
    fn finish(mut self, output: &Path) -> Result<Outcome> {
        let last = self.agreed_state()?;
        if !self.id.is_first() {
            return Ok(Outcome::default());
        }
        let History { progress, metrics, best } = self.history;
        let state = best.as_deref().unwrap_or(&last);
        state.save(self.recipe, output)?;
        disk::write(&output.join(files::METRICS), metrics)?;
        let weights = disk::read(&output.join(files::MODEL_DIR).join(files::MODEL_WEIGHTS))?;
        Ok(Outcome {
            seconds: progress.seconds,
            steps: progress.step,
            weights_sha256: Some(hex::encode(Sha256::digest(weights))),
            validation: progress.best,
            ..Outcome::default()
        })
    }
}
