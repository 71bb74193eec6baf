//! Trims a dialogue that has just been read, and checks it against the job's languages.

use mmt_spec::{Languages, Source};

use crate::dialogue::Dialogue;

/// A file has few spellings of its languages, and looking one up is slow beside reading a line.
const MAX_REMEMBERED_LABELS: usize = 64;

pub(crate) struct Tidier<'a> {
    source: &'a Source,
    languages: Option<&'a Languages>,
    /// Whether turns keep the file's spelling of their language, and not the job's.
    pub keep_spelling: bool,
    /// Labels that have been looked up, each with the job's spelling.
    labels: Vec<(String, &'a str)>,
    /// Where no job is known, the two languages that rows have named so far.
    named: Vec<String>,
}

impl<'a> Tidier<'a> {
    pub fn new(source: &'a Source, languages: Option<&'a Languages>) -> Self {
        Self { source, languages, keep_spelling: false, labels: Vec::new(), named: Vec::new() }
    }

    pub fn tidy(&mut self, dialogue: &mut Dialogue) -> Result<(), String> {
        dialogue.check_length()?;
        for turn in &mut dialogue.turns {
            trim(&mut turn.language);
            let own = self.find(&turn.language)?.filter(|_| !self.keep_spelling);
            let renamed = self.source.language_map.get(&turn.language).map(String::as_str);
            if let Some(name) = own.or(renamed) {
                name.clone_into(&mut turn.language);
            }
            trim(&mut turn.text);
            for field in [&mut turn.speaker, &mut turn.translation] {
                field.iter_mut().for_each(trim);
                field.take_if(|text| text.is_empty());
            }
        }
        Ok(())
    }

    /// The job's spelling of a language that the file names, if a job is known.
    pub fn find(&mut self, label: &str) -> Result<Option<&'a str>, String> {
        let Some(languages) = self.languages else { return Ok(None) };
        if let Some((_, own)) = self.labels.iter().find(|(known, _)| known == label) {
            return Ok(Some(own));
        }
        let name = self.source.rename(label);
        let own = languages.find(name).ok_or_else(|| {
            let Languages { source, target } = languages;
            let remedy = format!(
                "`language_map:` (or --language-map) renames languages, and `where: {{language: \
                 [{source}, {target}]}}` (or --where language={source},{target}) leaves out others"
            );
            format!("text in {name:?}, but the languages are {source} and {target}; {remedy}")
        })?;
        if self.labels.len() < MAX_REMEMBERED_LABELS {
            self.labels.push((label.into(), own));
        }
        Ok(Some(own))
    }

    /// Checks a row that names the language of its translation too. A turn has no room for that
    /// language, so it must be the other one of the job's two, or of the source's two.
    pub fn check_direction(&mut self, from: &str, into: &str) -> Result<(), String> {
        let own = self.find(from)?;
        if let Some(Languages { source, target }) = self.languages {
            if self.find(into).is_ok_and(|other| other != own) {
                return Ok(());
            }
            let row = format!("the row translates {from} into {into}");
            return Err(format!("{row}, but the languages are {source} and {target}"));
        }
        for name in [from, into].map(|label| self.source.rename(label)) {
            match &self.named[..] {
                named if mmt_language::find(name, named).is_some() => {}
                [one, other] => {
                    return Err(format!(
                        "the row translates {from} into {into}, and those before it are in {one} \
                         and {other}; a corpus has two languages, so split the file"
                    ));
                }
                _ => self.named.push(name.into()),
            }
        }
        Ok(())
    }
}

fn trim(text: &mut String) {
    if text.trim().len() != text.len() {
        *text = text.trim().to_owned();
    }
}
