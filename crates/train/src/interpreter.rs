//! Translates the last turns of many chats at once, each in its own direction.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_dialogue::{Dialogue, Turn};
use serde::Serialize;

use crate::translator::awaits_translation;
use crate::{Result, Translator};

/// A model, and perhaps that of the other direction.
pub struct Interpreter {
    translators: Vec<Translator>,
}

/// What became of a chat's last turn.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Translated {
        translation: String,
        language: String,
        missing_context: bool,
    },
    /// The model would read only so many of its tokens.
    TooLong(usize),
    Refused(String),
}

impl Interpreter {
    pub fn new(translators: Vec<Translator>) -> Self {
        Self { translators }
    }

    /// An outcome for each chat, which does not depend on the others. Only a device's fault is an error.
    pub fn interpret(&mut self, mut chats: Vec<Vec<Turn>>) -> Result<Vec<Outcome>> {
        self.supply_context(&mut chats)?;
        self.translate_last(&Vec::from_iter(chats.iter().map(Vec::as_slice)))
    }

    /// Translates those turns of the other party that a last turn's model will read.
    fn supply_context(&mut self, chats: &mut [Vec<Turn>]) -> Result<()> {
        let mut gaps = Vec::new();
        for (chat, turns) in chats.iter().enumerate() {
            let reader = self.translators.iter().find(|translator| is_for(translator, turns));
            if let Some(reader) = reader.filter(|reader| reader.reads_translations()) {
                let window = first_read(reader, turns)..turns.len();
                let is_gap =
                    |&at: &usize| awaits_translation(&turns[at], &reader.languages().target);
                gaps.extend(window.filter(is_gap).map(|at| (chat, at)));
            }
        }
        let openings: Vec<_> = gaps.iter().map(|&(chat, at)| &chats[chat][..=at]).collect();
        let outcomes = self.translate_last(&openings)?;
        for ((chat, at), outcome) in gaps.into_iter().zip(outcomes) {
            if let Outcome::Translated { translation, .. } = outcome {
                chats[chat][at].translation = Some(translation);
            }
        }
        Ok(())
    }

    fn translate_last(&mut self, chats: &[&[Turn]]) -> Result<Vec<Outcome>> {
        let mut outcomes =
            vec![Outcome::Refused("no model reads the last turn".into()); chats.len()];
        for translator in &mut self.translators {
            // Each chat is encoded by itself, so that a fault in one stays there.
            let mut corpora = Vec::new();
            for (at, turns) in chats.iter().enumerate().filter(|(_, chat)| is_for(translator, chat))
            {
                match encode(translator, turns) {
                    Ok(corpus) => corpora.push((at, corpus)),
                    Err(error) => outcomes[at] = Outcome::Refused(error.to_string()),
                }
            }
            let last = |corpus| Corpus::spoken(corpus, translator.context()).pop();
            let turns = corpora.iter().filter_map(|(at, corpus)| Some((*at, last(corpus)?)));
            let (long, fitting): (Vec<_>, Vec<_>) = turns.partition(|(_, turn)| turn.truncated);
            for (at, turn) in long {
                outcomes[at] = Outcome::TooLong(turn.row.utterance.len());
            }
            let (places, turns): (Vec<usize>, Vec<SpokenTurn>) = fitting.into_iter().unzip();
            let translations = translator.translate(&turns)?;
            for ((at, turn), translation) in places.into_iter().zip(turns).zip(translations) {
                let language = translator.languages().target.clone();
                let missing_context = turn.missing_context;
                outcomes[at] = Outcome::Translated { translation, language, missing_context };
            }
        }
        Ok(outcomes)
    }
}

fn is_for(translator: &Translator, turns: &[Turn]) -> bool {
    turns.last().is_some_and(|last| last.language == translator.languages().source)
}

/// The earliest turn that bears on the last one.
fn first_read(translator: &Translator, turns: &[Turn]) -> usize {
    turns.len().saturating_sub(1 + translator.context().map_or(0, |context| context.turns))
}

fn encode(translator: &Translator, turns: &[Turn]) -> Result<Corpus> {
    let turns = turns[first_read(translator, turns)..].to_vec();
    translator.encode("the chat", &[Dialogue::chat(String::new(), turns)])
}
