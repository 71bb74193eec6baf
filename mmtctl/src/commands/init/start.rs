//! The model that a new job starts from.

use std::path::{Path, PathBuf};

use mmt_hub::{Hub, Name};
use mmt_language::published::{M2M_100, T5_SOURCE, T5_TARGETS};
use mmt_spec::{Languages, files, job_id};

use crate::Global;
use crate::commands::models::{Summary, published};
use crate::failure::{Failure, Result};

const T5: &str = "hf:google-t5/t5-small";
/// It was trained between all of its hundred languages.
pub const MULTILINGUAL: &str = "hf:facebook/m2m100_418M";

pub struct Start {
    /// What the job has under `init`.
    pub model: PathBuf,
    pub licence: Option<String>,
    /// Whether it can learn the opposite direction too.
    pub is_reversible: bool,
    /// Whether it is of T5's family, which has settings of its own.
    pub is_t5: bool,
    knows_way_back: bool,
}

impl Start {
    /// A model that knows the languages and is free for commercial use. The Hub is not asked.
    pub fn usual(languages: &Languages) -> Result<Self> {
        let Languages { source, target } = languages;
        let (model, licence) = if t5_knows(languages) {
            (T5, "apache-2.0")
        } else if has(M2M_100, source) && has(M2M_100, target) {
            (MULTILINGUAL, "mit")
        } else {
            return Err(Failure::Input(format!(
                "none of the usual models translates {languages}; give --model, such as \
                 hf:google/madlad400-3b-mt, which has 400 languages"
            )));
        };
        let (licence, is_t5) = (Some(licence.into()), model == T5);
        Ok(Self {
            model: model.into(),
            licence,
            is_reversible: true,
            is_t5,
            knows_way_back: !is_t5,
        })
    }

    /// Whether it has never translated the opposite direction, and must learn that from nothing.
    pub fn lacks_way_back(&self) -> bool {
        !self.knows_way_back
    }

    /// The model that the user has named, which must be able to translate `languages`.
    pub async fn named(model: &Path, languages: &Languages, global: &Global) -> Result<Self> {
        let Some(name) = Name::of(model)? else {
            let (saved, name) = match job_id(model)
                .filter(|_| !model.join(files::MODEL_CONFIG).exists())
            {
                Some(job) => {
                    (Summary::of_job(&mut global.target.connect().await?, job).await?, model.into())
                }
                None => (
                    Summary::read(model)?,
                    std::path::absolute(model).map_err(Failure::cannot("find the model"))?,
                ),
            };
            saved
                .require(languages)
                .map_err(|problem| Failure::Input(format!("{}: {problem}", model.display())))?;
            return Ok(Self {
                model: name,
                is_reversible: saved.is_reversible(),
                is_t5: saved.has_relative_positions(),
                knows_way_back: saved.both_directions
                    || (saved.has_relative_positions() && t5_knows(&languages.reversed())),
                licence: saved.published.and_then(|published| published.license),
            });
        };
        let found = Hub::from_environment()?.find(&name)?;
        found.check_direction(languages)?;
        published::warn_of_terms(&found);
        let is_t5 = found.model_type.ends_with("t5");
        Ok(Self {
            model: model.into(),
            is_reversible: found.check_direction(&languages.reversed()).is_ok(),
            is_t5,
            knows_way_back: !is_t5
                || t5_family_knows(found.name.repository(), &languages.reversed()),
            licence: found.licence,
        })
    }
}

/// `codes` has spaces between them.
fn has(codes: &str, label: &str) -> bool {
    mmt_language::closest(label, &Vec::from_iter(codes.split(' '))).is_some()
}

fn t5_knows(Languages { source, target }: &Languages) -> bool {
    has(T5_SOURCE, source) && has(T5_TARGETS, target)
}

/// MADLAD-400 has T5's architecture, and translates between all its languages. Nothing but its name
/// says so before it is downloaded.
fn t5_family_knows(repository: &str, languages: &Languages) -> bool {
    repository.to_lowercase().contains("madlad") || t5_knows(languages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_madlad_of_t5s_family_knows_the_way_into_english() {
        let back = Languages { source: "de-DE".into(), target: "en".into() };
        let names = ["google-t5/t5-base", "google/flan-t5-small", "google/madlad400-3b-mt"];
        assert_eq!(names.map(|name| t5_family_knows(name, &back)), [false, false, true]);
        assert!(t5_family_knows(names[0], &back.reversed()));
    }
}
