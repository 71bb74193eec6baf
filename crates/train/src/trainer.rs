//! Feeds steps to an engine, and turns its reports into metrics.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mmt_ops::{Engine, Meter, Part, Report, Tracer};
use mmt_spec::{Ramp, StepMetrics, Validation};

use crate::adam::AdamSteps;
use crate::recipe::{LossWeight, Recipe, Step, head_task};
use crate::replicas::{self, Votes};
use crate::schedule::ramp_factor;
use crate::state::{Floats, MOMENTS, State};
use crate::validation::Validator;
use crate::{OpenEngine, RankId, Result};

pub(crate) struct Trainer<'a> {
    recipe: &'a Recipe<'a>,
    engine: Box<dyn Engine>,
    adam: AdamSteps,
    /// The steps that the engine has taken and not yet reported, oldest first.
    pending: VecDeque<Pending>,
    /// When the oldest of them began. None while the engine has no step to work on.
    busy_since: Option<Instant>,
    /// The buffers that have been sent to rank 0 since the last step, so that none is copied twice.
    saved: Vec<(Part, Option<Floats>)>,
    /// What the steps reported so far have brought, until it is taken.
    pub votes: Votes,
}

struct Pending {
    number: u64,
    learning_rate: f64,
    loss_weights: Vec<LossWeight>,
}

impl<'a> Trainer<'a> {
    pub fn new(recipe: &'a Recipe, open: OpenEngine, state: &State) -> Result<Self> {
        let mut engine = open(recipe.model.layout())?;
        state.load_into(&mut *engine)?;
        let (pending, busy_since, saved, votes) = Default::default();
        Ok(Self { recipe, engine, adam: state.adam.clone(), pending, busy_since, saved, votes })
    }

    /// Sends `votes` along with the next step.
    pub fn vote(&mut self, votes: Votes) -> Result<()> {
        if votes.any() {
            self.engine.vote(votes.to_reading())?;
        }
        Ok(())
    }

    /// Gives the metrics of the steps that have ended, which on a GPU are earlier ones.
    pub fn step(&mut self, step: Step) -> Result<Vec<StepMetrics>> {
        let Step { number, shards, loss_weights } = step;
        self.saved.clear();
        self.busy_since.get_or_insert_with(Instant::now);
        let (update, learning_rate) = self.adam.next_update(self.recipe);
        self.pending.push_back(Pending { number, learning_rate, loss_weights });
        let reports = self.engine.step(&shards, &update)?;
        self.account(&reports)
    }

    /// Waits for the steps under way. The time until the next step counts towards none.
    pub fn flush(&mut self) -> Result<Vec<StepMetrics>> {
        let reports = self.engine.flush()?;
        let metrics = self.account(&reports);
        self.busy_since = None;
        metrics
    }

    /// Checks the weights after `step`, which was flushed, so its losses and gradient were finite.
    /// Gives the ranks whose weights or moments are not rank 0's. Every rank must call it.
    pub fn mismatched_ranks(&mut self, step: u64, id: RankId) -> Result<Vec<usize>> {
        assert!(self.pending.is_empty(), "only checked steps are saved");
        let weights = self.engine.checksum(Part::Weights)?;
        if !weights.is_finite {
            return Err(self.recipe.diverged(step, "the weights are not finite".into()));
        }
        replicas::mismatched_ranks(&mut *self.engine, id, weights.sum)
    }

    /// Starts to copy a present buffer to the host. Every rank must call it, and only rank 0 gets it.
    pub fn save(&mut self, part: Part, id: RankId) -> Result<Option<Floats>> {
        if let Some((_, floats)) = self.saved.iter().find(|(saved, _)| *saved == part) {
            return Ok(floats.clone());
        }
        let floats = self.engine.start_saving(part, id.is_first())?.map(Floats::arriving);
        self.saved.push((part, floats.clone()));
        Ok(floats)
    }

    /// [`Self::save`] for the whole state, which is three times the size of the weights.
    pub fn state(&mut self, id: RankId) -> Result<Option<State>> {
        let weights = self.save(Part::Weights, id)?;
        let [first, second] = MOMENTS.map(|part| self.save(part, id));
        Ok(weights.zip(first?.zip(second?)).map(|(weights, moments)| State {
            weights,
            moments: moments.into(),
            adam: self.adam.clone(),
        }))
    }

    /// Waits until rank 0 has all that the ranks have sent it, after which they may leave.
    pub fn part_ways(&mut self) -> Result<()> {
        self.sum_values(&mut [0.0])
    }

