//! The defaults that depend on other keys.

use crate::{BleuTokenizer, Format, Job, LossTask};

impl Job {
    /// Writes out what a checked job left open, so that `job.yaml` shows it, and so that a default
    /// and its spelled-out value give the same task keys. A stage's `seed` and a loss's `tokens`
    /// stay open: they only override keys that are shown.
    pub(crate) fn fill_defaults(&mut self) {
        self.vocabulary.data = self.vocabulary_data().into_iter().cloned().collect();

        let sources = self.data.values_mut().flatten();
        for source in sources.filter(|source| source.format == Format::Synthetic) {
            source.seed.get_or_insert_default();
            source.kind.get_or_insert_default();
        }

        let of_stages = self.stages.iter_mut().filter_map(|stage| stage.optimizer.as_mut());
        for optimizer in of_stages.chain([&mut self.optimizer]) {
            optimizer.learning_rate = Some(optimizer.peak_rate(self.model.width));
        }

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
    }
}

impl BleuTokenizer {
    /// The usual tokeniser for output in `language`.
    pub fn of(language: &str) -> Self {
        let is_chinese = language.split(['-', '_']).next() == Some("zh");
        if is_chinese { Self::Zh } else { Self::Mteval13a }
    }
}
