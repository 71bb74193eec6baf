//! `coherence`: section 4.7.1 of Zhou et al.

use std::path::{Path, PathBuf};

use mmt_dialogue::Dialogue;
use mmt_metrics::{Context, Embedding, Scale, Statistics, WordVectors};
use mmt_spec::{Format, Languages};
use serde_json::json;

use super::input::{self, one_of};
use super::runs::RunArgs;
use super::score::test_set::Chats;
use crate::Global;
use crate::comparison::{Comparison, Entry, Measure, SignificanceArgs};
use crate::failure::{Failure, Result};
use crate::table::TableArgs;
use crate::terminal::{note, print, print_json};

/// Each with its name in JSON and its title.
const CONTEXTS: [(Context, &str, &str); 4] = [
    (Context::Preceding(1), "preceding_1", "1st before"),
    (Context::Preceding(2), "preceding_2", "2nd before"),
    (Context::Preceding(3), "preceding_3", "3rd before"),
    (Context::Whole, "context", "Context"),
];
/// Each with what it adds to those names.
const SCALES: [(Scale, &str); 2] = [(Scale::Cosine, ""), (Scale::Unit, "_scaled")];
const FORMATS: [&str; 6] = ["jsonl", "bcontrast", "bmeld", "taskmaster", "dailydialog", "wmt-chat"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    runs: RunArgs,
    /// Dialogues in the translations' language, to learn the word vectors from
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    train: Vec<PathBuf>,
    /// Their format [default: plain lines]
    #[arg(long, value_name = "FORMAT", value_parser = one_of::<Format>(&FORMATS))]
    train_format: Option<Format>,
    #[command(flatten)]
    significance: SignificanceArgs,
    #[command(flatten)]
    style: TableArgs,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let field = args.runs.load(global).await?;
    let chats = field.test.chats("coherence")?;
    let language = (field.test.language.as_deref())
        .ok_or_else(|| Failure::input("give --language, that of the translations"))?;
    let vectors = learn(&args, &chats.source, language)?;
    let coverage = vectors.coverage(field.test.lines());
    let known = format!("{:.1}% of the references' words have a vector", 100.0 * coverage);
    if coverage < 0.5 {
        note(format!("warning: only {known}; is --train in {language}, and large enough?"));
    }

    let contexts = contexts(chats, &vectors);
    let measure = |translations: &[String]| -> Vec<Statistics> {
        let translations: Vec<_> = translations.iter().map(|text| vectors.embed(text)).collect();
        let on = |scale| {
            contexts.each_ref().map(|each| mmt_metrics::coherence(&translations, each, scale))
        };
        SCALES.iter().flat_map(|&(scale, _)| on(scale)).collect()
    };
    let systems = field.systems.iter().map(|system| Entry {
        name: system.name.clone(),
        origins: system.origins(),
        statistics: system.runs.iter().map(|run| measure(&run.translations)).collect(),
        is_system: true,
    });
    let references = Entry {
        name: "References".into(),
        origins: vec![field.test.references[0].name.clone()],
        statistics: vec![measure(field.test.lines())],
        is_system: false,
    };
    let entries = systems.chain([references]).collect();
    let comparison = Comparison::new(measures(), entries, &args.significance);

    let turns = contexts.each_ref().map(|each| each.iter().flatten().count());
    if global.json {
        let about = json!({"test": field.title, "turns": turns, "coverage": coverage});
        return print_json(&comparison.json(about));
    }
    let mut cosines = comparison.table(0..CONTEXTS.len(), Vec::new());
    cosines.notes = vec!["Above, the cosine; below, 0.5 · cosine + 0.5.".into()];
    let turns = turns.map(|count| count.to_string()).join(", ");
    let about =
        format!("{} The columns are means over {turns} turns. {known}.", field.description());
    let scaled = comparison.table(CONTEXTS.len()..SCALES.len() * CONTEXTS.len(), vec![about]);
    print([cosines, scaled].map(|table| table.render(args.style.table)).join("\n\n"))
}

fn measures() -> Vec<Measure> {
    let on = |suffix| {
        CONTEXTS.map(|(_, key, title)| Measure {
            key: format!("{key}{suffix}"),
            title,
            lower_is_better: false,
            decimals: 4,
        })
    };
    SCALES.iter().flat_map(|(_, suffix)| on(suffix)).collect()
}

fn learn(args: &Args, source: &str, target: &str) -> Result<WordVectors> {
    let mut texts = Vec::new();
    for path in &args.train {
        let found = match args.train_format {
            Some(format) => texts_in(target, path, format, source)?,
            None => input::lines(path)?,
        };
        if found.is_empty() {
            return Err(Failure::Input(format!("{} has no text in {target}", path.display())));
        }
        texts.extend(found);
    }
    WordVectors::train(&texts, target, args.significance.seed)
        .map_err(|cause| Failure::Input(format!("--train is too small: {cause}")))
}

/// The turns that were spoken in `language`, or translated into it from `other`.
fn texts_in(language: &str, path: &Path, format: Format, other: &str) -> Result<Vec<String>> {
    let languages = Languages { source: language.into(), target: other.into() };
    let turns = input::dialogues(path, format, &languages)?.into_iter().flat_map(|chat| chat.turns);
    let texts = turns.filter_map(|turn| match turn.language == language {
        true => Some(turn.text),
        false => turn.translation.filter(|_| turn.language == other),
    });
    Ok(texts.collect())
}

/// For each of [`CONTEXTS`], that of each scored turn. It is the test set's own text in the
/// target language, so that all systems are held against the same.
fn contexts(chats: &Chats, vectors: &WordVectors) -> [Vec<Option<Embedding>>; CONTEXTS.len()] {
    let embed = |dialogue: &Dialogue| -> Vec<_> {
        dialogue.turns.iter().map(|turn| vectors.embed(turn.sides(&chats.source)[1])).collect()
    };
    let dialogues: Vec<_> = chats.dialogues.iter().map(embed).collect();
    CONTEXTS.map(|(context, ..)| {
        chats.scored().map(|(dialogue, turn)| context.of(&dialogues[dialogue][..turn])).collect()
    })
}
