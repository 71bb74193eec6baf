//! Seeded random files. A failure names its seed.

use std::io::{self, Read};

use mmt_dialogue::{Dialogue, Lines, Result, Turn, read_stream};
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng as Dice;
use serde_json::Value;

use super::tables::{BMELD, EXPORT, export};
use super::{fill::fill, format, utf16};
use crate::source;

const SEEDS: u64 = 300;

const PIECES: &[&str] = &[
    "a", " ", "ö", "好", "👍🏽", "\"", "\"\"", ",", ";", "|", "\\", "\t", "\n", "\rb", "\u{85}",
    "\u{2028}", "\u{fffd}", "</s>", "=",
];

/// It starts and ends in a letter, as readers trim.
fn text(dice: &mut Dice) -> String {
    let inside: String =
        (0..dice.random_range(0..6)).map(|_| *PIECES.choose(dice).unwrap()).collect();
    format!("{}{inside}z", ["a", "\"a"].choose(dice).unwrap())
}

fn dialogues(dice: &mut Dice) -> Vec<Dialogue> {
    let turn = |dice: &mut Dice| Turn {
        speaker: dice.random::<bool>().then(|| text(dice)),
        language: (*["en", "de"].choose(dice).unwrap()).into(),
        text: text(dice),
        translation: dice.random::<bool>().then(|| text(dice)),
    };
    let dialogue = |id| Dialogue {
        kind: mmt_dialogue::Kind::Chat,
        id: format!("d{id}"),
        turns: (0..dice.random_range(1..5)).map(|_| turn(dice)).collect(),
    };
    (0..4).map(dialogue).collect()
}

/// A chat export with its rows in any order.
fn as_csv(dialogues: &[Dialogue], dice: &mut Dice) -> String {
    let delimiter = *[",", ";", "\t"].choose(dice).unwrap();
    let quote = |cell: &str| format!("\"{}\"", cell.replace('"', "\"\""));
    let mut rows = Vec::new();
    for Dialogue { id, turns, .. } in dialogues {
        for (order, Turn { speaker, language, text, translation }) in turns.iter().enumerate() {
            let [speaker, translation] =
                [speaker, translation].map(|cell| cell.as_deref().map(quote));
            let (speaker, translation) =
                (speaker.unwrap_or_default(), translation.unwrap_or_default());
            let cells = [id, &speaker, language, &quote(text), &translation, &order.to_string()];
            let row = cells.map(String::as_str).join(delimiter);
            rows.insert(dice.random_range(0..=rows.len()), row);
        }
    }
    rows.insert(0, EXPORT.lines().next().unwrap().replace(',', delimiter));
    rows.join("\n") + "\n"
}

/// The same text, as some program might save it.
fn saved(text: &str, dice: &mut Dice) -> Vec<u8> {
    let text = if dice.random() { text.trim_end_matches('\n') } else { text };
    let text = text.replace('\n', ["\n", "\r\n"].choose(dice).unwrap());
    match dice.random_range(0..3) {
        0 => utf16(&text),
        1 => format!("\u{feff}{text}").into(),
        _ => text.into(),
    }
}

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], &'a mut Dice);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.1.random_range(1..9).min(buffer.len());
        self.0.read(&mut buffer[..most])
    }
}

fn read(written: Value, bytes: impl Read) -> Result<Vec<Dialogue>> {
    let mut dialogues = read_stream("a", bytes, &source(".".as_ref(), written))?;
    dialogues.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(dialogues)
}

#[test]
fn any_dialogues_survive_csv_and_jsonl_however_they_are_saved() {
    for seed in 0..SEEDS {
        let dice = &mut Dice::seed_from_u64(seed);
        let dialogues = dialogues(dice);
        let jsonl =
            dialogues.iter().map(|each| serde_json::to_string(each).unwrap() + "\n").collect();
        let mut filled = dialogues.clone();
        let turns = filled.iter_mut().flat_map(|dialogue| &mut dialogue.turns);
        for turn in turns.filter(|turn| turn.language == "en") {
            turn.translation = Some(format!("<{}>", turn.text));
        }
        for (written, text) in [(export("csv"), as_csv(&dialogues, dice)), (format("jsonl"), jsonl)]
        {
            let bytes = saved(&text, dice);
            let found = read(written.clone(), Trickle(&bytes, dice));
            assert_eq!(found.unwrap(), dialogues, "seed {seed}");
            let again = fill(written.clone(), &bytes, ["en", "de"]).unwrap();
            // In `jsonl` a lone turn that gains a translation reads as a pair, so kinds may differ.
            let again = read(written, again.as_bytes()).unwrap().into_iter();
            let again = Vec::from_iter(again.map(|it| Dialogue::chat(it.id, it.turns)));
            assert_eq!(again, filled, "seed {seed}");
        }
    }
}

#[test]
fn lines_keep_their_places_and_a_bad_byte_is_found_on_its_line() {
    for seed in 0..SEEDS {
        let dice = &mut Dice::seed_from_u64(seed);
        let lines: Vec<_> = (0..5).map(|_| text(dice).replace('\n', "")).collect();
        let read = |bytes: &[u8], dice: &mut Dice| -> Result<Vec<_>> {
            Lines::new("a", Trickle(bytes, dice), "utf-8")?.collect()
        };
        assert_eq!(
            read(&saved(&(lines.join("\n") + "\n"), dice), dice).unwrap(),
            lines,
            "seed {seed}"
        );

        let mut bytes = lines.join("\n").into_bytes();
        let place = dice.random_range(0..=bytes.len());
        bytes.insert(place, 0xf6);
        let line = bytes[..place].split(|&byte| byte == b'\n').count();
        let error = read(&bytes, dice).unwrap_err().to_string();
        assert!(error.starts_with(&format!("a:{line}: not UTF-8")), "seed {seed}: {error}");
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_by_name_and_never_panics() {
    let bmeld = format!("\u{feff}{BMELD}");
    let samples = [
        (export("csv"), EXPORT),
        (format("bmeld"), &bmeld),
        (format("csv"), "x,\"a\"\ny,b\n"),
        (format("tsv"), "Title\t\nGerman\tEnglish\n\"x\ny\"\t\"a \"\"b\"\"\"\n"),
        (format("dailydialog"), "a __eou__ b __eou__\t1\n"),
        (format("jsonl"), r#"{"turns": [{"language": "en", "text": "a"}]}"#),
        (format("bcontrast"), r#"{"d": [{"speaker": "agent", "source": "a", "target": ""}]}"#),
        (format("taskmaster"), r#"[{"conversation_id": "d", "utterances": []}]"#),
    ];
    for seed in 0..SEEDS {
        let dice = &mut Dice::seed_from_u64(seed);
        for (written, text) in &samples {
            let mut bytes = Vec::from(*text);
            let start = dice.random_range(0..bytes.len());
            let end = bytes.len().min(start + dice.random_range(0..4));
            bytes.splice(start..end, PIECES.choose(dice).unwrap().bytes());
            if let Err(error) = read(written.clone(), &bytes[..]) {
                assert!(
                    error.is_permanent() && error.to_string().starts_with("a:"),
                    "seed {seed}: {error}"
                );
            }
        }
    }
}
