//! Terms with their translations, from a file or a request.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use mmt_dialogue::{Error, Result, read_sheet};
use mmt_spec::Languages;
use serde::{Deserialize, Serialize};

const MAX_ENTRIES: usize = 100_000;
const MAX_TERM_CHARACTERS: usize = 200;

/// A term in each of some languages, by the languages' labels.
type Entry = BTreeMap<String, String>;

/// In JSON it is a list such as `[{"en": "voucher", "de": "Gutschein"}, {"en": "Pizza Hut"}]`. A
/// term whose translation is empty or absent stays untranslated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Glossary(Vec<Entry>);

impl Glossary {
    /// Reads a CSV or TSV file with languages as its headers. Other columns are left out.
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let (mut columns, mut entries) = (Vec::<(usize, String)>::new(), Vec::new());
        read_sheet(path, mmt_language::is_common, |line, cells| {
            let refuse = |problem: String| Error::at_line(&file, line, problem);
            if columns.is_empty() {
                for (place, label) in cells.into_iter().enumerate() {
                    if columns.iter().any(|(_, other)| other.eq_ignore_ascii_case(&label)) {
                        return Err(refuse(format!("two columns are called `{label}`")));
                    }
                    columns.extend(mmt_language::is_common(&label).then_some((place, label)));
                }
                return Ok(());
            }
            let entry = columns.iter().map(|(place, label)| (label.clone(), cells[*place].clone()));
            entries.push(entry.collect());
            check_size(&entries[entries.len() - 1], entries.len()).map_err(refuse)
        })?;
        if columns.is_empty() {
            let problem = "a glossary starts with a row that names its languages, such as `en,de`";
            return Err(Error::in_file(path, problem));
        }
        if entries.is_empty() {
            return Err(Error::in_file(path, "the glossary has a header, but no terms"));
        }
        Ok(Self(entries))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses a glossary that is too large, or has an entry that cannot be meant for `languages`.
    pub fn check(&self, languages: &Languages) -> Result<()> {
        for (at, (entry, terms)) in self.0.iter().zip(self.sides(languages)).enumerate() {
            check_size(entry, at + 1).map_err(Error::invalid)?;
            if terms.iter().flatten().count() < entry.len().clamp(1, 2) {
                let labels = entry.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                let Languages { source, target } = languages;
                return Err(Error::invalid(format_args!(
                    "the glossary's languages are [{labels}], but the translation is between \
                     {source} and {target}"
                )));
            }
        }
        Ok(())
    }

    /// Each term that a source may hold, and its translation unless it stays as it is.
    pub(crate) fn terms(&self, languages: &Languages) -> Vec<(&str, Option<&str>)> {
        let sides = self.sides(languages).into_iter();
        let filled =
            sides.map(|terms| terms.map(|it| it.map(str::trim).filter(|it| !it.is_empty())));
        filled
            .filter_map(|[source, target]| Some((source.or(target)?, source.and(target))))
            .collect()
    }

    /// What each entry has for the source language and for the target language.
    fn sides(&self, languages: &Languages) -> Vec<[Option<&str>; 2]> {
        // Comparing labels is slow, and all entries of a file have the same ones.
        let mut known = HashMap::new();
        let mut sides = Vec::new();
        for entry in &self.0 {
            let places = known.entry(Vec::from_iter(entry.keys())).or_insert_with_key(|labels| {
                [&languages.source, &languages.target].map(|side| {
                    let is_meant = |&at: &usize| languages.find(labels[at]) == Some(side.as_str());
                    mmt_language::find(side, labels).filter(is_meant)
                })
            });
            sides.push(places.map(|place| entry.values().nth(place?).map(String::as_str)));
        }
        sides
    }
}

/// `number` counts the entries from 1.
fn check_size(entry: &Entry, number: usize) -> Result<(), String> {
    if number > MAX_ENTRIES {
        return Err(format!("a glossary has at most {MAX_ENTRIES} entries"));
    }
    if entry.values().any(|term| term.chars().count() > MAX_TERM_CHARACTERS) {
        return Err(format!("a glossary's term has at most {MAX_TERM_CHARACTERS} characters"));
    }
    Ok(())
}
