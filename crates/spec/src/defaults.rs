//! The defaults that depend on other keys.

use mmt_language::Writing;

use crate::{BleuTokenizer, Job, LossTask, Optimizer, Stage};

impl Job {
    /// Writes out what a checked job left open, so that `job.yaml` shows it, and so that a default
    /// and its spelled-out value give the same task keys. A stage's `seed` and a loss's `tokens`
    /// stay open: they only override keys that are shown.
    pub(crate) fn fill_defaults(&mut self) {
        if self.init.is_none() {
            self.model.get_or_insert_default();
            self.vocabulary.get_or_insert_default();
        }
        let first_corpora =
            self.active_stages().take(1).flat_map(Stage::corpora).cloned().collect();
        if let Some(vocabulary) = self.vocabulary.as_mut().filter(|it| it.data.is_empty()) {
            vocabulary.data = first_corpora;
        }
        for source in self.data.values_mut().flatten() {
            source.fill_defaults(&self.languages);
        }

        // The width of a saved model, and so its default rate, is known only to the workers.
        let with_rate = |optimizer: Optimizer| Optimizer {
            learning_rate: (self.model.as_ref().map(|model| optimizer.peak_rate(model.width)))
                .or(optimizer.learning_rate),
            ..optimizer
        };
        for own in self.stages.iter_mut().filter_map(|stage| stage.optimizer.as_mut()) {
            *own = with_rate(own.over(&self.optimizer)).into();
        }
        self.optimizer = with_rate(self.optimizer.clone());

        for loss in self.stages.iter_mut().flat_map(|stage| stage.losses.values_mut()) {
            if loss.task == LossTask::Translate {
                loss.turns.get_or_insert_default();
            } else {
                loss.sides.get_or_insert_default();
                loss.head.get_or_insert_default();
            }
        }

        let of_stages = self.stages.iter_mut().filter_map(|stage| stage.evaluate.as_mut());
        for evaluate in of_stages.chain(&mut self.evaluate) {
            evaluate.bleu_tokenizer.get_or_insert(BleuTokenizer::of(&self.languages.target));
        }
        self.other_jobs.values_mut().for_each(Self::fill_defaults);
    }
}

impl BleuTokenizer {
    /// The usual tokeniser for output in `language`.
    pub fn of(language: &str) -> Self {
        mmt_language::writing(language).into()
    }
}

impl From<Writing> for BleuTokenizer {
    fn from(writing: Writing) -> Self {
        match writing {
            Writing::Spaced => Self::Mteval13a,
            Writing::Chinese => Self::Zh,
            Writing::Japanese | Writing::Korean | Writing::Unspaced => Self::Char,
        }
    }
}
