//! The options by which a command is given references, and translations to hold against them.

use std::path::{Path, PathBuf};

use mmt_evaluation::{DialogueFile, References, TestSet};
use mmt_spec::{Format, Languages};

use super::input::CorpusArgs;
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct ReferenceArgs {
    /// One or more files of references
    #[arg(long = "ref", value_name = "FILE", num_args = 1.., conflicts_with = "job")]
    references: Vec<PathBuf>,
    /// The translations' language. It picks the tokenisers, and the turns of a dialogue to score
    #[arg(long, value_name = "L", conflicts_with = "job")]
    pub language: Option<String>,
    #[command(flatten)]
    corpus: CorpusArgs,
}

impl ReferenceArgs {
    /// The test set, if the options name one. Without `--language`, the turns to score are those
    /// that `sample`, a file of translations, has translated.
    pub fn read(&self, sample: Option<&Path>) -> Result<Option<TestSet>> {
        if let Some((dialogues, languages)) = self.corpus.of_job()? {
            let corpus = DialogueFile { name: "the corpus".into(), dialogues };
            return Ok(Some(TestSet::from_corpus(corpus, &languages)?));
        }
        if self.references.is_empty() {
            return Ok(None);
        }
        let (paths, language) = (self.references.iter(), self.language.clone());
        let Some(format) = self.corpus.format else {
            let sets = paths.map(|path| {
                Ok(References { name: path.display().to_string(), lines: self.lines(path)? })
            });
            return Ok(Some(TestSet::from_lines(sets.collect::<Result<_>>()?, language)));
        };
        let files = paths.map(|path| self.dialogues(path, format)).collect::<Result<_>>()?;
        let sample = sample.filter(|sample| self.is_in_format(sample));
        let sample = sample.map(|sample| self.dialogues(sample, format)).transpose()?;
        let sample = sample.as_ref().map(|file| &file.dialogues[..]);
        Ok(Some(TestSet::from_files(files, language, sample)?))
    }

    pub fn require(&self, sample: Option<&Path>) -> Result<TestSet> {
        self.read(sample)?.ok_or_else(no_references)
    }

    /// A translation for each reference. The file holds lines, or is in `--format` if it has the
    /// references' extension.
    pub fn translations(&self, path: &Path, test: &TestSet) -> Result<Vec<String>> {
        let lines = match self.corpus.format.filter(|_| self.is_in_format(path)) {
            Some(format) => test.translations_in(self.dialogues(path, format)?)?,
            None => self.lines(path)?,
        };
        Ok(test.line_up(lines, &path.display().to_string())?)
    }

    fn lines(&self, path: &Path) -> Result<Vec<String>> {
        Ok(self.corpus.lines(path)?.collect::<mmt_dialogue::Result<_>>()?)
    }

    fn dialogues(&self, path: &Path, format: Format) -> Result<DialogueFile> {
        // Sentence pairs are scored on their second column, whatever the languages.
        let columns = Languages { source: "source".into(), target: "target".into() };
        let dialogues = self.corpus.dialogues(path, format, &columns)?;
        Ok(DialogueFile { name: path.display().to_string(), dialogues })
    }

    fn is_in_format(&self, path: &Path) -> bool {
        self.references.first().is_some_and(|first| first.extension() == path.extension())
    }
}

pub fn no_references() -> Failure {
    Failure::input("there are no references; give --ref FILE, or --job JOB.yaml --data NAME")
}
