//! References, and the files of translations that line up with them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mmt_dialogue::Dialogue;
use mmt_spec::{Format, Languages};

use crate::commands::input::CorpusArgs;
use crate::failure::{Failure, Result};
use crate::view::counted;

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

pub struct TestSet {
    /// Never empty.
    pub references: Vec<References>,
    /// Of the translations.
    pub language: Option<String>,
    /// Plain lines have none.
    pub chats: Option<Chats>,
}

pub struct References {
    /// What errors call them.
    pub name: String,
    pub lines: Vec<String>,
}

pub struct Chats {
    pub dialogues: Vec<Dialogue>,
    /// The turns spoken in this language are scored.
    pub source: String,
}

impl ReferenceArgs {
    /// The test set, if the options name one. Without `--language`, the turns to score are those
    /// that `sample`, a file of translations, has translated.
    pub fn read(&self, sample: Option<&Path>) -> Result<Option<TestSet>> {
        if let Some((dialogues, languages)) = self.corpus.of_job()? {
            return TestSet::of_dialogues("the corpus", dialogues, &languages).map(Some);
        }
        if self.references.is_empty() {
            return Ok(None);
        }
        let (mut references, chats) = match self.corpus.format {
            Some(format) => {
                self.read_dialogues(format, sample).map(|(all, chats)| (all, Some(chats)))?
            }
            None => (self.read_lines()?, None),
        };
        let segments = references.iter().map(|set| length(&set.lines)).max().unwrap_or(0);
        references.iter_mut().for_each(|set| set.lines.truncate(segments));
        Ok(Some(TestSet { references, language: self.language.clone(), chats }))
    }

    pub fn require(&self, sample: Option<&Path>) -> Result<TestSet> {
        self.read(sample)?.ok_or_else(no_references)
    }

    fn read_lines(&self) -> Result<Vec<References>> {
        let read = |path: &PathBuf| {
            Ok(References { name: path.display().to_string(), lines: self.lines(path)? })
        };
        self.references.iter().map(read).collect()
    }

    fn read_dialogues(
        &self,
        format: Format,
        sample: Option<&Path>,
    ) -> Result<(Vec<References>, Chats)> {
        let first = self.dialogues(&self.references[0], format)?;
        let sample = sample.filter(|sample| self.is_in_format(sample));
        let sample = sample.map(|sample| self.dialogues(sample, format)).transpose()?;
        let source = source_language(sample.as_ref().unwrap_or(&first), self.language.as_deref())?;
        let chats = Chats { source: source.into(), dialogues: first.clone() };

        let name = |path: &Path| path.display().to_string();
        let mut sets = vec![References::of(name(&self.references[0]), &first, &chats.source)?];
        for path in &self.references[1..] {
            let dialogues = self.dialogues(path, format)?;
            chats.require_same_turns(&dialogues, path)?;
            sets.push(References::of(name(path), &dialogues, &chats.source)?);
        }
        Ok((sets, chats))
    }

    fn lines(&self, path: &Path) -> Result<Vec<String>> {
        Ok(self.corpus.lines(path)?.collect::<mmt_dialogue::Result<_>>()?)
    }

    fn dialogues(&self, path: &Path, format: Format) -> Result<Vec<Dialogue>> {
        // Sentence pairs are scored on their second column, whatever the languages.
        let columns = Languages { source: "source".into(), target: "target".into() };
        self.corpus.dialogues(path, format, &columns)
    }

    fn is_in_format(&self, path: &Path) -> bool {
        self.references.first().is_some_and(|first| first.extension() == path.extension())
    }

    /// A translation for each reference. The file holds lines, or is in `--format` if it has the
    /// references' extension.
    pub fn translations(&self, path: &Path, test: &TestSet) -> Result<Vec<String>> {
        let lines = match (self.corpus.format, &test.chats) {
            (Some(format), Some(chats)) if self.is_in_format(path) => {
                let dialogues = self.dialogues(path, format)?;
                chats.require_same_turns(&dialogues, path)?;
                let turns = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(&chats.source));
                turns.map(|(_, translation)| translation.unwrap_or_default().to_owned()).collect()
            }
            _ => self.lines(path)?,
        };
        test.line_up(lines, &path.display().to_string())
    }
}

