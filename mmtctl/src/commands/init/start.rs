//! The model that a new job starts from.

use std::path::{Path, PathBuf};

use mmt_hub::{Hub, Name};
use mmt_language::published::{M2M_100, T5_SOURCE, T5_TARGETS};
use mmt_spec::Languages;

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
}

impl Start {
    /// A model that knows the languages and is free for commercial use. The Hub is not asked.
    pub fn usual(languages: &Languages) -> Result<Self> {
        let Languages { source, target } = languages;
        let has = |codes: &str, label: &str| {
            mmt_language::closest(label, &Vec::from_iter(codes.split(' '))).is_some()
        };
        let (model, licence) = if has(T5_SOURCE, source) && has(T5_TARGETS, target) {
            (T5, "apache-2.0")
        } else if has(M2M_100, source) && has(M2M_100, target) {
            (MULTILINGUAL, "mit")
        } else {
            return Err(Failure::Input(format!(
                "none of the usual models translates {languages}; give --model, such as \
                 hf:google/madlad400-3b-mt, which has 400 languages"
            )));
        };
        let licence = Some(licence.into());
        Ok(Self { model: model.into(), licence, is_reversible: true, is_t5: model == T5 })
    }

    /// Whether it was published for the job's direction alone, and must learn the other from nothing.
    pub fn lacks_way_back(&self) -> bool {
        self.model == Path::new(T5)
    }

    /// The model that the user has named, which must be able to translate `languages`.
    pub fn named(model: &Path, languages: &Languages) -> Result<Self> {
        let Some(name) = Name::of(model)? else {
            let saved = Summary::read(model)?;
            saved
                .require(languages)
                .map_err(|problem| Failure::Input(format!("{}: {problem}", model.display())))?;
            return Ok(Self {
                model: std::path::absolute(model).map_err(Failure::cannot("find the model"))?,
                is_reversible: saved.is_reversible(),
                is_t5: saved.has_relative_positions(),
                licence: saved.published.and_then(|published| published.license),
            });
        };
        let found = Hub::from_environment()?.find(&name)?;
        found.check_direction(languages)?;
        published::warn_of_terms(&found);
        Ok(Self {
            model: model.into(),
            is_reversible: found.check_direction(&languages.reversed()).is_ok(),
            is_t5: found.model_type.ends_with("t5"),
            licence: found.licence,
        })
    }
}
