//! A saved model, ready to translate.

use std::path::Path;

use mmt_corpus::{Corpus, Dialogue, SpokenTurn, Tokenizer};
use mmt_model::{Model, Search};
use mmt_ops::{Engine, Part};
use mmt_spec::{Languages, files};

use crate::recipe::row;
use crate::{Error, OpenEngine, Result};

pub struct Translator {
    model: Model,
    tokenizer: Tokenizer,
    engine: Box<dyn Engine>,
    search: Search,
}

impl Translator {
    /// `folder` is a stage's or a job's `model`.
    pub fn load(folder: &Path, open: OpenEngine, beam: usize, length_penalty: f32) -> Result<Self> {
        let (model, weights) = Model::load(folder)?;
        let tokenizer_file = folder.join(files::TOKENIZER);
        let tokenizer = Tokenizer::load(&tokenizer_file)?;
        let (found, expected) = (tokenizer.size(), model.config().vocabulary_size);
        if found != expected {
            let problem = format!(
                "has {found} tokens, and the model beside it {expected}; download the model again"
            );
            return Err(Error::in_file(&tokenizer_file, problem));
        }
        let mut engine = open(model.layout())?;
        engine.load(Part::Weights, &weights)?;
        Ok(Self { model, tokenizer, engine, search: Search { beam, length_penalty } })
    }

    pub fn languages(&self) -> &Languages {
        &self.model.config().languages
    }

    /// How many earlier turns the model reads.
    pub fn context_turns(&self) -> usize {
        self.model.config().context_turns()
    }

    /// The dialogues as this model's tokens. Errors call them `name`.
    pub fn encode(&self, name: &str, dialogues: &[Dialogue]) -> Result<Corpus> {
        Ok(Corpus::from_dialogues(name, dialogues, &self.tokenizer, self.languages())?)
    }

    /// One line for each turn, which is empty if the turn is.
    pub fn translate(&mut self, turns: &[SpokenTurn]) -> Result<Vec<String>> {
        let rows: Vec<_> = turns.iter().map(|turn| row(&turn.row)).collect();
        let hypotheses = self.model.translate(&mut *self.engine, &rows, self.search)?;
        Ok(hypotheses.iter().map(|best| self.tokenizer.decode_line(&best.tokens)).collect())
    }

    /// What to tell the user about turns that the model cannot read in full.
    pub fn warnings(turns: &[SpokenTurn]) -> Vec<String> {
        let mut warnings: Vec<_> = ((1..).zip(turns))
            .filter(|(_, turn)| turn.truncated)
            .map(|(line, turn): (usize, _)| {
                let tokens = turn.row.utterance.len();
                format!(
                    "line {line} of the output translates only its source's first {tokens} tokens"
                )
            })
            .collect();
        let lacking = turns.iter().filter(|turn| turn.missing_context).count();
        if lacking > 0 {
            warnings.push(format!(
                "{lacking} of {} turns lack part of their context, because a turn of the other \
                 party has no `translation`",
                turns.len()
            ));
        }
        warnings
    }
}
