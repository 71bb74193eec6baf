//! Counts what the start of a corpus holds, to tell which losses and scores it can serve.

use std::collections::HashSet;

use mmt_dialogue::{Dialogue, Reader, Side};
use mmt_spec::{CorpusTask, Languages, Objective, Sides, Turns};

use crate::commands::input;

/// This many turns of each source are read, which takes well under a second.
const SAMPLE_TURNS: usize = 200_000;

/// Counts of turns. The arrays go by [`Side`].
pub struct Contents {
    /// Whether all was read, so that what is not counted does not exist.
    pub is_whole: bool,
    /// What a derived source holds is known only after the run.
    is_derived: bool,
    languages: Languages,
    with_text: [usize; 2],
    translated: usize,
    spoken: usize,
    spoken_and_translated: usize,
    has_speakers: bool,
    /// Dialogues with two turns or more.
    chats: [usize; 2],
    /// Turns that come after a turn of their own speaker, and one of another.
    after_two_speakers: [usize; 2],
}

/// What a task wants of a corpus.
#[derive(Clone, Copy)]
pub enum Need {
    Text,
    Samples(Objective),
    /// Turns to translate.
    Sources,
}

impl Contents {
    pub fn read(task: &CorpusTask) -> mmt_dialogue::Result<Self> {
        let mut contents = Self {
            is_whole: true,
            is_derived: task.sources.iter().any(|source| source.format.is_derived()),
            languages: task.languages.clone(),
            with_text: [0; 2],
            translated: 0,
            spoken: 0,
            spoken_and_translated: 0,
            has_speakers: false,
            chats: [0; 2],
            after_two_speakers: [0; 2],
        };
        for source in task.sources.iter().filter(|source| !source.format.is_derived()) {
            let mut reader = Reader::new(source, Some(&task.languages));
            (reader.keep_incomplete, reader.max_turns) = (task.held_out, SAMPLE_TURNS);
            let skipped = reader.scan(|dialogue| {
                contents.add(&dialogue, &task.languages.source);
                Ok(())
            })?;
            // The parts of a split file would each say the same.
            if !task.held_out || source.slice.is_none() {
                input::report(source, &skipped);
            }
            contents.is_whole &= !skipped.is_cut_short;
        }
        Ok(contents)
    }

    fn add(&mut self, dialogue: &Dialogue, language: &str) {
        for (_, reference) in dialogue.spoken_in(language).filter(|(text, _)| !text.is_empty()) {
            self.spoken += 1;
            self.spoken_and_translated += usize::from(reference.is_some());
        }
        for turn in &dialogue.turns {
            self.translated += usize::from(!turn.sides(language).contains(&""));
            self.has_speakers |= turn.speaker.is_some();
        }
        for side in 0..2 {
            let (mut turns, mut speakers) = (0, HashSet::new());
            for turn in dialogue.turns.iter().filter(|turn| !turn.sides(language)[side].is_empty())
            {
                turns += 1;
                let is_back = turn.speaker.as_ref().is_some_and(|name| !speakers.insert(name));
                self.after_two_speakers[side] += usize::from(is_back && speakers.len() > 1);
            }
            self.with_text[side] += turns;
            self.chats[side] += usize::from(turns > 1);
        }
    }

    /// What it has none of, if that leaves the need unmet.
    pub fn lack(&self, need: Need) -> Option<String> {
        let Languages { source, target } = &self.languages;
        let unless = |is_met: bool, what: String| (!is_met).then_some(what);
        match need {
            _ if self.is_derived => None,
            Need::Text => unless(self.with_text != [0; 2], "text".into()),
            Need::Sources => unless(self.spoken > 0, format!("turn spoken in {source}")),
            Need::Samples(Objective::Translate { turns: Turns::All }) => {
                unless(self.translated > 0, format!("turn in both {source} and {target}"))
            }
            Need::Samples(Objective::Translate { turns: Turns::Spoken }) => {
                let what = format!("turn spoken in {source} with a translation");
                unless(self.spoken_and_translated > 0, what)
            }
            Need::Samples(Objective::Utterance { sides, .. }) => {
                self.lack_of_side(sides, self.chats, 2, "two dialogues of several turns")
            }
            Need::Samples(Objective::Speaker { .. }) if !self.has_speakers => {
                Some("speakers".into())
            }
            Need::Samples(Objective::Speaker { sides, .. }) => {
                let what = "turn that follows turns of both its own speaker and another";
                self.lack_of_side(sides, self.after_two_speakers, 1, what)
            }
        }
    }

    fn lack_of_side(
        &self,
        sides: Sides,
        counts: [usize; 2],
        least: usize,
        what: &str,
    ) -> Option<String> {
        let Languages { source, target } = &self.languages;
        let (sides, language): (&[Side], _) = match sides {
            Sides::Source => (&[Side::Source], source.clone()),
            Sides::Target => (&[Side::Target], target.clone()),
            Sides::Both => (&[Side::Source, Side::Target], format!("{source} or {target}")),
        };
        let most = |counts: [usize; 2]| sides.iter().map(|side| counts[side.index()]).max();
        let what = if most(self.with_text) == Some(0) { "text" } else { what };
        (most(counts) < Some(least)).then(|| format!("{what} in {language}"))
    }
}
