//! `data inspect`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use mmt_dialogue::{Dialogue, words};
use mmt_language::{Writing, writing};
use mmt_spec::Format;
use serde::{Serialize, Serializer};

use crate::Global;
use crate::commands::input::{Input, is_stdin};
use crate::failure::Result;
use crate::terminal::{json, note, one_line, print, print_json};
use crate::view::{counted, table, titled};

/// Further names are counted together, so that memory stays bounded.
const MAX_NAMES: usize = 10_000;
const OTHERS: &str = "(others)";
const SHOWN_SPEAKERS: usize = 10;
const SHOWN_TURNS: usize = 6;
const SHOWN_CHARS: usize = 100;

#[derive(Default, Serialize)]
struct Summary {
    dialogues: usize,
    turns: usize,
    empty_turns: usize,
    /// The rows that were left out.
    filtered: u64,
    bad_rows: u64,
    turns_per_dialogue: Lengths,
    /// The counts for each language in which turns are spoken.
    languages: BTreeMap<String, Spoken>,
    /// How many turns each speaker has.
    speakers: BTreeMap<String, usize>,
    samples: Vec<Dialogue>,
}

#[derive(Default, Serialize)]
struct Spoken {
    turns: usize,
    translated: usize,
    words: Lengths,
    translation_words: Lengths,
    /// How this language and that of its translations are written, which decides what a word is.
    #[serde(skip)]
    writings: Option<[Writing; 2]>,
}

/// How often each length occurs.
#[derive(Default)]
struct Lengths(BTreeMap<usize, usize>);

#[derive(Serialize)]
struct Spread {
    mean: f64,
    median: usize,
    p99: usize,
    max: usize,
}

pub fn run(input: &Input, samples: usize, global: &Global) -> Result {
    describe_guesses(input)?;
    let mut summary = Summary::default();
    let of_job = input.languages.as_ref().map(|job| [job.source.as_str(), &job.target]);
    let languages = of_job.or_else(|| input.sources.first()?.language_pair());
    let skipped = input.scan(|dialogue| {
        summary.add(&dialogue, languages);
        if summary.samples.len() < samples {
            summary.samples.push(dialogue);
        }
        Ok(())
    })?;
    (summary.filtered, summary.bad_rows) = (skipped.filtered, skipped.bad_rows);
    if global.json { print_json(&summary) } else { print(summary.text()) }
}

/// Shows what was recognised in each source, so that the user sees a wrong guess.
fn describe_guesses(input: &Input) -> Result {
    for source in &input.sources {
        // A pipe cannot be read twice.
        let is_pipe = |path: &Path| is_stdin(path) || mmt_dialogue::is_pipe(path);
        let Some(path) = source.path.as_deref().filter(|path| !is_pipe(path)) else { continue };
        let is_open = source.format == Format::Auto
            || (source.format.has_columns() && source.columns.is_none());
        // The scan will tell what is wrong.
        let found = is_open.then(|| input.reader(source).recognize().ok()).flatten();
        if let Some(found) = found.filter(|found| found != source) {
            let columns = found.columns.as_ref().map(json).transpose()?;
            let columns = columns.map(|it| format!(", with the columns {it}")).unwrap_or_default();
            note(format!(
                "Reading {} as {}{columns}.",
                one_line(&path.to_string_lossy()),
                found.format
            ));
        }
    }
    Ok(())
}

impl Summary {
    /// `languages` are the corpus's two, if they are known.
    fn add(&mut self, dialogue: &Dialogue, languages: Option<[&str; 2]>) {
        self.dialogues += 1;
        self.turns += dialogue.turns.len();
        self.turns_per_dialogue.add(dialogue.turns.len());
        for turn in &dialogue.turns {
            self.empty_turns += usize::from(turn.text.is_empty());
            if let Some(speaker) = &turn.speaker {
                *entry(&mut self.speakers, speaker) += 1;
            }
            let spoken = entry(&mut self.languages, &turn.language);
            spoken.turns += 1;
            let [own, other] = *spoken.writings.get_or_insert_with(|| {
                let other = languages
                    .and_then(|both| Some(both[1 - mmt_language::find(&turn.language, &both)?]));
                [writing(&turn.language), other.map_or(Writing::Spaced, writing)]
            });
            spoken.words.add(words::count(&turn.text, own));
            if let Some(translation) = turn.translation.as_ref().filter(|text| !text.is_empty()) {
                spoken.translated += 1;
                spoken.translation_words.add(words::count(translation, other));
            }
        }
    }

