//! The step loop of a stage, from its first state to its output.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::{mem, thread};

use mmt_ops::Part;
use mmt_spec::{Outcome, StepMetrics, TrainTask, Validation, files};

use crate::checkpoint::{self, Checkpoints, Writer};
use crate::history::{History, Keep};
use crate::prefetch::prefetch;
use crate::recipe::Recipe;
use crate::replicas::Votes;
use crate::state::{State, weights};
use crate::timing::Stopwatch;
use crate::trace::Trace;
use crate::trainer::Trainer;
use crate::validation::Validator;
use crate::{Error, Event, Rank, RankId, Result, average, disk};

/// Runs one rank's part of a stage. Only rank 0's outcome is complete.
pub fn train(task: &TrainTask, rank: Rank) -> Result<Outcome> {
    let Rank { id, inputs, output, checkpoints, trace, open, report } = rank;
    let recipe = &Recipe::new(task, inputs)?;
    let trained = recipe.freezes().then(|| format!("; {} are trained", recipe.trained_count()));
    let all = recipe.model.plain().parameter_count();
    report(Event::Log(format!("{all} parameters{}", trained.unwrap_or_default())));
    recipe.samplers.iter().for_each(|sampler| report(Event::Log(sampler.summary().into())));

    let held_out = recipe.held_out(inputs)?;
    let validator_of = |id| {
        let settings = task.validate.as_ref();
        settings.map(|settings| Validator::new(recipe, settings, &held_out, id)).transpose()
    };
    let validator = validator_of(id)?;

    let resume = checkpoints.and_then(|checkpoints| checkpoints.resume);
    let (state, history) = match resume {
        Some(folder) => checkpoint::load(recipe, inputs, folder, id, report)?,
        None => (State::first(recipe, inputs)?, History::default()),
    };
    report(Event::Progress { done: history.progress.step, total: recipe.steps });

    let trainer = Trainer::new(recipe, open, &state)?;
    drop(state);
    let (latest, agreed_at) = (StepMetrics::default(), history.progress.step);
    let stopwatch = Stopwatch::default();
    let mut stage = Stage { recipe, id, report, trainer, history, latest, stopwatch, agreed_at };
    stage.run(validator.as_ref(), checkpoints, trace, output)?;
    stage.finish(validator_of(RankId::ALONE)?.as_ref(), output)
}

struct Stage<'a> {
    recipe: &'a Recipe<'a>,
    id: RankId,
    report: &'a (dyn Fn(Event) + Sync),
    trainer: Trainer<'a>,
    history: History,
    latest: StepMetrics,
    stopwatch: Stopwatch,
    /// The last step after which all ranks are known to have had the same state.
    agreed_at: u64,
}

