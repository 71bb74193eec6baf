//! `init --from`: a job that fine-tunes a published model on the user's own translations.

use std::path::{Path, PathBuf};

use clap::ArgGroup;
use mmt_dialogue::{Dialogue, Reader};
use mmt_spec::{Columns, Languages, Source};

use super::job_file::{JobFile, flow};
use super::split::{Census, Counts, Part, Split};
use super::start::{MULTILINGUAL, Start};
use super::{JOB, jsonl};
use crate::Global;
use crate::commands::input::{self, FileArgs};
use crate::commands::models::language_pair;
use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line};
use crate::view::counted;

/// Fewer turns than these cannot teach a model a direction that it has never translated.
const FEW_TURNS: usize = 10_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Fine-tuning on your own data")]
#[command(group(ArgGroup::new("input").args(["from", "files"]).multiple(true).requires("languages")))]
#[command(mut_group("reading", |group| group.requires("input")))]
pub struct Options {
    /// Translated chats or sentence pairs: a file, a pattern or an s3:// URL
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// The two languages, as in en,de
    #[arg(long, value_name = "SOURCE,TARGET", value_parser = language_pair, requires = "input")]
    pub languages: Option<Languages>,
    /// The model to start from: hf:OWNER/NAME, a job's id or a saved model [default: one that knows the languages]
    #[arg(long, value_name = "MODEL", requires = "input")]
    model: Option<PathBuf>,
    #[command(flatten)]
    file_options: FileArgs,
}

/// The name and text of each file of the job.
pub async fn files(
    options: &Options,
    languages: &Languages,
    folder: &Path,
    global: &Global,
) -> Result<Vec<(String, String)>> {
    let start = match &options.model {
        Some(model) => Start::named(model, languages, global).await?,
        None => Start::usual(languages)?,
    };
    let explain = |failure| options.with_remedy(failure);
    let mut source = options.source(languages).map_err(explain)?;
    let mut census = survey(&source, languages);
    // Nobody asked for the guessed column of times, so times such as 01/02/2024 must not stop this.
    if census.is_err()
        && options.file_options.columns.is_none()
        && let Some(Columns::Named(headers)) = &mut source.columns
        && let Some(order) = headers.order.take()
    {
        census = survey(&source, languages).inspect(|_| {
            note(format!(
                "warning: {order:?} cannot order the turns, so they keep the file's order; dates \
                 such as 01/02/2024 need --date-order"
            ));
        });
    }
    let census = census.map_err(explain)?;
    let two_way = start.is_reversible.then(|| census.split(true)).flatten();
    let both_directions = two_way.is_some();
    let split = two_way.or_else(|| census.split(false));
    let split = split.ok_or_else(|| {
        Failure::Input(format!("{}: {}", name(&source), why_no_split(census.total(), languages)))
    })?;
    describe(&split, &start, both_directions, languages);

    let (mut files, mut copied) = (Vec::new(), Vec::new());
    for (corpus, part) in [("valid", &split.valid), ("test", &split.test)] {
        // A score needs a reference for every turn, so such a part cannot be a slice of the file.
        if part.counts.untranslated > 0 {
            let dialogues = translated_turns(&source, part, languages)?;
            files.push((JobFile::copy_of(corpus), jsonl(&dialogues)?));
            copied.push(corpus);
        }
    }
    let job = JobFile { folder, languages, both_directions, start, source, split, copied };
    files.push((JOB.into(), job.text()?));
    Ok(files)
}

impl Options {
    fn source(&self, languages: &Languages) -> Result<Source> {
        if self.from.as_deref().is_some_and(input::is_stdin) {
            return Err(Failure::input("a job reads its data again, so --from needs a file"));
        }
        let mut source =
            input::in_languages(self.file_options.source(self.from.as_deref()), languages);
        for path in source.path.iter_mut().chain(source.files.values_mut()) {
            *path = anchored(path)?;
        }
        source.check_options().map_err(Failure::input)?;
        // The job file spells out what was recognised, so that the user can correct it.
        Ok(Reader { assumed: Some(languages), ..Reader::new(&source, Some(languages)) }
            .recognize()?)
    }

