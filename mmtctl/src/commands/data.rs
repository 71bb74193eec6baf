//! `data inspect`, `data convert` and `data fetch`.

mod fetch;
mod inspect;

use std::io::{BufWriter, Write, stdout};
use std::path::{Path, PathBuf};

use mmt_spec::{Languages, Source};

use super::input::{CorpusArgs, Input};
use super::models::language_pair;
use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{json, note, output_failure};
use crate::view::counted;

/// These commands are where a user looks for all that is wrong with a file.
const LISTED_BAD_ROWS: usize = 10_000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show a corpus's counts, lengths, speakers and first dialogues
    Inspect {
        /// How many dialogues to show
        #[arg(long, value_name = "N", default_value_t = 2)]
        samples: u16,
        #[command(flatten)]
        corpus: Corpus,
    },
    /// Write a corpus as jsonl
    Convert {
        /// The file to write [default: standard output]
        #[arg(long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        corpus: Corpus,
    },
    /// Download a public corpus, and check its hashes
    Fetch(fetch::Args),
}

#[derive(clap::Args)]
pub struct Corpus {
    /// A file, a pattern, an s3:// URL, or - for standard input
    #[arg(conflicts_with = "job", required_unless_present_any = ["job", "files"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: CorpusArgs,
    /// The language of a file that does not name one
    #[arg(long, conflicts_with = "job")]
    language: Option<String>,
    /// The two languages, as in en,de. A file that names none has the first on the left
    #[arg(long, value_name = "SOURCE,TARGET", value_parser = language_pair, conflicts_with = "job")]
    languages: Option<Languages>,
}

impl Corpus {
    fn input(self) -> Result<Input> {
        let mut input = match self.options.job_input()? {
            Some(input) => input,
            None => {
                let source =
                    Source { language: self.language, ..self.options.source(self.file.as_deref()) };
                Input::new(source, self.languages.as_ref(), self.languages.as_ref())?
            }
        };
        input.listed_bad_rows = Some(LISTED_BAD_ROWS);
        Ok(input)
    }
}

pub fn run(command: Command, global: &Global) -> Result {
    match command {
        Command::Inspect { samples, corpus } => {
            inspect::run(&corpus.input()?, samples.into(), global)
        }
        Command::Convert { output: None, corpus } => convert(&corpus.input()?, stdout()).map(drop),
        Command::Convert { output: Some(path), corpus } => {
            let input = corpus.input()?;
            let dialogues = replace(&path, |file| convert(&input, file))?;
            note(format!("Wrote {} to {}", counted(dialogues, "dialogue"), path.display()));
            Ok(())
        }
        Command::Fetch(args) => fetch::run(&args, global),
    }
}

fn convert(input: &Input, output: impl Write) -> Result<usize> {
    let (mut output, mut dialogues) = (BufWriter::new(output), 0);
    input.scan_as_written(|dialogue| {
        dialogues += 1;
        writeln!(output, "{}", json(&dialogue)?).map_err(output_failure)
    })?;
    output.flush().map_err(output_failure)?;
    Ok(dialogues)
}

/// Writes a file whole, or not at all.
fn replace<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let action = || format!("write {}", path.display());
    // A rename would put a file in the place of a device or a pipe.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return write(&mut std::fs::File::create(path).map_err(Failure::cannot(action()))?);
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let as_usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let draft = tempfile::Builder::new().permissions(as_usual).tempfile_in(folder);
    let mut draft = draft.map_err(Failure::cannot(action()))?;
    let outcome = write(&mut draft)?;
    draft.persist(path).map_err(Failure::cannot(action()))?;
    Ok(outcome)
}
