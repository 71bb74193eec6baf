//! A corpus to translate, and the context that the model gets with its turns.

use mmt_corpus::{Corpus, Flag, SpokenTurn};
use mmt_dialogue::{Dialogue, Side};
use mmt_spec::{Context, ContextOrigin, Languages, Role, files};
use mmt_train::{Error, Inputs, Result};
use mmt_translate::{Translator, hide_translations};

use crate::dialogues;

pub(super) struct Test {
    /// The corpus as its files have it, which alone decides what is translated and scored.
    pub gold: Corpus,
    pub languages: Languages,
    /// It is there if the translations that the model reads can be a model's, as in a live chat.
    pub deployed: Option<Deployed>,
}

pub(super) struct Deployed {
    /// The corpus's dialogues, in which only the other party's turns may have translations, and
    /// only a model's.
    pub dialogues: Vec<Dialogue>,
    pub origin: ContextOrigin,
    /// Whether the corpus has translations that the model could read in their place.
    pub has_gold: bool,
}

impl Test {
    pub fn new(gold: Corpus, inputs: &Inputs, translator: &mut Translator) -> Result<Self> {
        let mut test = Self { languages: gold.languages(), gold, deployed: None };
        if translator.reads_translations() {
            test.deployed = test.deploy(inputs, translator)?;
        }
        Ok(test)
    }

    fn deploy(&self, inputs: &Inputs, translator: &mut Translator) -> Result<Option<Deployed>> {
        let theirs = || self.gold.turns().filter(|turn| !turn.is(Flag::Spoken));
        let mut dialogues: Vec<_> = self.gold.dialogues().collect();
        dialogues.iter_mut().for_each(hide_translations);
        let is_supplied =
            theirs().next().is_some() && self.supply(&mut dialogues, inputs, translator)?;
        let turns = dialogues.iter_mut().flat_map(|dialogue| &mut dialogue.turns);
        for (turn, gold) in turns.zip(self.gold.turns()) {
            // A derived corpus is translated from its translations.
            if gold.is(Flag::Spoken) && !gold.is(Flag::InSource) {
                turn.translation = Some(gold.text(Side::Source).into());
            }
        }
        Ok(if translator.reads_targets() && self.gold.turns().any(|turn| !turn.is_first()) {
            let has_gold = self.gold.turns().any(|it| it.is(Flag::Spoken) && it.has(Side::Target));
            Some(Deployed { dialogues, origin: ContextOrigin::Own, has_gold })
        } else {
            let has_gold = theirs().any(|turn| turn.has(Side::Source));
            is_supplied.then_some(Deployed {
                dialogues,
                origin: ContextOrigin::ReverseModel,
                has_gold,
            })
        })
    }

    /// Translates the other party's turns, and says whether it could: with the job's
    /// `reverse_model` if it has one, and otherwise with the model itself if that goes both ways.
    fn supply(
        &self,
        own: &mut Vec<Dialogue>,
        inputs: &Inputs,
        translator: &mut Translator,
    ) -> Result<bool> {
        let name = self.gold.name();
        if let Some(folder) = inputs.get(&Role::Context(name.into())) {
            let path = folder.join(files::DIALOGUES);
            let supplied: Vec<_> = dialogues::read(&path)?.collect::<Result<_>>()?;
            let outline = |dialogue: &Dialogue| (dialogue.id.clone(), dialogue.turns.len());
            if !supplied.iter().map(outline).eq(own.iter().map(outline)) {
                let problem = format!("these are not the dialogues of corpus {name}");
                return Err(Error::in_file(&path, problem));
            }
            *own = supplied;
        } else if translator.is_two_way() {
            translator.face(&self.languages.reversed())?;
            translator.supply_context(own)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn is_reversed(&self) -> bool {
        Languages::forward_name(self.gold.name()).is_some()
    }

    /// The turns to translate, with the corpus's own context. Either all have a reference, or none.
    pub fn turns(&self, window: Option<Context>) -> Result<Vec<SpokenTurn<'_>>> {
        let turns = self.gold.spoken(window);
        Ok(if is_blind(&turns) { turns } else { self.gold.scored(window)? })
    }

    /// Whether the `turns` are translated a second time, with the corpus's own context.
    pub fn has_second_pass(&self, turns: &[SpokenTurn]) -> bool {
        self.deployed.as_ref().is_some_and(|deployed| deployed.has_gold) && !is_blind(turns)
    }
}

pub(super) fn is_blind(turns: &[SpokenTurn]) -> bool {
    !turns.is_empty() && turns.iter().all(|turn| turn.reference.is_none())
}

/// What to call the context that the corpus itself gives the `turns`.
pub(super) fn gold_origin(turns: &[SpokenTurn]) -> ContextOrigin {
    match turns.iter().any(|turn| turn.missing_context) {
        true => ContextOrigin::Incomplete,
        false => ContextOrigin::Gold,
    }
}
