//! Saved models on engines of their own, ready to translate dialogues.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_dialogue::{Dialogue, Turn};
use mmt_model::{Search, StepSize};
use mmt_ops::{Engine, Layout};
use mmt_protect::Protector;
use mmt_spec::{Context, Languages};
use mmt_tokenizer::Tokenizer;
use mmt_translate_protocol::{ReferenceScore, Translation};

use crate::context::{self, Selection, awaits_translation};
use crate::decoder::{self, Options};
use crate::error::{Error, Result};
use crate::in_order;
use crate::long_text::while_asking;
use crate::models::Models;
use crate::saved::SavedModel;
use crate::searcher::Searcher;
use crate::spelling::Spelling;

/// What errors call dialogues that come from no named corpus.
const UNNAMED: &str = "the input";
/// Chats between two reports of progress.
const PROGRESS_CHATS: usize = 128;

/// It translates in one direction at a time, at first its model's own, and without protection.
pub struct Translator {
    models: Models,
    tokenizer: Rc<Tokenizer>,
    /// Only protection needs this, and a large vocabulary's takes a moment to make.
    spelling: Rc<OnceCell<Spelling>>,
    search: Search,
    mbr: usize,
    protects: bool,
}

impl Translator {
    /// Loads the saved model in `folder` into the engine that `open` gives.
    pub fn load(
        folder: &Path,
        open: impl FnOnce(&Layout) -> mmt_ops::Result<Box<dyn Engine>>,
        search: Search,
    ) -> Result<Self> {
        let SavedModel { model, weights, tokenizer } = SavedModel::load(folder)?;
        let models = Models::new(model, &weights, open)?;
        let (tokenizer, spelling) = (Rc::new(tokenizer), Rc::default());
        Ok(Self { models, tokenizer, spelling, search, mbr: 0, protects: false })
    }

    /// A translator with the same models and engines, which keeps its cache in the given slot.
    pub(crate) fn sharing(&self, slot: usize, step: StepSize) -> Self {
        let mut models = self.models.clone();
        (models.slot, models.step) = (slot, step);
        Self { models, tokenizer: self.tokenizer.clone(), spelling: self.spelling.clone(), ..*self }
    }

    /// Has the saved model in `folder` translate together with those that it has, as an ensemble.
    pub fn add_model(
        &mut self,
        folder: &Path,
        open: impl FnOnce(&Layout) -> mmt_ops::Result<Box<dyn Engine>>,
    ) -> Result<()> {
        let SavedModel { model, weights, .. } = SavedModel::load(folder)?;
        let misfit = |cause| Error::Invalid(format!("{}: {cause}", folder.display()));
        let model = self.models.fitted(&model).map_err(misfit)?;
        self.models.add(model, &weights, open)
    }

    /// Says whether links, numbers, markup and layout are sure to come through.
    pub fn set_protect(&mut self, protects: bool) {
        self.protects = protects;
    }

    /// Has it choose each translation among so many `candidates`, by minimum Bayes risk.
    pub fn set_mbr(&mut self, candidates: usize) {
        self.mbr = candidates;
    }

    pub fn is_two_way(&self) -> bool {
        self.models.is_two_way()
    }

    /// Turns it to the direction of `languages`, however they are spelt.
    pub fn face(&mut self, languages: &Languages) -> Result<()> {
        self.models.face(languages).map_err(Error::Invalid)
    }

    /// The direction that it faces.
    pub fn languages(&self) -> &Languages {
        &self.models.config().languages
    }

    /// How it reads earlier turns, if it does.
    pub fn context(&self) -> Option<Context> {
        self.models.context()
    }

    /// Whether it reads the other party's turns in translation, so that a reverse model can help.
    pub fn reads_translations(&self) -> bool {
        context::reads_translations(self.context())
    }

    /// Whether it continues from the earlier turns in the target language.
    pub fn reads_targets(&self) -> bool {
        self.context().is_some_and(Context::reads_targets)
    }

