//! A saved model, ready to translate.

use std::path::Path;

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_dialogue::{Dialogue, Turn};
use mmt_model::{Model, Search, Translation};
use mmt_ops::{Engine, Part};
use mmt_spec::{Context, ContextEncoder, Languages, Metric};
use mmt_tokenizer::Tokenizer;

use crate::saved::SavedModel;
use crate::scorer::Scorer;
use crate::{OpenEngine, Result, Seat};

pub struct Translator {
    model: Model,
    tokenizer: Tokenizer,
    engine: Box<dyn Engine>,
    search: Search,
}

impl Translator {
    /// `folder` is a stage's or a job's `model`. A beam of 1 is greedy.
    pub fn load(folder: &Path, open: OpenEngine, beam: usize, length_penalty: f32) -> Result<Self> {
        let SavedModel { model, weights, tokenizer } = SavedModel::load(folder)?;
        let mut engine = open(model.layout())?;
        engine.load(Part::Weights, &weights)?;
        Ok(Self { model, tokenizer, engine, search: Search { beam, length_penalty } })
    }

    pub fn languages(&self) -> &Languages {
        &self.model.config().languages
    }

    /// How the model reads earlier turns, if it does.
    pub fn context(&self) -> Option<Context> {
        self.model.config().context
    }

    /// Whether it reads the other party's turns in translation. `dia` reads them as spoken.
    pub fn reads_translations(&self) -> bool {
        self.context().is_some_and(|context| context.encoder != ContextEncoder::Dia)
    }

    pub(crate) fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The dialogues as this model's tokens. Errors call them `name`.
    pub fn encode(&self, name: &str, dialogues: &[Dialogue]) -> Result<Corpus> {
        Ok(Corpus::from_dialogues(name, dialogues, &self.tokenizer, self.languages())?)
    }

    /// One line for each turn, which is empty if the turn is.
    pub fn translate(&mut self, turns: &[SpokenTurn]) -> Result<Vec<String>> {
        let rows: Vec<_> = turns.iter().map(|turn| turn.row.clone()).collect();
        let hypotheses = self.model.translate(&mut *self.engine, &rows, self.search)?;
        Ok(hypotheses.iter().map(|best| self.tokenizer.decode_line(&best.tokens)).collect())
    }

    /// The natural logarithm of each turn's reference's probability, `<eos>` included.
    pub fn log_probabilities(&mut self, turns: &[SpokenTurn]) -> Result<Vec<f64>> {
        let samples: Vec<_> = turns
            .iter()
            .map(|turn| Translation { row: turn.row.clone(), target: turn.target })
            .collect();
        let values = self.model.log_probabilities(&mut *self.engine, &samples)?;
        Ok(values.into_iter().map(f64::from).collect())
    }

    /// What a stage's validation would make of this model.
    pub(crate) fn score(&mut self, corpora: &[Corpus], metric: Metric) -> Result<f64> {
        let scorer = Scorer::new(&self.model, &self.tokenizer, corpora, Seat::ALONE)?;
        scorer.score(&mut *self.engine, metric, self.search.beam)
    }

    /// Translates the turns in its source language that have no translation, and counts them.
    pub fn complete(&mut self, dialogues: &mut [Dialogue]) -> Result<usize> {
        self.fill(dialogues, |_| {})
    }

    /// As [`Translator::complete`], for a reverse model. The translations that the dialogues have
    /// are the references of the other direction, so it does not read them.
    pub fn supply_context(&mut self, dialogues: &mut [Dialogue]) -> Result<usize> {
        self.fill(dialogues, |turn| turn.translation = None)
    }

    /// The model sees each turn as `redact` leaves it.
    fn fill(&mut self, dialogues: &mut [Dialogue], redact: fn(&mut Turn)) -> Result<usize> {
        let source = self.languages().source.clone();
        let is_open = |turn: &Turn| awaits_translation(turn, &source);
        let mut open: Vec<_> =
            dialogues.iter_mut().filter(|dialogue| dialogue.turns.iter().any(is_open)).collect();
        let mut seen: Vec<_> = open.iter().map(|dialogue| Dialogue::clone(dialogue)).collect();
        seen.iter_mut().flat_map(|dialogue| &mut dialogue.turns).for_each(redact);
        let corpus = self.encode("the dialogues to translate", &seen)?;

        let turns = open.iter_mut().flat_map(|dialogue| &mut dialogue.turns);
        let (turns, spoken): (Vec<_>, Vec<_>) = (turns.filter(|turn| turn.language == source))
            .zip(corpus.spoken(self.context()))
            .filter(|(turn, _)| is_open(turn))
            .unzip();
        for (turn, translation) in turns.into_iter().zip(self.translate(&spoken)?) {
            turn.translation = Some(translation);
        }
        Ok(spoken.len())
    }
}

/// Whether a model from `language` has something to add to the turn.
pub(crate) fn awaits_translation(turn: &Turn, language: &str) -> bool {
    let is_blank = |text: &str| text.trim().is_empty();
    turn.language == language
        && !is_blank(&turn.text)
        && turn.translation.as_deref().is_none_or(is_blank)
}

/// What to tell the user about turns that the model cannot read in full.
#[derive(Default)]
pub struct Warnings {
    lines: usize,
    lacking_context: usize,
}

impl Warnings {
    /// About the turns of the next lines of the output.
    pub fn about(&mut self, turns: &[SpokenTurn]) -> Vec<String> {
        let lines = self.lines + 1..;
        self.lines += turns.len();
        self.lacking_context += turns.iter().filter(|turn| turn.missing_context).count();
        (lines.zip(turns).filter(|(_, turn)| turn.truncated))
            .map(|(line, turn)| {
                let tokens = turn.row.utterance.len();
                format!(
                    "line {line} of the output translates only its source's first {tokens} tokens"
                )
            })
            .collect()
    }

    /// About all turns so far.
    pub fn summary(&self) -> Option<String> {
        (self.lacking_context > 0).then(|| {
            format!(
                "{} of {} turns lack part of their context, because a turn of the other party \
                 has no `translation`; a reverse model can supply it",
                self.lacking_context, self.lines
            )
        })
    }
}
