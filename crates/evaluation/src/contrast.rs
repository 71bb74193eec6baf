//! The contrastive test (Bao et al., section 5.2): whether a model prefers the reference that the
//! context calls for to one that is right only out of context.

mod spacing;

use std::collections::HashMap;

use mmt_dialogue::{Dialogue, TurnId};
use mmt_spec::{BleuTokenizer, Languages, MAX_CONTEXT_TURNS};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::test_set::{Chats, TestSet, respell};

pub struct ContrastiveTest<'a> {
    chats: &'a Chats,
    languages: Languages,
    correct: &'a [String],
    incorrect: Vec<String>,
}

/// What a model makes of the scored turns.
pub struct Answers {
    /// Its greedy translations.
    pub translations: HashMap<TurnId, String>,
    /// The log probabilities that it gives the correct references, and the incorrect ones. Each
    /// turn is named by its place in the dialogues that held it.
    pub log_probabilities: [HashMap<TurnId, f64>; 2],
}

#[derive(Serialize)]
pub struct Outcome {
    pub name: String,
    pub bleu_correct: f64,
    pub bleu_incorrect: f64,
    /// The number of pairs in which the correct reference has the higher probability.
    pub prefers_correct: usize,
}

impl<'a> ContrastiveTest<'a> {
    /// `incorrect` has a line for each reference of `test`, and errors call it `file`. If it
    /// `is_tokenized`, its spacing is restored.
    pub fn new(
        test: &'a TestSet,
        incorrect: Vec<String>,
        file: &str,
        is_tokenized: bool,
    ) -> Result<Self> {
        let (chats, correct) = (test.chats("the contrastive test")?, test.lines());
        let target = test.language.clone().ok_or(Error::NoLanguage)?;
        let lines = test.line_up(incorrect, file)?.into_iter().zip(correct).zip(1..);
        let incorrect = lines.map(|((text, correct), line)| match text.trim() {
            "" => Err(Error::Invalid(format!("{file}:{line}: the reference is empty"))),
            text if is_tokenized => Ok(spacing::restore(text, correct)),
            text if text.contains(spacing::BPE_MARK) => {
                Err(Error::Tokenized { file: file.into(), line })
            }
            text => Ok(text.to_owned()),
        });
        let incorrect: Vec<_> = incorrect.collect::<Result<_>>()?;
        if incorrect == correct {
            let message = format!("no line of {file} differs from the correct reference");
            return Err(Error::Invalid(message));
        }
        let languages = Languages { source: chats.source.clone(), target };
        Ok(Self { chats, languages, correct, incorrect })
    }

    pub fn turns(&self) -> usize {
        self.correct.len()
    }

    /// How many turns have two different references.
    pub fn pairs(&self) -> usize {
        self.differing().count()
    }

    /// Each has its incorrect reference.
    fn differing(&self) -> impl Iterator<Item = (TurnId, &String)> {
        let turns = self.chats.scored().zip(self.correct.iter().zip(&self.incorrect));
        turns.filter_map(|(id, (correct, other))| (correct != other).then_some((id, other)))
    }

    /// The dialogues to put to the model `name`, which translates in the direction `model`: with the
    /// correct references, and one for each incorrect reference, which ends in it.
    pub fn dialogues(&self, name: &str, model: &Languages) -> Result<[Vec<Dialogue>; 2]> {
        if !model.is_same_direction(&self.languages) {
            let test = &self.languages;
            return Err(Error::Invalid(format!(
                "{name} translates {model}, and the test is of {test}"
            )));
        }
        let mut correct = self.chats.dialogues.clone();
        respell(&mut correct, &model.source, Some(&model.target));
        // A model may read the earlier references, so those stay correct.
        let spoil = |(id, reference): (TurnId, &String)| {
            let turns = &correct[id.dialogue].turns[id.turn - earlier_turns(id)..=id.turn];
            let mut dialogue = Dialogue::chat(String::new(), turns.to_vec());
            let turn = &mut dialogue.turns[earlier_turns(id)];
            turn.text = turn.sides(&model.source)[0].to_owned();
            (turn.language, turn.translation) = (model.source.clone(), Some(reference.clone()));
            dialogue
        };
        let incorrect = self.differing().map(spoil).collect();
        Ok([correct, incorrect])
    }

    /// Scores a model's answers to those dialogues.
    pub fn judge(&self, name: String, answers: &Answers) -> Result<Outcome> {
        let lacking = || Error::Invalid(format!("{name} has not answered for every turn"));
        let translations = self.chats.scored().map(|id| answers.translations.get(&id));
        let translations: Vec<_> = translations.collect::<Option<_>>().ok_or_else(lacking)?;
        let bleu = |references: &[String]| {
            let tokenizer = BleuTokenizer::of(&self.languages.target);
            mmt_metrics::bleu(&translations, &[references.to_vec()], tokenizer)
        };
        let [correct, incorrect] = &answers.log_probabilities;
        let preferred = self.differing().enumerate().map(|(dialogue, (id, _))| {
            let spoilt = TurnId { dialogue, turn: earlier_turns(id) };
            Some(usize::from(correct.get(&id)? > incorrect.get(&spoilt)?))
        });
        Ok(Outcome {
            bleu_correct: bleu(self.correct)?.value,
            bleu_incorrect: bleu(&self.incorrect)?.value,
            prefers_correct: preferred.sum::<Option<_>>().ok_or_else(lacking)?,
            name,
        })
    }
}

/// How many of the turns before this one any model may read.
fn earlier_turns(id: TurnId) -> usize {
    id.turn.min(MAX_CONTEXT_TURNS)
}
