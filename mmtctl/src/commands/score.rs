//! `score`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mmt_corpus::Dialogue;
use mmt_metrics::Settings;
use mmt_spec::{BleuTokenizer, Format, Languages, Scores};

use super::input::{self, CorpusArgs, one_of};
use crate::failure::{Failure, Result};
use crate::terminal::{note, print, print_json};
use crate::{Global, view};

#[derive(clap::Args)]
pub struct Args {
    /// The translations: lines, or in --format if the file has the references' extension
    #[arg(long, value_name = "FILE")]
    hyp: PathBuf,
    /// One or more files of references
    #[arg(long = "ref", value_name = "FILE", num_args = 1..)]
    #[arg(required_unless_present = "job", conflicts_with = "job")]
    references: Vec<PathBuf>,
    /// The translations' language. It picks the tokenisers, and the turns of a dialogue to score
    #[arg(long, value_name = "L", conflicts_with = "job")]
    language: Option<String>,
    #[command(flatten)]
    corpus: CorpusArgs,
    /// [default: zh for Chinese, else 13a]
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = one_of::<BleuTokenizer>(&["13a", "zh", "char", "none"]))]
    bleu_tokenizer: Option<BleuTokenizer>,
    /// Normalise the text for TER, as tercom's -N does
    #[arg(long)]
    ter_normalized: bool,
    /// Count differences of case in TER, as tercom's -s does
    #[arg(long)]
    ter_case_sensitive: bool,
}

struct Texts {
    hypotheses: Vec<String>,
    /// One for each file.
    references: Vec<Vec<String>>,
    language: Option<String>,
}

impl Texts {
    /// Blank lines after the last reference are an editor's, not segments.
    fn without_blank_ends(mut self) -> Self {
        let has_text = |line: &String| !line.trim().is_empty();
        let length = |lines: &Vec<String>| lines.iter().rposition(has_text).map_or(0, |at| at + 1);
        let segments = self.references.iter().map(length).max().unwrap_or(0);
        for lines in self.references.iter_mut().chain([&mut self.hypotheses]) {
            lines.truncate(segments.max(length(lines)));
        }
        self
    }
}

pub fn run(args: Args, global: &Global) -> Result {
    let Texts { hypotheses, references, language } = read(&args)?.without_blank_ends();
    for (number, references) in references.iter().enumerate() {
        if references.len() != hypotheses.len() {
            let name = args
                .references
                .get(number)
                .map_or("the corpus".into(), |path| path.to_string_lossy());
            return Err(Failure::Input(format!(
                "{} has {}, and {name} has {}",
                args.hyp.display(),
                view::counted(hypotheses.len(), "translation"),
                view::counted(references.len(), "reference"),
            )));
        }
    }
    if language.is_none() && args.bleu_tokenizer.is_none() && looks_chinese(&references[0]) {
        note("warning: the references look Chinese; give --language zh for its tokenisers");
    }

    let mut settings = Settings::for_language(language.as_deref().unwrap_or_default());
    settings.bleu_tokenizer = args.bleu_tokenizer.unwrap_or(settings.bleu_tokenizer);
    settings.ter.normalized |= args.ter_normalized;
    settings.ter.case_sensitive |= args.ter_case_sensitive;
    let scores = mmt_metrics::score(&hypotheses, &references, &settings).map_err(Failure::input)?;
    if global.json {
        return print_json(&scores);
    }
    let Scores { bleu, chrf, ter, signatures, .. } = scores;
    let rows = [
        ("BLEU", bleu, signatures.bleu),
        ("chrF", chrf, signatures.chrf),
        ("TER", ter, signatures.ter),
    ];
    print(view::table(
        rows.map(|(name, value, signature)| [name.into(), format!("{value:8.4}"), signature]),
    ))
}

fn looks_chinese(lines: &[String]) -> bool {
    let has_han = |line: &&String| line.contains(|c| ('\u{4e00}'..='\u{9fff}').contains(&c));
    lines.iter().filter(has_han).count() > lines.len() / 2
}

