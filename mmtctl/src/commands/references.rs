//! The options by which a command is given references, and translations to hold against them.

use std::path::{Path, PathBuf};

use mmt_dialogue::Dialogue;
use mmt_evaluation::{DialogueFile, References, TestSet};
use mmt_spec::{Condition, Format, Languages, Source};

use super::input::{CorpusArgs, Input, is_stdin};
use super::models::language_pair;
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct ReferenceArgs {
    /// One or more files of references
    #[arg(long = "ref", value_name = "FILE", num_args = 1.., conflicts_with = "job")]
    references: Vec<PathBuf>,
    /// The translations' language. It picks the tokenisers, and the turns of a dialogue to score
    #[arg(long, value_name = "L", conflicts_with = "job")]
    pub language: Option<String>,
    /// The direction of translation, as in en,de [default: the files' or the model's own]
    #[arg(long, value_name = "SOURCE,TARGET", value_parser = language_pair)]
    pub languages: Option<Languages>,
    /// Whose translations to take from WMT's XML, if it has those of several systems
    #[arg(long, value_name = "NAME")]
    system: Option<String>,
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
        let Some(first) = self.references.first() else { return Ok(None) };
        let (paths, language) = (self.references.iter(), self.target().map(String::from));
        if !self.corpus.has_format(first) {
            let sets = paths.map(|path| {
                Ok(References { name: path.display().to_string(), lines: self.lines(path)? })
            });
            return Ok(Some(TestSet::from_lines(sets.collect::<Result<_>>()?, language)));
        }
        let translators = match &self.corpus.file_options.translator {
            Some(names) => names.split(',').map(|name| Some(name.trim().to_owned())).collect(),
            None => vec![None],
        };
        let mut files = Vec::new();
        for (path, translator) in
            paths.flat_map(|path| translators.iter().map(move |it| (path, it.clone())))
        {
            files.push(self.dialogues(
                path,
                Source { translator, ..self.corpus.source(Some(path)) },
                false,
            )?);
        }
        if let Some(Languages { source, target }) = &self.languages {
            return Ok(Some(TestSet::with_source(files, source.clone(), Some(target.clone()))?));
        }
        let sample = sample.map(|sample| self.outputs(sample)).transpose()?.flatten();
        let sample = sample.as_ref().map(|file| &file.dialogues[..]);
        Ok(Some(TestSet::from_files(files, language, sample)?))
    }

    /// Whether the options name a test set.
    pub fn is_given(&self) -> bool {
        !self.references.is_empty() || self.corpus.names_job()
    }

    pub fn require(&self, sample: Option<&Path>) -> Result<TestSet> {
        self.read(sample)?.ok_or_else(no_references)
    }

    /// A translation for each reference. The file is read as the references are if it has their
    /// extension, and otherwise by its own name.
    pub fn translations(&self, path: &Path, test: &TestSet) -> Result<Vec<String>> {
        let has_lines = self.references.first().is_some_and(|first| !self.corpus.has_format(first));
        let lines = match self.outputs(path)? {
            Some(file) if has_lines && file.dialogues.iter().all(Dialogue::is_pair) => {
                let turns = file.dialogues.into_iter().flat_map(|pair| pair.turns);
                turns.map(|turn| turn.translation.unwrap_or_default()).collect()
            }
            Some(file) => test.translations_in(file)?,
            None => self.lines(path)?,
        };
        Ok(test.line_up(lines, &path.display().to_string())?)
    }

    pub fn target(&self) -> Option<&str> {
        self.languages.as_ref().map(|both| &*both.target).or(self.language.as_deref())
    }

    /// Segments of SGML must have the ids of the first references, if those are SGML too.
    fn lines(&self, path: &Path) -> Result<Vec<String>> {
        let (mut segments, mut lines, mut model) = (self.corpus.lines(path)?, Vec::new(), None);
        let first = self
            .references
            .first()
            .filter(|it| *it != path && it.is_file() && self.corpus.is_one_side(it));
        while let Some(line) = segments.next().transpose()? {
            if lines.is_empty() && segments.id().is_some() {
                model = first.map(|first| self.corpus.lines(first)).transpose()?;
            }
            if let Some(model) = &mut model
                && model.next().transpose()?.is_some()
            {
                segments.check_partner(model.id())?;
            }
            lines.push(line);
        }
        Ok(lines)
    }

    /// The dialogues of a file of translations, unless it holds lines.
    fn outputs(&self, path: &Path) -> Result<Option<DialogueFile>> {
        let is_alike = |first: &PathBuf| {
            first.extension() == path.extension() && self.corpus.has_format(first)
        };
        let source = match self.references.first().is_some_and(is_alike) {
            true => self.corpus.source(Some(path)),
            false if self.corpus.is_one_side(path) => return Ok(None),
            false => Source { path: Some(path.into()), ..Source::new(Format::Auto) },
        };
        self.dialogues(path, Source { translator: self.system.clone(), ..source }, true).map(Some)
    }

    fn dialogues(&self, path: &Path, source: Source, are_outputs: bool) -> Result<DialogueFile> {
        // Sentence pairs are scored on their second column, whatever the languages.
        let columns = Languages { source: "source".into(), target: "target".into() };
        let languages = self.languages.as_ref();
        let mut input = Input::new(source, languages, languages.or(Some(&columns)))?;
        input.takes_outputs = are_outputs;
        let recognized = || input.reader(&input.sources[0]).recognize().map(|found| found.format);
        let format = input.sources[0].format;
        let is_pipe = is_stdin(path) || mmt_dialogue::is_pipe(path);
        let format = if format == Format::Auto && !is_pipe { recognized()? } else { format };
        if format == Format::WmtXml {
            // Test suites have no references, and sacreBLEU leaves them out too.
            input.sources[0]
                .conditions
                .entry("testsuite".into())
                .or_insert(Condition::one_of([""]));
        }
        let dialogues = input.read()?;
        Ok(DialogueFile { name: path.display().to_string(), dialogues })
    }
}

pub fn no_references() -> Failure {
    Failure::input("there are no references; give --ref FILE, or --job JOB.yaml --data NAME")
}
