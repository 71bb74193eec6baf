//! Drawing the turns to rate, and laying them out on a sheet for each rater.

use std::hash::{DefaultHasher, Hash, Hasher};

use mmt_dialogue::{Dialogue, TurnId};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::key::{Key, KeyRow};
use super::sheet::{self, CRITERIA, ID_PREFIX, Row};
use crate::error::Result;
use crate::systems::{System, Systems};
use crate::test_set::Chats;

pub const KEY_FILE: &str = "key.json";
/// How many earlier turns a rater sees.
const CONTEXT_TURNS: usize = 10;

pub struct StudyOptions {
    pub raters: usize,
    /// The most turns to rate.
    pub sample: usize,
    /// The character between two cells of a sheet.
    pub separator: u8,
    /// The seed of the sample and of each sheet's order.
    pub seed: u64,
}

pub struct Study {
    /// The name and the contents of each file: the instructions, the sheets and the key.
    pub files: Vec<(String, Vec<u8>)>,
    /// How many turns were drawn.
    pub turns: usize,
    /// How many different translations those have, which is the number of rows on a sheet.
    pub translations: usize,
}

/// A turn to rate.
struct Pick<'a> {
    /// Its index among the translations.
    line: usize,
    dialogue: &'a Dialogue,
    turn: usize,
}

impl Study {
    pub fn new(Systems { systems, test }: &Systems, options: &StudyOptions) -> Result<Self> {
        let chats = test.chats("a rating sheet")?;
        let mut random = ChaCha8Rng::seed_from_u64(options.seed);
        let names = systems.iter().map(|system| system.name.clone()).collect();
        let mut key = Key { systems: names, rows: Vec::new() };
        let picks = sample(chats, options.sample, &mut random);
        let mut turns: Vec<_> =
            picks.iter().map(|pick| rows(pick, &chats.source, systems, &mut key)).collect();

        let mut files = vec![("instructions.txt".to_owned(), instructions().into_bytes())];
        for rater in 1..=options.raters {
            // A turn's translations stay together, so that a rater reads its context once.
            turns.shuffle(&mut random);
            turns.iter_mut().for_each(|rows| rows.shuffle(&mut random));
            let csv = sheet::to_csv(turns.iter().flatten(), options.separator);
            files.push((
                format!("rater-{rater}.csv"),
                csv.expect("equal rows can be written to memory"),
            ));
        }
        files.push((KEY_FILE.into(), key.to_json().into_bytes()));
        Ok(Self { files, turns: picks.len(), translations: key.rows.len() })
    }
}

/// Turns that have earlier ones: one from each dialogue, then a second from each, and so on.
fn sample<'a>(chats: &'a Chats, size: usize, random: &mut ChaCha8Rng) -> Vec<Pick<'a>> {
    let mut candidates: Vec<_> = chats.scored().enumerate().filter(|(_, id)| id.turn > 0).collect();
    candidates.shuffle(random);
    let mut order: Vec<_> = (0..chats.dialogues.len()).collect();
    order.shuffle(random);
    let mut taken = vec![0; chats.dialogues.len()];
    let ranked = candidates.into_iter().map(|(line, TurnId { dialogue, turn })| {
        taken[dialogue] += 1;
        (
            (taken[dialogue], order[dialogue]),
            Pick { line, dialogue: &chats.dialogues[dialogue], turn },
        )
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().take(size).map(|(_, pick)| pick).collect()
}

/// A row for each different translation of a turn, from each system's first run.
fn rows(pick: &Pick, source: &str, systems: &[System], key: &mut Key) -> Vec<Row> {
    let turns = &pick.dialogue.turns[pick.turn.saturating_sub(CONTEXT_TURNS)..=pick.turn];
    let mut speakers = Vec::new();
    let mut letter = |turn: usize| {
        let speaker = &turns[turn].speaker;
        if !speakers.contains(&speaker) {
            speakers.push(speaker);
        }
        ('A'..).zip(&speakers).find(|(_, known)| **known == speaker).expect("it was just added").0
    };
    let last = turns.len() - 1;
    let context: Vec<_> = (0..last)
        .map(|turn| sheet::utterance(letter(turn), turns[turn].sides(source)[1]))
        .collect();
    let speaker = letter(last);

    let texts: Vec<_> =
        systems.iter().map(|system| system.runs[0].translations[pick.line].trim()).collect();
    let mut rows = Vec::new();
    for (system, text) in texts.iter().enumerate() {
        let same: Vec<_> = (0..texts.len()).filter(|&other| texts[other] == *text).collect();
        if same[0] != system {
            continue;
        }
        // An id follows from its text, so the sheets of another study do not fit this key.
        let mut hasher = DefaultHasher::new();
        (pick.line, text).hash(&mut hasher);
        let id = format!("{ID_PREFIX}{:012x}", hasher.finish() >> 16);
        key.rows.push(KeyRow { id: id.clone(), line: pick.line + 1, systems: same });
        rows.push(Row {
            id,
            context: context.join("\n"),
            source: sheet::utterance(speaker, turns[last].sides(source)[0]),
            translation: sheet::utterance(speaker, text),
        });
    }
    rows
}

fn instructions() -> String {
    let questions =
        CRITERIA.map(|(heading, question)| format!("  {heading}: {question}\n")).concat();
    format!(
        "Each row of your sheet is one translation of a turn in a chat. Letters name the speakers.\n\
         Read the earlier turns, then answer each question with 1 for yes or 0 for no.\n\n\
         {questions}\n\
         Work alone, rate every row, leave the ids as they are, and save the sheet as CSV.\n"
    )
}