fn read(args: &Args) -> Result<Texts> {
    if let Some((dialogues, Languages { source, target })) = args.corpus.of_job()? {
        let references = vec![references(&dialogues, &source, Path::new("the corpus"))?];
        return Ok(Texts {
            hypotheses: input::lines(&args.hyp)?,
            references,
            language: Some(target),
        });
    }
    if let Some(format) = args.corpus.format {
        return read_dialogues(args, format);
    }
    let hypotheses = input::lines(&args.hyp)?;
    let references =
        args.references.iter().map(|path| input::lines(path)).collect::<Result<_>>()?;
    Ok(Texts { hypotheses, references, language: args.language.clone() })
}

fn read_dialogues(args: &Args, format: Format) -> Result<Texts> {
    // Sentence pairs are scored on their second column, whatever the languages.
    let columns = Languages { source: "source".into(), target: "target".into() };
    let read = |path: &PathBuf| input::dialogues(path, format, &columns);
    let sets: Vec<_> = args.references.iter().map(read).collect::<Result<_>>()?;
    let is_in_format = args.hyp.extension() == args.references[0].extension();
    let output = is_in_format.then(|| read(&args.hyp)).transpose()?;

    let translated = output.as_ref().unwrap_or(&sets[0]);
    let source = source_language(translated, args.language.as_deref())?;
    let hypotheses = match &output {
        Some(output) => {
            require_same_turns(output, &args.hyp, &sets[0], source)?;
            let turns = output.iter().flat_map(|dialogue| dialogue.spoken_in(source));
            turns.map(|(_, translation)| translation.unwrap_or_default().to_owned()).collect()
        }
        None => input::lines(&args.hyp)?,
    };
    let references = sets.iter().zip(&args.references).map(|(set, path)| {
        require_same_turns(set, path, &sets[0], source)?;
        references(set, source, path)
    });
    Ok(Texts {
        hypotheses,
        references: references.collect::<Result<_>>()?,
        language: args.language.clone(),
    })
}

/// The one language, other than `target`, whose turns have translations.
fn source_language<'a>(dialogues: &'a [Dialogue], target: Option<&str>) -> Result<&'a str> {
    let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
    let translated =
        turns.filter(|turn| turn.translation.is_some()).map(|turn| turn.language.as_str());
    let languages: BTreeSet<_> = translated.filter(|&language| Some(language) != target).collect();
    match Vec::from_iter(languages)[..] {
        [only] => Ok(only),
        [] => Err(Failure::Input(format!(
            "no turn is translated into {}",
            target.unwrap_or("any language")
        ))),
        ref several => Err(Failure::Input(format!(
            "turns are translated from {}; give --language, the one to score translations into",
            several.join(" and ")
        ))),
    }
}

/// Scores mean nothing unless the files hold the same turns in the same order.
fn require_same_turns(
    dialogues: &[Dialogue],
    path: &Path,
    first: &[Dialogue],
    source: &str,
) -> Result {
    let shape = |dialogue: &Dialogue| (dialogue.id.clone(), dialogue.spoken_in(source).count());
    match dialogues
        .iter()
        .map(shape)
        .zip(first.iter().map(shape))
        .find(|(own, wanted)| own != wanted)
    {
        None => Ok(()),
        Some(((id, turns), (wanted_id, wanted_turns))) => Err(Failure::Input(format!(
            "{}: dialogue {id} with {turns} turns to score stands where the references have \
             {wanted_id} with {wanted_turns}",
            path.display()
        ))),
    }
}

fn references(dialogues: &[Dialogue], source: &str, path: &Path) -> Result<Vec<String>> {
    let turns = dialogues.iter().flat_map(|dialogue| {
        dialogue.spoken_in(source).map(|(text, reference)| match reference {
            Some(reference) => Ok(reference.to_owned()),
            None => Err(Failure::Input(format!(
                "{}: dialogue {} has no reference for {text:?}",
                path.display(),
                dialogue.id
            ))),
        })
    });
    turns.collect()
}