    pub(crate) fn heeds_formality(&self) -> bool {
        self.models.heeds_formality()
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

    /// Gives a translation of the whole of each turn of a corpus, in order, under the turn's index
    /// there, with its context. A translation does not depend on the other turns.
    pub fn translate_turns(&mut self, turns: &[SpokenTurn]) -> Result<Vec<Translation>> {
        let protector = self.protector();
        let options =
            Options { protector: protector.as_ref(), shows_context: true, ..Options::default() };
        self.decode(&turns.iter().map(|turn| (turn, options)).collect::<Vec<_>>())
    }

    /// Translates as in a live chat, where a `concat` model reads its own earlier translations.
    /// `wanted` has rising indexes among all the dialogues' turns, and each translation has its turn's.
    /// `progress` is told now and then how many are done.
    pub fn translate_chats(
        &mut self,
        dialogues: &[Dialogue],
        wanted: &[usize],
        progress: &dyn Fn(usize),
    ) -> Result<Vec<Translation>> {
        let (protector, mut rest) = (self.protector(), wanted.iter().peekable());
        let options =
            Options { protector: protector.as_ref(), shows_context: true, ..Options::default() };
        let (mut selections, mut first) = (Vec::new(), 0);
        for dialogue in dialogues {
            let end = first + dialogue.turns.len();
            let own = std::iter::from_fn(|| rest.next_if(|&&index| index < end));
            let turns = own.map(|index| index - first).collect();
            selections.push(Selection { dialogue, turns, hides_translations: false, options });
            first = end;
        }
        let mut done = 0;
        let found = self.in_rounds(&selections, |translator, round| {
            let mut found = Vec::new();
            for batch in round.chunks(PROGRESS_CHATS) {
                progress(wanted.len().min(done));
                found.extend(translator.translate_at_once(batch)?);
                done += batch.iter().map(|selection| selection.turns.len()).sum::<usize>();
            }
            Ok(found)
        })?;
        let found = found.into_iter().flatten().zip(wanted);
        Ok(found.map(|(translation, &turn)| Translation { turn, ..translation }).collect())
    }

    /// Scores the reference of each turn that is spoken in the source language. An ensemble gives
    /// the mean of its models' scores.
    pub fn score_references(&mut self, dialogue: Dialogue) -> Result<Vec<ReferenceScore>> {
        let corpus = self.encode(UNNAMED, vec![dialogue])?;
        let turns = corpus.spoken(self.context());
        if let Some(turn) = turns.iter().find(|turn| turn.reference.is_none()) {
            return Err(Error::Invalid(format!("{:?} has no reference to score", turn.source)));
        }
        let samples: Vec<_> = (turns.iter())
            .map(|turn| mmt_model::Translation { row: turn.row.clone(), target: turn.target })
            .collect();
        let scores = turns.iter().zip(self.models.log_probabilities(&samples)?);
        Ok(scores
            .map(|(turn, log_probability)| ReferenceScore { turn: turn.index, log_probability })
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
        let protector = self.protector();
        let selections: Vec<_> = (dialogues.iter())
            .map(|dialogue| Selection {
                dialogue,
                turns: open_turns(dialogue),
                hides_translations: is_context,
                options: Options { protector: protector.as_ref(), ..Options::default() },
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
        self.in_rounds(selections, Self::translate_at_once)
    }

    /// Has `translate` take all the selections at once, unless a turn must wait for those before it.
    fn in_rounds(
        &mut self,
        selections: &[Selection],
        mut translate: impl FnMut(&mut Self, &[Selection]) -> Result<Vec<Vec<Translation>>>,
    ) -> Result<Vec<Vec<Translation>>> {
        match self.context().filter(|context| context.reads_targets()) {
            None => translate(self, selections),
            Some(context) => {
                let languages = self.languages().clone();
                in_order::translate(selections, context, &languages, |round| translate(self, round))
            }
        }
    }

    fn translate_at_once(&mut self, selections: &[Selection]) -> Result<Vec<Vec<Translation>>> {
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
        let bytes =
            |turn: &Turn| turn.text.len() + turn.translation.as_ref().map_or(0, String::len);
        let longest = excerpts.iter().flat_map(|it| &it.turns).map(bytes).max().unwrap_or(0);
        let (tokenizer, languages) = (&*self.tokenizer, self.languages());
        let corpus = while_asking(longest, selections[0].options.is_wanted, || {
            Corpus::from_dialogues(UNNAMED, &excerpts, tokenizer, languages)
        })?;
        let turns: Vec<_> =
            wanted.into_iter().map(|index| corpus.spoken_turn(index, self.context())).collect();
        let turns: Vec<_> =
            turns.iter().map(|turn| (turn, selections[origins[turn.index].0].options)).collect();
        for translation in self.decode(&turns)? {
            let (owner, turn) = origins[translation.turn];
            found[owner].push(Translation { turn, ..translation });
        }
        Ok(found)
    }

    fn protector(&self) -> Option<Protector> {
        self.protects.then(|| Protector::new(self.languages()))
    }

    fn decode(&mut self, turns: &[(&SpokenTurn, Options)]) -> Result<Vec<Translation>> {
        let (tokenizer, outputs) = (&*self.tokenizer, self.models.config().output_size());
        let spelling = (turns.iter().any(|(_, options)| options.protector.is_some()))
            .then(|| self.spelling.get_or_init(|| Spelling::new(tokenizer, outputs)));
        let (ensemble, search, mbr) = (self.models.ensemble(), self.search, self.mbr);
        decoder::translate(Searcher { ensemble, tokenizer, search, mbr }, spelling, turns)
    }
}

pub(crate) fn add_translations(dialogue: &mut Dialogue, translations: &[Translation]) {
    for Translation { turn, text, .. } in translations {
        dialogue.turns[*turn].translation = Some(text.clone());
    }
}