impl<'a> Stage<'a> {
    fn run(
        &mut self,
        validator: Option<&Validator>,
        checkpoints: Option<Checkpoints>,
        trace: Option<mmt_spec::Trace>,
        output: &Path,
    ) -> Result<()> {
        let Self { recipe, id, report, .. } = *self;
        let numbers = self.history.progress.step + 1..=recipe.steps;
        let trace = trace.map(|settings| Trace::new(settings, &numbers));
        let mut trace = trace.as_ref();
        let build = move |number| {
            Trace::build(trace, number, || recipe.step(number, id.share(recipe.task.shards)))
        };
        thread::scope(|scope| {
            let own = checkpoints.filter(|_| id.is_first());
            let mut writer = own.map(|how| Writer::new(scope, recipe, how, report));
            for step in prefetch(scope, numbers, build) {
                let number = step.number;
                self.trainer.vote(Votes {
                    checkpoint: writer.as_ref().is_some_and(Writer::is_due),
                    stop: checkpoints.is_some_and(|how| how.stop.load(Ordering::Relaxed)),
                })?;
                let ended = Trace::step(trace, &mut self.trainer, step)?;
                self.record(ended);
                if let Some(trace) = trace.take_if(|trace| trace.last_step() == number) {
                    self.write_trace(trace, output)?;
                }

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
                    let state = self.agreed()?.state(id)?;
                    let stops = mem::take(&mut self.trainer.votes).stop;
                    if stops {
                        self.trainer.part_ways()?;
                    }
                    if let Some((writer, state)) = writer.as_mut().zip(state) {
                        writer.write(state, self.history.clone());
                    }
                    if stops {
                        return Err(Error::Stopped);
                    }
                }
            }
            // A stage that stops early has what was traced until then.
            trace.map_or(Ok(()), |trace| self.write_trace(trace, output))
        })
    }

    fn write_trace(&mut self, trace: &Trace, output: &Path) -> Result<()> {
        self.flush()?;
        if self.id.is_first() {
            disk::create_dir(&output.join(files::TRACES_DIR))?;
        }
        trace.finish(
            &mut self.trainer,
            self.id,
            &output.join(files::trace(&self.recipe.task.stage)),
        )
    }

    /// The only way to a state that may be saved. Every rank must call it after the same step.
    fn agreed(&mut self) -> Result<&mut Trainer<'a>> {
        self.flush()?;
        let step = self.history.progress.step;
        if let Some(rank) = self.trainer.mismatched_ranks(step, self.id)?.first() {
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
        Ok(&mut self.trainer)
    }

    fn flush(&mut self) -> Result<()> {
        let ended = self.trainer.flush()?;
        self.record(ended);
        Ok(())
    }

    fn record(&mut self, ended: Vec<StepMetrics>) {
        let timing = self.stopwatch.count(&ended, self.trainer.waited());
        if let Some(timing) = timing.filter(|_| self.id.ranks > 1) {
            (self.report)(Event::Timing(timing));
        }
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
        let id = self.id;
        self.agreed()?;
        let best = self.history.progress.best.as_ref();
        let validation = self.trainer.validate(validator, step, best)?;
        match self.history.rank(&validation, validator.settings.average.unwrap_or(1)) {
            Keep::State => self.history.best = self.agreed()?.state(id)?,
            Keep::Weights(place) => {
                if let Some(weights) = self.agreed()?.save(Part::Weights, id)? {
                    self.history.add_runner_up(place, weights);
                }
            }
            Keep::Nothing => {}
        }
        if self.id.is_first() {
            self.latest.validation = Some(validation.clone().into());
            self.history.replace_last_line(&self.latest);
        }
        (self.report)(Event::Validation(validation));
        Ok(())
    }

    /// Writes the best state, or with no validation the last. The mean of the best weights takes
    /// the place of the best ones if it is no worse. Only rank 0 has those, so it scores them `alone`.
    fn finish(mut self, alone: Option<&Validator>, output: &Path) -> Result<Outcome> {
        self.agreed()?;
        let Self { recipe, id, report, mut trainer, history, .. } = self;
        let History { progress, metrics, best, runners_up } = history;
        let state = if progress.best.is_some() { best } else { trainer.state(id)? };
        trainer.part_ways()?;
        let Some(state) = state else { return Ok(Outcome::default()) };
        let (mut weights, mut validation) = (state.weights.clone(), progress.best);
        if let Some((validator, best)) = alone.zip(validation.as_mut())
            && !runners_up.is_empty()
        {
            let mean = average::mean(recipe, weights.get()?, &runners_up)?;
            let mut averaged: Vec<_> = progress.runners_up.iter().map(|it| it.step).collect();
            averaged.push(best.step);
            averaged.sort_unstable();
            let scored = trainer.finish_by_scoring(validator, &mean, best.step)?;
            let scored = Validation { averaged, ..scored };
            let is_kept = scored.rank_against(best).is_le();
            report(Event::Log(verdict(&scored, best, is_kept)));
            if is_kept {
                (weights, *best) = (mean.into(), scored);
            }
        }
        let weights_sha256 = Some(weights::save_model(recipe, weights.get()?, output)?);
        state.save_optimizer(&recipe.model.plain(), output)?;
        disk::write(&output.join(files::METRICS), metrics)?;
        Ok(Outcome {
            seconds: progress.seconds,
            steps: progress.step,
            weights_sha256,
            validation,
            ..Outcome::default()
        })
    }
}

/// A line for the log on how the mean of the best weights compares with the best ones.
fn verdict(mean: &Validation, best: &Validation, is_kept: bool) -> String {
    let steps: Vec<_> = mean.averaged.iter().map(u64::to_string).collect();
    let kept = if is_kept { "the average".into() } else { format!("step {}", best.step) };
    format!(
        "the average of steps {} has {} {:.2}, and step {} alone {:.2}; keeping {kept}",
        steps.join(", "),
        mean.metric,
        mean.value,
        best.step,
        best.value
    )
}