    pub fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        Ok(self.engine.sum_values(values)?)
    }

    pub fn trace(&mut self, tracer: Tracer) -> Result<()> {
        Ok(self.engine.trace(tracer)?)
    }

    /// Scores the present weights, which are those after `step`, beside the `best` so far.
    pub fn validate(
        &mut self,
        validator: &Validator,
        step: u64,
        best: Option<&Validation>,
    ) -> Result<Validation> {
        // Merged weights give the very score of the saved model. Each rank merges them on its host.
        let has_adapters = self.recipe.task.lora.is_some();
        let unmerged = has_adapters.then(|| self.engine.save(Part::Weights)).transpose()?;
        if let Some(weights) = &unmerged {
            self.engine.load(Part::Weights, &self.recipe.merged(weights))?;
        }
        let validation = validator.validate(&mut *self.engine, step, best)?;
        if let Some(weights) = &unmerged {
            self.engine.load(Part::Weights, weights)?;
        }
        self.adam.record_validation(&self.recipe.task.optimizer.schedule, validation.best);
        Ok(validation)
    }

    /// Scores other `weights` than the trained ones, after the last step.
    pub fn finish_by_scoring(
        mut self,
        validator: &Validator,
        weights: &[f32],
        step: u64,
    ) -> Result<Validation> {
        self.engine.load(Part::Weights, weights)?;
        validator.validate(&mut *self.engine, step, None)
    }

    pub fn waited(&self) -> Duration {
        self.engine.waited()
    }

    pub fn peak_device_bytes(&self) -> Option<usize> {
        self.engine.peak_device_bytes()
    }

    /// Steps that are reported together share their time evenly.
    fn account(&mut self, reports: &[Report]) -> Result<Vec<StepMetrics>> {
        reports.iter().for_each(|report| self.votes.count(report.readings[Meter::VOTES]));
        let Some(since) = self.busy_since.filter(|_| !reports.is_empty()) else {
            return Ok(Vec::new());
        };
        let now = *self.busy_since.insert(Instant::now());
        let seconds = (now - since).as_secs_f64() / reports.len() as f64;
        (self.pending.drain(..reports.len()).zip(reports))
            .map(|(step, report)| {
                let metrics = StepMetrics { seconds, ..step.metrics(self.recipe, report) };
                match symptom(&metrics, report.gradient_norm) {
                    Some(symptom) => Err(self.recipe.diverged(step.number, symptom)),
                    None => Ok(metrics),
                }
            })
            .collect()
    }
}

impl Pending {
    fn metrics(&self, recipe: &Recipe, report: &Report) -> StepMetrics {
        let ramps = recipe.task.losses.iter().any(|loss| loss.ramp.is_some());
        let mut metrics = StepMetrics {
            stage: recipe.task.stage.clone(),
            step: self.number,
            lambda: ramps.then(|| ramp_factor(Some(Ramp::Up), self.number, recipe.steps)),
            learning_rate: self.learning_rate,
            ..StepMetrics::default()
        };
        for (index, (loss, weighted)) in
            recipe.task.losses.iter().zip(&self.loss_weights).enumerate()
        {
            let reading = report.readings[Meter(index)];
            metrics.loss += weighted.weight * f64::from(reading.loss);
            metrics.losses.insert(loss.name.clone(), reading.loss.into());
            metrics.target_tokens += weighted.totals.target_tokens;
            if head_task(loss.objective).is_some() {
                // Like the loss, the meter holds a mean for each side, summed over the sides.
                let sides = weighted.totals.samples.iter().filter(|&&count| count > 0).count();
                let accuracy = (f64::from(reading.detail) / sides as f64).min(1.0);
                metrics.accuracies.insert(loss.name.clone(), accuracy);
            }
        }
        metrics
    }
}

/// What is wrong with a step, if anything.
fn symptom(metrics: &StepMetrics, gradient_norm: f32) -> Option<String> {
    let bad_losses: Vec<_> = (metrics.losses.iter())
        .filter(|(_, value)| !value.is_finite())
        .map(|(name, value)| format!("loss {name} is {value}"))
        .collect();
    if !bad_losses.is_empty() {
        return Some(bad_losses.join(", "));
    }
    (!gradient_norm.is_finite()).then(|| {
        let names: Vec<_> = metrics.losses.keys().map(String::as_str).collect();
        format!("the gradient of loss {} has norm {gradient_norm}", names.join(" + "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symptom_names_the_losses_at_fault() {
        let of = |losses: [f64; 2], gradient_norm| {
            let losses = ["nct", "ud"].map(String::from).into_iter().zip(losses).collect();
            symptom(&StepMetrics { losses, ..StepMetrics::default() }, gradient_norm)
        };
        assert_eq!(of([1.0, 2.0], 3.0), None);
        assert_eq!(of([1.0, f64::INFINITY], 3.0).unwrap(), "loss ud is inf");
        assert_eq!(of([1.0, 2.0], f32::NAN).unwrap(), "the gradient of loss nct + ud has norm NaN");
    }
}
