//! References, and the files of translations that line up with them.

mod languages;

use mmt_dialogue::{Dialogue, TurnId};
use mmt_spec::Languages;

use crate::error::{Error, Result};
pub(crate) use languages::respell;
use languages::source_language;

pub struct TestSet {
    /// There is at least one set.
    references: Vec<References>,
    /// The language of the translations, if it is known.
    pub language: Option<String>,
    /// The dialogues that the references are from. Plain lines have none.
    pub chats: Option<Chats>,
}

/// One reference for each segment.
pub struct References {
    /// What errors call them.
    pub name: String,
    pub lines: Vec<String>,
}

/// The dialogues of one file, with references or with a system's translations.
pub struct DialogueFile {
    /// What errors call the file.
    pub name: String,
    pub dialogues: Vec<Dialogue>,
}

pub struct Chats {
    pub dialogues: Vec<Dialogue>,
    /// The turns spoken in this language are scored. They all spell it in this way.
    pub source: String,
    target: Option<String>,
}

impl TestSet {
    /// Takes one or more sets of references, which are in `language`.
    pub fn from_lines(mut references: Vec<References>, language: Option<String>) -> Self {
        assert!(!references.is_empty(), "a test set has references");
        let segments = references.iter().map(|set| length(&set.lines)).max().unwrap_or(0);
        references.iter_mut().for_each(|set| set.lines.truncate(segments));
        Self { references, language, chats: None }
    }

    /// Takes a job's corpus, of which the turns in the job's source language are scored.
    pub fn from_corpus(corpus: DialogueFile, languages: &Languages) -> Result<Self> {
        Self::with_source(vec![corpus], languages.source.clone(), Some(languages.target.clone()))
    }

    /// Takes one or more files that hold the same turns, each with its own references.
    ///
    /// The turns that were translated into `language` are scored. If `sample`, a system's output,
    /// has translations in only one direction, the language need not be given.
    pub fn from_files(
        files: Vec<DialogueFile>,
        language: Option<String>,
        sample: Option<&[Dialogue]>,
    ) -> Result<Self> {
        let source = source_language(sample.unwrap_or(&files[0].dialogues), language.as_deref())?;
        let source = source.to_owned();
        Self::with_source(files, source, language)
    }

    /// As [`TestSet::from_files`], where the turns that were spoken in `source` are scored.
    pub fn with_source(
        files: Vec<DialogueFile>,
        source: String,
        target: Option<String>,
    ) -> Result<Self> {
        let chats = Chats::new(files[0].dialogues.clone(), source, target.clone());
        let sets =
            files.into_iter().map(|file| References::of(chats.match_turns(file)?, &chats.source));
        Ok(Self { references: sets.collect::<Result<_>>()?, language: target, chats: Some(chats) })
    }

    /// The name of the first set of references.
    pub fn name(&self) -> &str {
        &self.references[0].name
    }

    /// The first set of references.
    pub fn lines(&self) -> &[String] {
        &self.references[0].lines
    }

    /// Every set of references, as the metrics take them.
    pub fn sets(&self) -> Vec<Vec<&String>> {
        self.references.iter().map(|set| set.lines.iter().collect()).collect()
    }

    /// The translation that `file` has for each scored turn, which is empty if it has none.
    pub fn translations_in(&self, file: DialogueFile) -> Result<Vec<String>> {
        let chats = self.chats.as_ref().ok_or_else(|| {
            Error::Invalid(format!("{} holds dialogues, and {} lines", file.name, self.name()))
        })?;
        let dialogues = chats.match_turns(file)?.dialogues;
        let turns = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(&chats.source));
        Ok(turns.map(|(_, translation)| translation.unwrap_or_default().to_owned()).collect())
    }

    /// Refuses translations that are more or fewer than the references. Errors call them `origin`.
    pub fn line_up(&self, mut translations: Vec<String>, origin: &str) -> Result<Vec<String>> {
        translations.truncate(length(&translations).max(self.lines().len()));
        let plural = |lines: &[String]| if lines.len() == 1 { "" } else { "s" };
        match self.references.iter().find(|set| set.lines.len() != translations.len()) {
            None => Ok(translations),
            Some(References { name, lines }) => Err(Error::Invalid(format!(
                "{origin} has {} translation{}, and {name} has {} reference{}",
                translations.len(),
                plural(&translations),
                lines.len(),
                plural(lines),
            ))),
        }
    }

    /// The dialogues, for a `purpose` that plain lines and sentence pairs cannot serve.
    pub fn chats(&self, purpose: &'static str) -> Result<&Chats> {
        let has_context = |chats: &&Chats| chats.scored().any(|id| id.turn > 0);
        let chats = self.chats.as_ref().filter(has_context);
        chats.ok_or_else(|| Error::NoContext { purpose, test: self.name().into() })
    }
}

/// Blank lines after the last text are an editor's, not segments.
fn length(lines: &[String]) -> usize {
    lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1)
}

impl References {
    fn of(DialogueFile { name, dialogues }: DialogueFile, source: &str) -> Result<Self> {
        let mut lines = Vec::new();
        for dialogue in &dialogues {
            for (text, reference) in dialogue.spoken_in(source) {
                let id = &dialogue.id;
                let missing = || format!("{name}: dialogue {id} has no reference for {text:?}");
                lines.push(reference.ok_or_else(|| Error::Invalid(missing()))?.to_owned());
            }
        }
        Ok(Self { name, lines })
    }
}

impl Chats {
    pub(crate) fn new(
        mut dialogues: Vec<Dialogue>,
        source: String,
        target: Option<String>,
    ) -> Self {
        respell(&mut dialogues, &source, target.as_deref());
        Self { dialogues, source, target }
    }

    /// The turn that each reference belongs to.
    pub fn scored(&self) -> impl Iterator<Item = TurnId> {
        self.dialogues.iter().enumerate().flat_map(move |(dialogue, own)| {
            own.spoken_turns(&self.source).map(move |turn| TurnId { dialogue, turn })
        })
    }

    /// The text and the reference of each scored turn.
    pub(crate) fn segments(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(&self.source))
    }

    /// Spells the file's languages as these dialogues do, and refuses it unless it holds the same
    /// turns in the same order. A dialogue is known by its id or by its text, since the id that a
    /// reader makes up for it may change with its translations.
    fn match_turns(&self, mut file: DialogueFile) -> Result<DialogueFile> {
        respell(&mut file.dialogues, &self.source, self.target.as_deref());
        for pair in file.dialogues.iter().zip(&self.dialogues) {
            let [(id, texts), (wanted_id, wanted)] = [pair.0, pair.1].map(|dialogue| {
                let texts = dialogue.spoken_in(&self.source).map(|(text, _)| text);
                (&dialogue.id, texts.collect::<Vec<_>>())
            });
            if texts != wanted && (id != wanted_id || texts.len() != wanted.len()) {
                let show = |texts: &[&str]| match texts.first() {
                    Some(first) => format!("{} turns to score, from {first:?}", texts.len()),
                    None => "no turn to score".into(),
                };
                return Err(Error::Invalid(format!(
                    "{}: dialogue {id} ({}) stands where the references have {wanted_id} ({})",
                    file.name,
                    show(&texts),
                    show(&wanted)
                )));
            }
        }
        Ok(file)
    }
}
