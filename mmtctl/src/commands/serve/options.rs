//! The options that say which models to serve, and under which names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use mmt_spec::Languages;

use super::files::Files;
use crate::commands::models::{Decoding, Summary, language_pair};
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Options {
    /// The folder `model` of a job's output, or a name such as hf:google-t5/t5-small; may be repeated
    #[arg(long, value_name = "[NAME=]MODEL", required = true)]
    model: Vec<OsString>,
    /// The direction in which to use a published model of several languages
    #[arg(long, value_name = "[NAME=]SOURCE,TARGET")]
    languages: Vec<OsString>,
    /// A model of the other direction, for the other party's turns; a two-way model needs none
    #[arg(long, value_name = "[NAME=]MODEL")]
    reverse_model: Vec<OsString>,
    /// Another model with the same vocabulary, to search together with --model; may be repeated
    #[arg(long, value_name = "[NAME=]MODEL")]
    ensemble: Vec<OsString>,
    #[command(flatten)]
    decoding: Decoding,
}

/// One `--model`, with the options that belong to it.
#[derive(Debug, Default, PartialEq)]
struct Entry {
    name: Option<String>,
    model: PathBuf,
    languages: Option<Languages>,
    reverse: Option<PathBuf>,
    ensemble: Vec<PathBuf>,
}

impl Options {
    /// Gives each model's name and files. It downloads and imports those that have `hf:` names.
    pub fn locate(self) -> Result<Vec<(String, Files)>> {
        let mut models = Vec::<(String, Files)>::new();
        let mut glossary_problem = None;
        for Entry { name, model, languages, reverse, ensemble } in self.entries()? {
            let wanted = languages.as_ref();
            let load = self.decoding.load(&model, reverse.as_deref(), &ensemble, wanted)?;
            let mut summary = Summary::read(load.model.as_ref())?;
            summary.both_directions |= reverse.is_some();
            let own = &summary.languages;
            (summary.require(wanted.unwrap_or(own)))
                .map_err(|problem| Failure::Input(format!("--languages: {problem}")))?;
            let name = name.unwrap_or_else(|| format!("{}-{}", own.source, own.target));
            if models.iter().any(|(taken, _)| *taken == name) {
                let remedy = "give each its own name, as in --model NAME=MODEL";
                return Err(Failure::Input(format!("two models are called {name}; {remedy}")));
            }
            // One glossary serves all the models, and need not have the languages of each.
            let problem = self.decoding.check_glossary(&load, own).err();
            models.push((name, Files::new(self.decoding.clone(), &load, problem.is_none())));
            glossary_problem = glossary_problem.or(problem);
        }
        match glossary_problem {
            Some(problem) if !models.iter().any(|(_, files)| files.has_glossary) => Err(problem),
            _ => Ok(models),
        }
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let entry = |(name, model): (Option<&str>, &Path)| Entry {
            name: name.map(String::from),
            model: model.into(),
            ..Entry::default()
        };
        let mut entries: Vec<_> = self.model.iter().map(split_name).map(entry).collect();
        let twice = |option| Failure::Input(format!("{option} is given twice for one model"));
        for value in &self.languages {
            let (entry, pair) = owner(&mut entries, "--languages", value)?;
            let pair = language_pair(&pair.to_string_lossy())
                .map_err(|problem| Failure::Input(format!("--languages: {problem}")))?;
            entry.languages.replace(pair).map_or(Ok(()), |_| Err(twice("--languages")))?;
        }
        for value in &self.reverse_model {
            let (entry, model) = owner(&mut entries, "--reverse-model", value)?;
            entry
                .reverse
                .replace(model.into())
                .map_or(Ok(()), |_| Err(twice("--reverse-model")))?;
        }
        for value in &self.ensemble {
            let (entry, model) = owner(&mut entries, "--ensemble", value)?;
            entry.ensemble.push(model.into());
        }
        Ok(entries)
    }
}

/// Reads `[NAME=]VALUE`. A folder such as `lr=0.1/model` keeps its meaning if it exists.
fn split_name(value: &OsString) -> (Option<&str>, &Path) {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let whole = Path::new(value);
    match value.to_str().and_then(|text| text.split_once('=')) {
        Some((name, rest)) if is_name(name) && !whole.exists() => (Some(name), rest.as_ref()),
        _ => (None, whole),
    }
}

/// The model to which an option's value belongs, and that value without the model's name.
fn owner<'e, 'v>(
    entries: &'e mut [Entry],
    option: &str,
    value: &'v OsString,
) -> Result<(&'e mut Entry, &'v Path)> {
    let (name, value) = split_name(value);
    let problem = match (name, entries) {
        (None, [only]) => return Ok((only, value)),
        (None, _) => "there are several models, so start it with the NAME= of one".to_owned(),
        (Some(name), entries) => {
            match entries.iter_mut().find(|entry| entry.name.as_deref() == Some(name)) {
                Some(entry) => return Ok((entry, value)),
                None => format!("no --model starts with {name}="),
            }
        }
    };
    Err(Failure::Input(format!("{option}: {problem}")))
}

#[cfg(test)]
mod tests {
    use clap::{Args, Command, FromArgMatches};

    use super::*;

    fn entries(line: &str) -> Result<Vec<Entry>> {
        let command = Options::augment_args(Command::new("serve").no_binary_name(true));
        Options::from_arg_matches(&command.get_matches_from(line.split(' '))).unwrap().entries()
    }

    #[test]
    fn an_option_belongs_to_the_model_that_it_names() {
        let line = "--model a=one --model runs/lr=1 --reverse-model a=back --ensemble a=two \
                    --languages a=en,de";
        let first = Entry {
            name: Some("a".into()),
            model: "one".into(),
            languages: language_pair("en,de").ok(),
            reverse: Some("back".into()),
            ensemble: vec!["two".into()],
        };
        let second = Entry { model: "runs/lr=1".into(), ..Entry::default() };
        assert_eq!(entries(line).unwrap(), [first, second]);

        for (line, problem) in [
            ("--model a --model b --reverse-model c", "there are several models"),
            ("--model a=one --ensemble b=two", "no --model starts with b="),
            ("--model a --reverse-model b --reverse-model c", "given twice"),
            ("--model a --languages en", "not two languages"),
        ] {
            let failure = entries(line).unwrap_err();
            assert!(failure.message().unwrap().contains(problem), "{failure:?}");
        }
    }
}