    fn text(&self) -> String {
        let mut counts =
            [counted(self.dialogues, "dialogue"), counted(self.turns, "turn")].join(", ");
        if self.empty_turns > 0 {
            let _ = write!(counts, ", of which {} empty", self.empty_turns);
        }
        if self.turns == 0 {
            return counts;
        }
        let languages = self.languages.iter().map(|(language, spoken)| {
            [language.clone(), spoken.turns.to_string(), spoken.translated.to_string()]
        });
        let languages = titled(["LANGUAGE", "TURNS", "TRANSLATED"], languages);
        let parts = [counts, languages, self.lengths(), self.speakers()];
        parts.into_iter().chain(self.samples.iter().map(sample)).collect::<Vec<_>>().join("\n\n")
    }

    fn lengths(&self) -> String {
        let words = self.languages.iter().flat_map(|(language, spoken)| {
            [
                (format!("words, {language}"), &spoken.words),
                (format!("words, translated from {language}"), &spoken.translation_words),
            ]
        });
        let rows =
            [("turns a dialogue".to_owned(), &self.turns_per_dialogue)].into_iter().chain(words);
        let rows = rows.filter_map(|(name, lengths)| {
            let Spread { mean, median, p99, max } = lengths.spread()?;
            Some([name, format!("{mean:.1}"), median.to_string(), p99.to_string(), max.to_string()])
        });
        titled(["LENGTH", "MEAN", "MEDIAN", "99%", "MAX"], rows)
    }

    fn speakers(&self) -> String {
        let mut speakers: Vec<_> = self.speakers.iter().collect();
        speakers.sort_by_key(|&(_, turns)| std::cmp::Reverse(turns));
        let (shown, rest) = speakers.split_at(speakers.len().min(SHOWN_SPEAKERS));
        let rows = shown.iter().map(|(name, turns)| [shorten(name), turns.to_string()]);
        let more = (!rest.is_empty()).then(|| {
            let turns: usize = rest.iter().map(|&(_, turns)| turns).sum();
            [format!("{} more", rest.len()), turns.to_string()]
        });
        if shown.is_empty() {
            "No speakers".into()
        } else {
            titled(["SPEAKER", "TURNS"], rows.chain(more))
        }
    }
}

fn entry<'a, T: Default>(names: &'a mut BTreeMap<String, T>, name: &str) -> &'a mut T {
    let has_room = names.len() < MAX_NAMES || names.contains_key(name);
    names.entry(if has_room { name } else { OTHERS }.into()).or_default()
}

fn sample(dialogue: &Dialogue) -> String {
    let rows = dialogue.turns.iter().take(SHOWN_TURNS).flat_map(|turn| {
        let speaker = shorten(turn.speaker.as_deref().unwrap_or_default());
        let translation =
            turn.translation.iter().map(|text| [String::new(), "->".into(), shorten(text)]);
        [[speaker, turn.language.clone(), shorten(&turn.text)]].into_iter().chain(translation)
    });
    let turns = counted(dialogue.turns.len(), "turn");
    format!("Dialogue {}, {turns}\n{}", shorten(&dialogue.id), table(rows))
}

fn shorten(text: &str) -> String {
    console::truncate_str(&one_line(text), SHOWN_CHARS, "...").into_owned()
}

impl Lengths {
    fn add(&mut self, length: usize) {
        *self.0.entry(length).or_default() += 1;
    }

    fn spread(&self) -> Option<Spread> {
        let count: usize = self.0.values().sum();
        let total: usize = self.0.iter().map(|(length, times)| length * times).sum();
        let percentile = |percent: usize| {
            let mut seen = 0;
            self.0.iter().find_map(|(&length, times)| {
                seen += times;
                (seen * 100 >= count * percent).then_some(length)
            })
        };
        let mean = total as f64 / count as f64;
        Some(Spread { mean, median: percentile(50)?, p99: percentile(99)?, max: percentile(100)? })
    }
}

impl Serialize for Lengths {
    fn serialize<S: Serializer>(&self, output: S) -> std::result::Result<S::Ok, S::Error> {
        self.spread().serialize(output)
    }
}