pub fn no_references() -> Failure {
    Failure::input("there are no references; give --ref FILE, or --job JOB.yaml --data NAME")
}

/// Blank lines after the last text are an editor's, not segments.
fn length(lines: &[String]) -> usize {
    lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |last| last + 1)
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

impl TestSet {
    pub fn of_dialogues(
        name: &str,
        dialogues: Vec<Dialogue>,
        languages: &Languages,
    ) -> Result<Self> {
        Ok(Self {
            references: vec![References::of(name.into(), &dialogues, &languages.source)?],
            language: Some(languages.target.clone()),
            chats: Some(Chats { dialogues, source: languages.source.clone() }),
        })
    }

    /// The first set of references.
    pub fn lines(&self) -> &[String] {
        &self.references[0].lines
    }

    /// Every set of references, as the metrics take them.
    pub fn sets(&self) -> Vec<Vec<&String>> {
        self.references.iter().map(|set| set.lines.iter().collect()).collect()
    }

    /// Refuses translations that are more or fewer than the references.
    pub fn line_up(&self, mut translations: Vec<String>, origin: &str) -> Result<Vec<String>> {
        translations.truncate(length(&translations).max(self.lines().len()));
        match self.references.iter().find(|set| set.lines.len() != translations.len()) {
            None => Ok(translations),
            Some(References { name, lines }) => Err(Failure::Input(format!(
                "{origin} has {}, and {name} has {}",
                counted(translations.len(), "translation"),
                counted(lines.len(), "reference"),
            ))),
        }
    }

    /// The dialogues, for `purpose`, which plain lines and sentence pairs cannot serve.
    pub fn chats(&self, purpose: &str) -> Result<&Chats> {
        let has_context = |chats: &&Chats| chats.scored().any(|(_, turn)| turn > 0);
        self.chats.as_ref().filter(has_context).ok_or_else(|| {
            let name = &self.references[0].name;
            Failure::Input(format!(
                "{purpose} needs earlier turns, and {name} has none; give --ref dialogues, with --format"
            ))
        })
    }
}

impl References {
    fn of(name: String, dialogues: &[Dialogue], source: &str) -> Result<Self> {
        let name_of_file = &name;
        let lines = dialogues.iter().flat_map(|dialogue| {
            dialogue.spoken_in(source).map(move |(text, reference)| {
                reference.map(String::from).ok_or_else(|| {
                    let id = &dialogue.id;
                    Failure::Input(format!(
                        "{name_of_file}: dialogue {id} has no reference for {text:?}"
                    ))
                })
            })
        });
        Ok(Self { lines: lines.collect::<Result<_>>()?, name })
    }
}

impl Chats {
    /// For each reference, the index of its dialogue and of its turn in that.
    pub fn scored(&self) -> impl Iterator<Item = (usize, usize)> {
        self.dialogues.iter().enumerate().flat_map(move |(index, dialogue)| {
            (0..dialogue.turns.len())
                .filter(move |&turn| {
                    dialogue.turns[turn].language == self.source || dialogue.is_pair()
                })
                .map(move |turn| (index, turn))
        })
    }

    /// Scores mean nothing unless the files hold the same turns in the same order.
    fn require_same_turns(&self, dialogues: &[Dialogue], path: &Path) -> Result {
        let shape =
            |dialogue: &Dialogue| (dialogue.id.clone(), dialogue.spoken_in(&self.source).count());
        let mut pairs = dialogues.iter().map(shape).zip(self.dialogues.iter().map(shape));
        match pairs.find(|(own, wanted)| own != wanted) {
            None => Ok(()),
            Some(((id, turns), (wanted_id, wanted_turns))) => Err(Failure::Input(format!(
                "{}: dialogue {id} with {turns} turns to score stands where the references have \
                 {wanted_id} with {wanted_turns}",
                path.display()
            ))),
        }
    }
}
