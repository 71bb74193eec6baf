//! The step loop of a stage, from its first state to its output.

use std::path::Path;
use std::sync::Arc;
use std::thread;

use mmt_spec::{Outcome, Role, StepMetrics, TrainTask, files};
use sha2::{Digest, Sha256};

use crate::ahead::ahead;
use crate::checkpoint::{self, Checkpoints, History, Writer};
use crate::rank::open_corpora;
use crate::recipe::Recipe;
use crate::state::State;
use crate::trainer::Trainer;
use crate::validation::Validator;
use crate::{Event, Rank, Result, Seat, stored};

pub(crate) fn train(task: &TrainTask, rank: Rank) -> Result<Outcome> {
    let Rank { seat, inputs, output, checkpoints, open, report } = rank;
    let recipe = &Recipe::new(task, inputs)?;
    report(Event::Log(format!("{} parameters", recipe.model.parameter_count())));
    recipe.samplers.iter().for_each(|sampler| report(Event::Log(sampler.summary().into())));

    let held_out = open_corpora(inputs, task.validate.as_ref().map_or(&[], |how| &how.data))?;
    let validator = (task.validate.as_ref())
        .map(|settings| Validator::new(recipe, settings, &held_out, seat))
        .transpose()?;

    let resume = checkpoints.and_then(|checkpoints| checkpoints.resume);
    let (state, history) = match (resume, inputs.get(&Role::Model)) {
        (Some(folder), _) => checkpoint::load(recipe, folder, seat)?,
        (None, Some(folder)) => (State::inherited(recipe, folder)?, History::default()),
        (None, None) => (State::fresh(recipe), History::default()),
    };
    report(Event::Progress { done: history.progress.step, total: recipe.steps });

    let trainer = Trainer::new(recipe, open, state)?;
    let mut stage = Stage { recipe, seat, report, trainer, history };
    stage.run(validator.as_ref(), checkpoints.filter(|_| seat.leads()))?;
    if seat.leads() { stage.finish(output) } else { Ok(Outcome::default()) }
}

struct Stage<'a> {
    recipe: &'a Recipe<'a>,
    seat: Seat,
    report: &'a (dyn Fn(Event) + Sync),
    trainer: Trainer<'a>,
    history: History,
}

impl Stage<'_> {
    fn run(
        &mut self,
        validator: Option<&Validator>,
        checkpoints: Option<Checkpoints>,
    ) -> Result<()> {
        let Self { recipe, seat, report, .. } = *self;
        let numbers = self.history.progress.step + 1..=recipe.steps;
        let build = move |number| recipe.step(number, seat.share(recipe.task.shards));
        thread::scope(|scope| {
            let mut writer = checkpoints.map(|how| Writer::new(scope, recipe, how, report));
            for step in ahead(scope, numbers, build) {
                let number = step.number;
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
                // The last step needs none, as the stage's output follows.
                let is_due = |writer: &&mut Writer| number < recipe.steps && writer.is_due(number);
                if let Some(writer) = writer.as_mut().filter(is_due) {
                    self.flush()?;
                    writer.write(self.trainer.state(number)?, self.history.clone());
                }
            }
            self.flush()
        })
    }

    fn flush(&mut self) -> Result<()> {
        let ended = self.trainer.flush()?;
        self.record(ended);
        Ok(())
    }

    fn record(&mut self, ended: Vec<StepMetrics>) {
        for metrics in ended {
            self.history.progress.step = metrics.step;
            if self.seat.leads() {
                let lines = &mut self.history.metrics;
                serde_json::to_writer(&mut *lines, &metrics).expect("metrics are plain data");
                lines.push(b'\n');
            }
            (self.report)(Event::Step(metrics));
        }
    }

    fn validate(&mut self, validator: &Validator, step: u64) -> Result<()> {
        self.flush()?;
        let History { progress, best, .. } = &mut self.history;
        let validation = self.trainer.validate(validator, step, progress.best.as_ref())?;
        if validation.best {
            (progress.best, progress.misses) = (Some(validation.clone()), 0);
            if self.seat.leads() {
                *best = Some(Arc::new(self.trainer.state(step)?));
            }
        } else {
            progress.misses += 1;
        }
        (self.report)(Event::Validation(validation));
        Ok(())
    }

    /// Writes the best state, or with no validation the last.
    fn finish(mut self, output: &Path) -> Result<Outcome> {
        let History { progress, metrics, best } = self.history;
        let state = best.map_or_else(|| self.trainer.state(progress.step).map(Arc::new), Ok)?;
        state.save(self.recipe, output)?;
        stored::write(&output.join(files::METRICS), metrics)?;
        let weights = stored::read(&output.join(files::MODEL_DIR).join(files::MODEL_WEIGHTS))?;
        Ok(Outcome {
            seconds: progress.seconds,
            steps: progress.step,
            weights_sha256: Some(hex::encode(Sha256::digest(weights))),
            validation: progress.best,
            ..Outcome::default()
        })
    }
}
