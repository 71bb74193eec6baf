//! `ratings write`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use mmt_dialogue::Dialogue;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::sheet::{self, CRITERIA, ID_PREFIX, Row};
use super::{KEY_VERSION, Key, KeyRow};
use crate::Global;
use crate::commands::download::create_folder;
use crate::commands::runs::{RunArgs, System};
use crate::commands::score::test_set::Chats;
use crate::failure::{Failure, Result};
use crate::terminal::{note, print, print_json, printable};
use crate::view::counted;

const KEY_FILE: &str = "key.json";
/// How many earlier turns a rater sees.
const CONTEXT_TURNS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunArgs,
    /// A new or empty folder for the sheets and their key
    #[arg(long, value_name = "DIR")]
    output: PathBuf,
    /// How many sheets to write
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100))]
    raters: usize,
    /// How many turns to rate, from as many dialogues as there are
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    sample: usize,
    /// Separate cells by semicolons, as Excel expects where decimals have a comma
    #[arg(long)]
    semicolons: bool,
    /// The seed of the sample and of each sheet's order
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

/// A turn to rate.
struct Pick<'a> {
    /// Its index among the translations.
    line: usize,
    dialogue: &'a Dialogue,
    turn: usize,
}

pub async fn run(args: Args, global: &Global) -> Result {
    if fs::read_dir(&args.output).is_ok_and(|mut entries| entries.next().is_some()) {
        let folder = args.output.display();
        return Err(Failure::Input(format!("{folder} is not empty, and may hold ratings")));
    }
    let field = args.runs.load(global).await?;
    let chats = field.test.chats("a rating sheet")?;
    let mut random = ChaCha8Rng::seed_from_u64(args.seed);
    let systems = field.systems.iter().map(|system| system.name.clone()).collect();
    let mut key = Key { version: KEY_VERSION, systems, rows: Vec::new() };
    let picks = sample(chats, args.sample, &mut random);
    let mut turns: Vec<_> =
        picks.iter().map(|pick| rows(pick, &chats.source, &field.systems, &mut key)).collect();

    let separator = if args.semicolons { b';' } else { b',' };
    let mut files = vec![("instructions.txt".to_owned(), instructions().into_bytes())];
    for rater in 1..=args.raters {
        // A turn's translations stay together, so that a rater reads its context once.
        turns.shuffle(&mut random);
        turns.iter_mut().for_each(|rows| rows.shuffle(&mut random));
        let csv = sheet::to_csv(turns.iter().flatten(), separator);
        files.push((format!("rater-{rater}.csv"), csv.map_err(Failure::cannot("write a sheet"))?));
    }
    files.push((KEY_FILE.into(), format!("{:#}\n", json!(key)).into_bytes()));
    let paths = save(&args.output, files)?;
    note(format!(
        "Each sheet has {} of {}. Keep {KEY_FILE} from the raters.",
        counted(key.rows.len(), "translation"),
        counted(picks.len(), "turn")
    ));
    if global.json {
        print_json(&json!({"files": paths}))
    } else {
        print(printable(&paths.join("\n")))
    }
}

/// Turns that have earlier ones: one from each dialogue, then a second from each, and so on.
fn sample<'a>(chats: &'a Chats, size: usize, random: &mut ChaCha8Rng) -> Vec<Pick<'a>> {
    let mut candidates: Vec<_> =
        chats.scored().enumerate().filter(|(_, (_, turn))| *turn > 0).collect();
    candidates.shuffle(random);
    let mut order: Vec<_> = (0..chats.dialogues.len()).collect();
    order.shuffle(random);
    let mut taken = vec![0; chats.dialogues.len()];
    let ranked = candidates.into_iter().map(|(line, (dialogue, turn))| {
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

/// Gives the files' paths.
fn save(folder: &Path, files: Vec<(String, Vec<u8>)>) -> Result<Vec<String>> {
    create_folder(folder)?;
    let paths = files.into_iter().map(|(name, contents)| {
        let path = folder.join(name);
        fs::write(&path, contents).map_err(Failure::cannot(format!("write {}", path.display())))?;
        Ok(path.display().to_string())
    });
    paths.collect()
}
