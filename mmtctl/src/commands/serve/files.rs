//! The files of a served model: whether they have changed, which version they hold, and a copy to
//! restart from. Everything here blocks.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::iter;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use mmt_spec::files::{MODEL_CONFIG, MODEL_WEIGHTS, TOKENIZER};
use mmt_translate_protocol::Load;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::commands::models::{Decoding, Summary};
use crate::failure::{Failure, Result};

const NAMES: [&str; 3] = [MODEL_CONFIG, MODEL_WEIGHTS, TOKENIZER];
const VERSION_DIGITS: usize = 12;

/// Where each version of one model is found.
pub struct Files {
    decoding: Decoding,
    model: PathBuf,
    reverse: Option<PathBuf>,
    ensemble: Vec<PathBuf>,
    /// Whether the server's glossary, if it has one, is meant for this model.
    pub has_glossary: bool,
}

/// Differs once a file has been written, replaced or removed, or a link points elsewhere.
#[derive(Clone, PartialEq)]
pub struct Stamp(Vec<Option<([u64; 2], [i64; 4])>>);

impl Files {
    /// `first` has the folders, so an `hf:` name keeps the revision that it had at the start.
    pub fn new(decoding: Decoding, first: &Load, has_glossary: bool) -> Self {
        Self {
            decoding,
            model: first.model.clone().into(),
            reverse: first.reverse_model.clone().map(Into::into),
            ensemble: first.ensemble.iter().map(Into::into).collect(),
            has_glossary,
        }
    }

    pub fn stamp(&self) -> Stamp {
        let folders = iter::once(&self.model).chain(&self.reverse).chain(&self.ensemble);
        let files = folders.flat_map(|folder| NAMES.map(|name| folder.join(name)));
        let glossary = self.decoding.glossary.clone().filter(|_| self.has_glossary);
        let stamp = |path| {
            let it = fs::metadata(path).ok()?;
            Some((
                [it.ino(), it.size()],
                [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()],
            ))
        };
        Stamp(files.chain(glossary).map(stamp).collect())
    }

    /// The call that loads what the files hold now.
    pub fn load(&self) -> Result<Load> {
        let mut decoding = self.decoding.clone();
        decoding.glossary.take_if(|_| !self.has_glossary);
        let load = decoding.load(&self.model, self.reverse.as_deref(), &self.ensemble, None)?;
        decoding.check_glossary(&load, &Summary::read(&self.model)?.languages)?;
        Ok(load)
    }

    /// The version that translates the model's own direction, and that of the opposite one.
    pub fn versions(&self) -> Result<[String; 2]> {
        let members = iter::once(&self.model).chain(&self.ensemble).map(|it| version(it));
        let forward = members.collect::<Result<Vec<_>>>()?.join("+");
        let reverse = self.reverse.as_deref().map_or_else(|| Ok(forward.clone()), version)?;
        Ok([forward, reverse])
    }
}

/// The start of the SHA-256 of a model's weights, which its job's report has too.
fn version(folder: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Config {
        /// The worker has checked this. A model of format version 1 has none.
        weights_sha256: Option<String>,
    }

    let read = || -> io::Result<String> {
        let config: Config = serde_json::from_slice(&fs::read(folder.join(MODEL_CONFIG))?)?;
        config.weights_sha256.map(Ok).unwrap_or_else(|| {
            let mut hasher = Sha256::new();
            io::copy(&mut File::open(folder.join(MODEL_WEIGHTS))?, &mut hasher)?;
            Ok(hex::encode(hasher.finalize()))
        })
    };
    let hash = read().map_err(Failure::cannot(format!("read {}", folder.display())))?;
    Ok(hash.chars().take(VERSION_DIGITS).collect())
}

/// A copy of a version that works. It can be restarted even after a broken one has taken its
/// place on the disk. The files have no names, so they are gone however the server ends.
pub struct Backup {
    load: Load,
    /// The [`NAMES`] of each of the [`folders`].
    files: Vec<Vec<File>>,
}

impl Backup {
    pub fn of(mut load: Load) -> io::Result<Self> {
        let copy = |path: PathBuf| {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut File::open(path)?, &mut copy).map(|_| copy)
        };
        let copy_all = |folder: &mut OsString| {
            NAMES.iter().map(|name| copy(Path::new(folder).join(name))).collect()
        };
        let files = folders(&mut load).map(copy_all).collect::<io::Result<_>>()?;
        Ok(Self { load, files })
    }

    /// Gives a call that loads the copy, for as long as the folder is kept.
    pub fn unpack(&self) -> io::Result<(Load, TempDir)> {
        let mut load = self.load.clone();
        // By default, every user of the machine could read it.
        let root = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
        for (number, (folder, files)) in folders(&mut load).zip(&self.files).enumerate() {
            let place = root.path().join(number.to_string());
            fs::create_dir(&place)?;
            for (name, mut file) in NAMES.iter().zip(files) {
                file.rewind()?;
                io::copy(&mut file, &mut File::create(place.join(name))?)?;
            }
            *folder = place.into();
        }
        Ok((load, root))
    }
}

fn folders(load: &mut Load) -> impl Iterator<Item = &mut OsString> {
    iter::once(&mut load.model).chain(&mut load.reverse_model).chain(&mut load.ensemble)
}

#[cfg(test)]
mod tests {
    use mmt_translate_protocol::Device;

    use super::*;

    #[test]
    fn a_copy_outlives_its_model_and_is_private() {
        let model = tempfile::tempdir().unwrap();
        for name in NAMES {
            fs::write(model.path().join(name), name).unwrap();
        }
        let backup = Backup::of(Load::new(model.path().into(), Device::Cpu)).unwrap();
        drop(model);
        let (load, root) = backup.unpack().unwrap();
        assert_eq!(fs::read_to_string(Path::new(&load.model).join(TOKENIZER)).unwrap(), TOKENIZER);
        assert_eq!(fs::metadata(&root).unwrap().mode() & 0o077, 0);
    }
}
