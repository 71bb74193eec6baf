//! A stage's validations: when they fall, and which is the best.

use mmt_corpus::{Corpus, held_out};
use mmt_model::{Discrimination, Task};
use mmt_ops::Engine;
use mmt_spec::{Metric, Objective, Validate, Validation};

use crate::recipe::{Recipe, discrimination, head_task};
use crate::scorer::{PLAIN_SUM, Scorer};
use crate::{Result, Seat};

pub(crate) struct Validator<'a> {
    recipe: &'a Recipe<'a>,
    pub settings: &'a Validate,
    scorer: Scorer<'a>,
    /// The samples of each objective that the data can serve. Losses may share one.
    questions: Vec<(Objective, Vec<Discrimination<'a>>)>,
}

impl<'a> Validator<'a> {
    pub fn new(
        recipe: &'a Recipe,
        settings: &'a Validate,
        corpora: &'a [Corpus],
        seat: Seat,
    ) -> Result<Self> {
        let context_turns = recipe.model.config().context_turns();
        let scorer = Scorer::new(&recipe.model, &recipe.tokenizer, corpora, seat)?;
        let mut questions = Vec::new();
        for objective in recipe.task.losses.iter().map(|loss| loss.objective) {
            let is_new = |_: &Task| questions.iter().all(|(known, _)| *known != objective);
            let Some(task) = head_task(objective).filter(is_new) else { continue };
            let samples = held_out(corpora, objective, context_turns);
            if !samples.is_empty() {
                let samples = samples.iter().map(|sample| discrimination(sample, task, PLAIN_SUM));
                questions.push((objective, samples.collect()));
            }
        }
        Ok(Self { recipe, settings, scorer, questions })
    }

    pub fn is_due(&self, step: u64) -> bool {
        step.is_multiple_of(self.settings.every) || step == self.recipe.steps
    }

    /// Every rank must call it.
    pub fn validate(
        &self,
        engine: &mut dyn Engine,
        step: u64,
        best: Option<&Validation>,
    ) -> Result<Validation> {
        let metric = self.settings.metric;
        let value = self.scorer.score(engine, metric, self.settings.beam)?;
        if !value.is_finite() {
            return Err(self.recipe.diverged(step, format!("the validation's score is {value}")));
        }
        let best = best.is_none_or(|best| match metric {
            Metric::Bleu => value > best.value,
            Metric::Perplexity => value < best.value,
        });
        let mut validation =
            Validation { step, metric, value, loss: None, best, accuracies: <_>::default() };
        for (objective, samples) in &self.questions {
            let accuracy = self.scorer.accuracy(engine, samples)?;
            let losses = self.recipe.task.losses.iter().filter(|loss| loss.objective == *objective);
            validation.accuracies.extend(losses.map(|loss| (loss.name.clone(), accuracy)));
        }
        Ok(validation)
    }
}
