//! Validation: when a stage scores its held-out data, and which score is the best. A sweep ranks
//! its points in the same way.

use mmt_corpus::{Corpus, held_out};
use mmt_model::{Discrimination, Task};
use mmt_ops::{Engine, Part};
use mmt_spec::{Objective, Outcome, Ranking, Role, Validate, ValidateTask, Validation, files};
use mmt_translate::SavedModel;

use crate::inputs::{model_dir, open_corpora};
use crate::recipe::{Recipe, discrimination, head_task};
use crate::scorer::{PLAIN_SUM, Scorer, Scoring};
use crate::{Rank, RankId, Result, disk};

/// Scores a trained model as a point of a sweep, on one rank.
pub fn validate(task: &ValidateTask, rank: Rank) -> Result<Outcome> {
    let Rank { inputs, output, open, .. } = rank;
    let Ranking { ref data, metric, beam } = task.settings;
    let SavedModel { model, weights, tokenizer } =
        SavedModel::load(&model_dir(inputs, Role::Model)?)?;
    let mut engine = open(model.layout())?;
    engine.load(Part::Weights, &weights)?;
    let corpora = open_corpora(inputs, Role::HeldOut, data, &tokenizer)?;
    let scorer = Scorer::new(&model, &tokenizer, &corpora, RankId::ALONE)?;
    let how = Scoring { metric, beam, bleu_tokenizer: task.bleu_tokenizer };
    let mut validation = scorer.score(&mut *engine, how, 0)?;
    // JSON cannot hold the numbers of a model so bad that they overflow.
    let Validation { value, loss, directions, .. } = &mut validation;
    for number in loss.iter_mut().chain([value]).chain(directions.values_mut()) {
        *number = number.min(f64::MAX);
    }
    disk::write(&output.join(files::SCORES), disk::to_json(&validation))?;
    Ok(Outcome { validation: Some(validation), ..Outcome::default() })
}

pub(crate) struct Validator<'a> {
    recipe: &'a Recipe<'a>,
    pub settings: &'a Validate,
    scorer: Scorer<'a>,
    /// The samples of each objective that the data can serve. Losses may share one.
    samples_by_objective: Vec<(Objective, Vec<Discrimination<'a>>)>,
}

impl<'a> Validator<'a> {
    pub fn new(
        recipe: &'a Recipe,
        settings: &'a Validate,
        corpora: &'a [Corpus],
        id: RankId,
    ) -> Result<Self> {
        let context_turns = recipe.model.config().context_turns();
        let scorer = Scorer::new(&recipe.model, &recipe.tokenizer, corpora, id)?;
        // The plan lists the reversed corpora last, and they would only repeat the heads' samples.
        let is_forward = |corpus: &&Corpus| corpus.languages() == corpora[0].languages();
        let corpora = &corpora[..corpora.iter().take_while(is_forward).count()];
        let mut samples_by_objective = Vec::new();
        for objective in recipe.task.losses.iter().map(|loss| loss.objective) {
            let is_new =
                |_: &Task| samples_by_objective.iter().all(|(known, _)| *known != objective);
            let Some(task) = head_task(objective).filter(is_new) else { continue };
            let samples = held_out(corpora, objective, context_turns);
            if !samples.is_empty() {
                let samples = samples.iter().map(|sample| discrimination(sample, task, PLAIN_SUM));
                samples_by_objective.push((objective, samples.collect()));
            }
        }
        Ok(Self { recipe, settings, scorer, samples_by_objective })
    }

    pub fn is_due(&self, step: u64) -> bool {
        step.is_multiple_of(self.settings.every) || step == self.recipe.steps
    }

    /// Scores the weights after `step`, and compares them with the `best` so far. Every rank must
    /// call it.
    pub fn validate(
        &self,
        engine: &mut dyn Engine,
        step: u64,
        best: Option<&Validation>,
    ) -> Result<Validation> {
        let Validate { metric, beam, .. } = *self.settings;
        let how = Scoring { metric, beam, bleu_tokenizer: self.recipe.task.bleu_tokenizer };
        let mut validation = self.scorer.score(engine, how, step)?;
        let numbers = [("score", Some(validation.value)), ("loss", validation.loss)];
        for (name, number) in numbers {
            if let Some(number) = number.filter(|number| !number.is_finite()) {
                let symptom = format!("the validation's {name} is {number}");
                return Err(self.recipe.diverged(step, symptom));
            }
        }
        validation.best = best.is_none_or(|best| validation.rank_against(best).is_lt());
        for (objective, samples) in &self.samples_by_objective {
            let accuracy = self.scorer.accuracy(engine, &self.recipe.model, samples)?;
            let losses = self.recipe.task.losses.iter().filter(|loss| loss.objective == *objective);
            validation.accuracies.extend(losses.map(|loss| (loss.name.clone(), accuracy)));
        }
        Ok(validation)
    }
}
