//! One revision of a published model, and those of its files that an import reads.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use mmt_spec::{CopyModelTask, Languages};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::card;
use crate::error::{Error, Result};
use crate::name::Name;

/// What `config.json` calls the families that mmt imports. Any other model is refused before its
/// weights are downloaded.
pub const MODEL_TYPES: [&str; 5] = ["t5", "mt5", "m2m_100", "mbart", "marian"];

const CONFIG: &str = "config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
/// The files of weights, the best format first. Each may be cut into shards, which an index lists.
const WEIGHTS: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];
const INDEX_SUFFIX: &str = ".index.json";
/// How the names of the files end that hold a model's settings and its vocabulary.
const SMALL_FILES: [&str; 3] = [".json", ".model", ".spm"];

/// The size in bytes of each file, by its name.
pub(crate) type Sizes = BTreeMap<String, u64>;

#[derive(Clone, Debug)]
pub struct Published {
    /// Its name, with a commit as the revision.
    pub name: Name,
    /// The licence that its card names.
    pub licence: Option<String>,
    /// One of [`MODEL_TYPES`].
    pub model_type: &'static str,
    /// Its folder in the cache, which is complete after [`crate::Hub::download`].
    pub folder: PathBuf,
    /// The one language that it reads and the one that it writes, where it has no others.
    only_languages: [Option<String>; 2],
    files: Sizes,
}

impl Published {
    /// Names the files that [`Published::read`] wants to find in the folder.
    pub(crate) fn first_files() -> Vec<String> {
        let indexes = WEIGHTS.map(|weights| format!("{weights}{INDEX_SUFFIX}"));
        [CONFIG, TOKENIZER_CONFIG, card::FILE]
            .map(String::from)
            .into_iter()
            .chain(indexes)
            .collect()
    }

    /// `folder` is named after its commit, and `all` has the files at the top of the repository.
    pub(crate) fn read(name: &Name, folder: PathBuf, all: &Sizes) -> Result<Self> {
        let refuse = |problem: String| Error::invalid(name, problem);
        if !all.contains_key(CONFIG) {
            return Err(refuse(format!(
                "has no {CONFIG}, so it is not a model for `transformers`"
            )));
        }
        let model_type = &read_json::<Value>(&folder.join(CONFIG))?["model_type"];
        let Some(model_type) = MODEL_TYPES.into_iter().find(|known| model_type == known) else {
            let known = MODEL_TYPES.join(", ");
            return Err(refuse(format!("its model_type is {model_type}, and mmt imports {known}")));
        };
        let weights = weights(&folder, all)?
            .ok_or_else(|| refuse(format!("has no weights in {}", WEIGHTS.join(" or "))))?;
        let mut files = all.clone();
        files.retain(|file, _| SMALL_FILES.iter().any(|suffix| file.ends_with(suffix)));
        for file in weights {
            let size = all.get(&file).ok_or_else(|| refuse(format!("lacks its shard {file:?}")))?;
            files.insert(file, *size);
        }
        let card = fs::read(folder.join(card::FILE)).unwrap_or_default();
        let commit = folder.file_name().unwrap_or_default().to_string_lossy();
        let (name, licence) = (name.at(&commit), card::licence(&String::from_utf8_lossy(&card)));
        let settings: Value = match all.contains_key(TOKENIZER_CONFIG) {
            true => read_json(&folder.join(TOKENIZER_CONFIG))?,
            false => Value::Null,
        };
        // A Marian model of several languages names a group here, such as `mul` or `ROMANCE`.
        let only_languages = ["source_lang", "target_lang"].map(|key| {
            settings[key].as_str().filter(|label| mmt_language::is_common(label)).map(Into::into)
        });
        Ok(Self { name, licence, model_type, folder, only_languages, files })
    }

    /// What a job and a saved model record of it.
    pub fn record(&self) -> mmt_spec::Published {
        mmt_spec::Published {
            name: self.name.repository().into(),
            revision: self.name.revision().into(),
            license: self.licence.clone(),
        }
    }

    /// Its direction, if it was trained for just one.
    pub fn only_direction(&self) -> Option<Languages> {
        let [source, target] = self.only_languages.clone();
        Some(Languages { source: source?, target: target? })
    }

    /// Refuses a direction that its settings rule out. Only an import, which reads the vocabulary,
    /// can tell which languages a multilingual model has.
    pub fn check_direction(&self, wanted: &Languages) -> Result<()> {
        let sides = [("from", &wanted.source), ("into", &wanted.target)];
        for (only, (side, language)) in self.only_languages.iter().zip(sides) {
            if let Some(only) = only.as_ref().filter(|only| !mmt_language::same(only, language)) {
                let problem = format!("translates only {side} {only}, and this needs {wanted}");
                return Err(Error::invalid(self.name.repository(), problem));
            }
        }
        Ok(())
    }

    /// Gives the one of `directions` to import it for.
    fn choose_direction<'a>(&self, directions: &'a [Languages]) -> Result<&'a Languages> {
        let mut possible = directions.iter().filter(|it| self.check_direction(it).is_ok());
        match (possible.next(), possible.next()) {
            (Some(direction), None) => Ok(direction),
            (None, _) => self.check_direction(&directions[0]).map(|()| &directions[0]),
            (Some(_), Some(_)) => Err(Error::invalid(
                self.name.repository(),
                "could translate in either direction here; choose one with `mmtctl import --source \
                 --target`, and name that folder",
            )),
        }
    }

    /// The direction in which `task` is to import it. A job that trains both must be able to.
    pub fn direction_for<'a>(&self, task: &'a CopyModelTask) -> Result<&'a Languages> {
        let direction = self.choose_direction(&task.directions)?;
        if task.adapt.as_ref().is_some_and(|adapt| adapt.both_directions) {
            let remedy = |error| Error::Invalid(format!("{error}; leave `both_directions` out"));
            self.check_direction(&direction.reversed()).map_err(remedy)?;
        }
        Ok(direction)
    }

    /// How many bytes are not in the cache yet.
    pub fn missing_bytes(&self) -> u64 {
        self.missing().map(|(_, size)| size).sum()
    }

    /// The files that the cache lacks, or holds with the wrong size.
    pub(crate) fn missing(&self) -> impl Iterator<Item = (&str, u64)> {
        let files = self.files.iter().map(|(file, size)| (file.as_str(), *size));
        files.filter(|(file, size)| !has_size(&self.folder.join(file), *size))
    }

    /// Whether the licence is one of the Creative Commons that forbid commercial use.
    pub fn is_non_commercial(&self) -> bool {
        self.licence.as_ref().is_some_and(|licence| licence.contains("cc-by-nc"))
    }
}

pub(crate) fn has_size(file: &Path, size: u64) -> bool {
    fs::metadata(file).is_ok_and(|found| found.len() == size)
}

/// Names the files of the best format that the repository has its weights in.
fn weights(folder: &Path, all: &Sizes) -> Result<Option<Vec<String>>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    for whole in WEIGHTS {
        let index = format!("{whole}{INDEX_SUFFIX}");
        if all.contains_key(whole) {
            return Ok(Some(vec![whole.into()]));
        } else if all.contains_key(&index) {
            let Index { weight_map } = read_json(&folder.join(index))?;
            return Ok(Some(weight_map.into_values().collect()));
        }
    }
    Ok(None)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = fs::read_to_string(path).map_err(|cause| Error::invalid(path.display(), cause))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| Error::invalid(path.display(), cause))
}
