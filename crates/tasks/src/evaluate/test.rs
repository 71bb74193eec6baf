//! A corpus to translate, and the context that the model gets with its turns.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_dialogue::{Dialogue, Side};
use mmt_spec::{Context, ContextOrigin, Languages, Role, files};
use mmt_train::{Error, Inputs, Result};
use mmt_translate::{Translator, awaits_translation};

use crate::dialogues;

pub(super) struct Test {
    /// The corpus as its files have it, which alone decides what is translated and scored.
    pub gold: Corpus,
    pub languages: Languages,
    /// The same turns, with the context that a model of the opposite direction supplied.
    supplied: Option<Corpus>,
    /// Where the translations of the other party's turns came from.
    origin: ContextOrigin,
}

impl Test {
    pub fn new(gold: Corpus, inputs: &Inputs, translator: &mut Translator) -> Result<Self> {
        let [source, target] = [Side::Source, Side::Target].map(|side| gold.language(side).into());
        let languages = Languages { source, target };
        let mut test = Self { gold, languages, supplied: None, origin: ContextOrigin::Gold };
        if translator.reads_translations() {
            test.supply_context(inputs, translator)?;
        }
        Ok(test)
    }

    /// Fills the gaps in the other party's turns: from the job's `reverse_model` if it has one, and
    /// otherwise from the model itself if that translates both ways.
    fn supply_context(&mut self, inputs: &Inputs, translator: &mut Translator) -> Result<()> {
        let (name, opposite) = (self.gold.name(), self.languages.reversed());
        let mut own: Vec<_> = self.gold.dialogues().collect();
        let theirs: Vec<_> = (own.iter().filter(|dialogue| !dialogue.is_pair()))
            .flat_map(|dialogue| &dialogue.turns)
            .filter(|turn| opposite.find(&turn.language) == Some(&opposite.source))
            .collect();
        if !theirs.iter().any(|turn| awaits_translation(turn, &opposite)) {
            return Ok(());
        }
        let origin = match theirs.iter().any(|turn| turn.translation.is_some()) {
            true => ContextOrigin::Mixed,
            false => ContextOrigin::ReverseModel,
        };

        if let Some(folder) = inputs.get(&Role::Context(name.into())) {
            let path = folder.join(files::DIALOGUES);
            let supplied: Vec<_> = dialogues::read(&path)?.collect::<Result<_>>()?;
            let outline = |dialogue: &Dialogue| (dialogue.id.clone(), dialogue.turns.len());
            if !supplied.iter().map(outline).eq(own.iter().map(outline)) {
                let problem = format!("these are not the dialogues of corpus {name}");
                return Err(Error::in_file(&path, problem));
            }
            own = supplied;
        } else if translator.is_two_way() {
            translator.face(&opposite)?;
            translator.supply_context(&mut own)?;
        } else {
            return Ok(());
        }
        translator.face(&self.languages)?;
        (self.supplied, self.origin) = (Some(translator.encode(name, own)?), origin);
        Ok(())
    }

    pub fn is_reversed(&self) -> bool {
        Languages::forward_name(self.gold.name()).is_some()
    }

    /// The turns to translate. Either all of them have a reference, or none.
    pub fn turns(&self, window: Option<Context>) -> Result<Vec<SpokenTurn<'_>>> {
        let mut turns = self.gold.spoken(window);
        let is_blind = !turns.is_empty() && turns.iter().all(|turn| turn.reference.is_none());
        if !is_blind {
            turns = self.gold.scored(window)?;
        }
        Ok(match &self.supplied {
            None => turns,
            Some(supplied) => (turns.into_iter())
                .map(|turn| SpokenTurn {
                    reference: turn.reference,
                    ..supplied.spoken_turn(turn.index, window)
                })
                .collect(),
        })
    }

    pub fn origin(&self, turns: &[SpokenTurn]) -> ContextOrigin {
        let has_gaps = turns.iter().any(|turn| turn.missing_context);
        match self.origin {
            ContextOrigin::Gold if has_gaps => ContextOrigin::Incomplete,
            origin => origin,
        }
    }
}