    /// A file may only seem to be broken, because what was not given was guessed wrongly.
    fn with_remedy(&self, failure: Failure) -> Failure {
        let FileArgs { format, columns, .. } = &self.file_options;
        let exists = self.from.as_deref().is_some_and(|path| mmt_dialogue::expand(path).is_ok());
        let remedy = "If the file was taken for what it is not, give --format, or --columns en,de or \
                      --columns dialogue=Chat,speaker=Sender,language=Locale,text=Message,translation=Translation.";
        if !exists || columns.is_some() || format.is_some_and(|format| !format.has_columns()) {
            return failure;
        }
        match failure {
            Failure::Input(problem) => Failure::Input(format!("{problem}\n{remedy}")),
            other => other,
        }
    }
}

/// A job's relative paths start at the job file, and not where the command was typed.
fn anchored(path: &Path) -> Result<PathBuf> {
    if mmt_artifacts::s3::is_url(path) {
        return Ok(path.into());
    }
    std::path::absolute(path).map_err(|cause| Failure::Input(format!("{path:?}: {cause}")))
}

/// Counts the corpus, and shows how it was read, so that the user sees a wrong guess.
fn survey(source: &Source, languages: &Languages) -> Result<Census> {
    let columns = source.columns.as_ref().map(flow).transpose()?;
    let columns =
        columns.map(|columns| format!(", with the columns {columns}")).unwrap_or_default();
    note(format!("Reading {} as {}{columns}.", one_line(&name(source)), source.format));
    let (mut census, mut first) = (Census::new(), None);
    let skipped = Reader { keep_incomplete: true, ..Reader::new(source, Some(languages)) }.scan(
        |dialogue| {
            census.add(&dialogue, languages);
            if first.is_none() {
                let mut sides = dialogue.turns.iter().map(|turn| turn.sides(&languages.source));
                first = sides.find(|sides| !sides.contains(&"")).map(|sides| sides.map(one_line));
            }
            Ok(())
        },
    )?;
    input::report(source, &skipped);
    for (language, text) in
        [&languages.source, &languages.target].into_iter().zip(first.into_iter().flatten())
    {
        note(format!("  {language}: {}", console::truncate_str(&text, 90, "…")));
    }
    Ok(census)
}

/// What messages call a source.
fn name(source: &Source) -> String {
    Vec::from_iter(source.paths().map(|path| path.to_string_lossy())).join(" and ")
}

fn why_no_split(total: Counts, Languages { source, target }: &Languages) -> String {
    match total {
        Counts { turns: 0, .. } => "no turn has a translation, so there is nothing to learn".into(),
        Counts { spoken: [own, other], dialogues, .. } if own * 10 < other && dialogues > 3 => {
            format!(
                "only {own} of the translated turns are spoken in {source}; give --languages {target},{source}"
            )
        }
        Counts { dialogues, .. } => format!(
            "{} cannot be split into sets for training, validation and a test; more data is needed",
            counted(dialogues, "dialogue")
        ),
    }
}

fn describe(split: &Split, start: &Start, both_directions: bool, languages: &Languages) {
    let [train, valid, test] = [&split.train, &split.valid, &split.test].map(|it| it.counts.turns);
    let model = one_line(&start.model.to_string_lossy());
    let ways = if both_directions { " and back" } else { "" };
    note(format!("The job fine-tunes {model}, from {languages}{ways}."));
    note(format!("It trains on {train} turns, validates on {valid} and tests on {test}."));
    if both_directions && start.lacks_way_back() && train < FEW_TURNS {
        note(format!(
            "warning: this model learns {} from your turns alone, and they are few; the larger \
             --model {MULTILINGUAL} knows both directions",
            languages.reversed()
        ));
    }
}

/// The dialogues of a part, without the turns that lack a side.
fn translated_turns(source: &Source, part: &Part, languages: &Languages) -> Result<Vec<Dialogue>> {
    let (source, mut dialogues) =
        (Source { slice: Some(part.slice), ..source.clone() }, Vec::new());
    Reader::new(&source, Some(languages)).scan(|mut dialogue| {
        dialogue.turns.retain(|turn| !turn.sides(&languages.source).contains(&""));
        dialogues.extend(Some(dialogue).filter(|dialogue| !dialogue.turns.is_empty()));
        Ok(())
    })?;
    Ok(dialogues)
}
