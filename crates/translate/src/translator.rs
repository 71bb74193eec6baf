//! A saved model on an engine of its own, ready to translate dialogues.

use std::path::Path;

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_dialogue::Dialogue;
use mmt_model::{Model, Search};
use mmt_ops::{Engine, Layout, Part};
use mmt_spec::{Context, Languages};
use mmt_tokenizer::Tokenizer;
use mmt_translate_protocol::{ReferenceScore, Translation};

use crate::context::{self, Selection, awaits_translation};
use crate::decoder::Decoder;
use crate::error::{Error, Result};
use crate::saved::SavedModel;

/// What errors call dialogues that come from no named corpus.
const UNNAMED: &str = "the input";

pub struct Translator {
    model: Model,
    tokenizer: Tokenizer,
    engine: Box<dyn Engine>,
    search: Search,
}

impl Translator {
    /// Loads the saved model in `folder` into the engine that `open` gives.
    pub fn load(
        folder: &Path,
        open: impl FnOnce(&Layout) -> mmt_ops::Result<Box<dyn Engine>>,
        search: Search,
    ) -> Result<Self> {
        let SavedModel { model, weights, tokenizer } = SavedModel::load(folder)?;
        let mut engine = open(model.layout())?;
        engine.load(Part::Weights, &weights)?;
        Ok(Self { model, tokenizer, engine, search })
    }

    pub fn languages(&self) -> &Languages {
        &self.model.config().languages
    }

    /// How the model reads earlier turns, if it does.
    pub fn context(&self) -> Option<Context> {
        self.model.config().context
    }

    /// Whether it reads the other party's turns in translation, so that a reverse model can help.
    pub fn reads_translations(&self) -> bool {
        context::reads_translations(self.context())
    }

    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Gives the dialogues as this model's tokens, however they spell its languages. Errors call
    /// them `name`.
    pub fn encode(&self, name: &str, mut dialogues: Vec<Dialogue>) -> Result<Corpus> {
        for dialogue in &mut dialogues {
            let invalid = |cause| Error::Invalid(format!("{name}: {cause}"));
            dialogue.match_languages(self.languages()).map_err(invalid)?;
        }
        Ok(Corpus::from_dialogues(name, &dialogues, &self.tokenizer, self.languages())?)
    }

    /// Translates turns of a corpus, as [`Decoder::translate`] does.
    pub fn translate_turns(&mut self, turns: &[SpokenTurn]) -> Result<Vec<Translation>> {
        let Self { model, tokenizer, engine, search } = self;
        Decoder { model, tokenizer, search: *search }.translate(&mut **engine, turns)
    }

    /// Scores the reference of each turn that is spoken in the model's source language.
    pub fn score_references(&mut self, dialogue: Dialogue) -> Result<Vec<ReferenceScore>> {
        let corpus = self.encode(UNNAMED, vec![dialogue])?;
        let turns = corpus.spoken(self.context());
        if let Some(turn) = turns.iter().find(|turn| turn.reference.is_none()) {
            return Err(Error::Invalid(format!("{:?} has no reference to score", turn.source)));
        }
        let samples: Vec<_> = (turns.iter())
            .map(|turn| mmt_model::Translation { row: turn.row.clone(), target: turn.target })
            .collect();
        let values = self.model.log_probabilities(&mut *self.engine, &samples)?;
        Ok((turns.iter().zip(values))
            .map(|(turn, value)| ReferenceScore { turn: turn.index, log_probability: value.into() })
            .collect())
    }

    /// Adds a translation to each turn in its source language that has none, and gives those.
    pub fn complete(&mut self, dialogues: &mut [Dialogue]) -> Result<Vec<Translation>> {
        self.fill(dialogues, false)
    }

    /// As [`Translator::complete`], for a reverse model that supplies a test set's context. The
    /// translations that the dialogues have are references, so it does not read them.
    pub fn supply_context(&mut self, dialogues: &mut [Dialogue]) -> Result<Vec<Translation>> {
        self.fill(dialogues, true)
    }

    fn fill(&mut self, dialogues: &mut [Dialogue], is_context: bool) -> Result<Vec<Translation>> {
        let open_turns = |dialogue: &Dialogue| -> Vec<usize> {
            // A sentence pair is no other turn's context.
            let count = if is_context && dialogue.is_pair() { 0 } else { dialogue.turns.len() };
            (0..count)
                .filter(|&at| awaits_translation(&dialogue.turns[at], self.languages()))
                .collect()
        };
        let selections: Vec<_> = (dialogues.iter())
            .map(|dialogue| Selection {
                dialogue,
                turns: open_turns(dialogue),
                hides_translations: is_context,
            })
            .collect();
        let found = self.translate(&selections)?;
        for (dialogue, translations) in dialogues.iter_mut().zip(&found) {
            add_translations(dialogue, translations);
        }
        Ok(found.concat())
    }

    /// Gives a list for each selection, in which each translation names its turn of the dialogue.
    pub(crate) fn translate(&mut self, selections: &[Selection]) -> Result<Vec<Vec<Translation>>> {
        // A turn's index in the corpus of all excerpts leads back to its selection and its turn.
        let (mut excerpts, mut origins, mut wanted) = (Vec::new(), Vec::new(), Vec::new());
        for (owner, selection) in selections.iter().enumerate() {
            let (excerpt, first) = selection.excerpt(self.context(), self.languages())?;
            wanted.extend(selection.turns.iter().map(|turn| origins.len() + turn - first));
            origins.extend((first..first + excerpt.turns.len()).map(|turn| (owner, turn)));
            excerpts.push(excerpt);
        }
        let mut found = vec![Vec::new(); selections.len()];
        if wanted.is_empty() {
            return Ok(found);
        }
        let corpus = Corpus::from_dialogues(UNNAMED, &excerpts, &self.tokenizer, self.languages())?;
        let turns: Vec<_> =
            (wanted.into_iter()).map(|index| corpus.spoken_turn(index, self.context())).collect();
        for translation in self.translate_turns(&turns)? {
            let (owner, turn) = origins[translation.turn];
            found[owner].push(Translation { turn, ..translation });
        }
        Ok(found)
    }
}

pub(crate) fn add_translations(dialogue: &mut Dialogue, translations: &[Translation]) {
    for Translation { turn, text, .. } in translations {
        dialogue.turns[*turn].translation = Some(text.clone());
    }
}
