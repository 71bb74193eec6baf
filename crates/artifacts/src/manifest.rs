//! An artifact's list of files and checksums.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::store::{join_inside, relative_name};
use crate::{Error, at, write_durably};

pub(crate) const VERSION: u32 = 1;
pub(crate) const FILE_NAME: &str = ".manifest.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// Sorted by path.
    pub files: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the artifact's folder.
    pub path: String,
    pub size_bytes: u64,
    pub sha256: String,
}

impl Manifest {
    /// Makes `folder` an artifact: flushes and hashes its files, then writes the manifest.
    pub fn seal(folder: &Path) -> Result<Self, Error> {
        let mut files = Vec::new();
        for path in flush_tree(folder)? {
            let name = relative_name(folder, &path)?;
            if name != FILE_NAME {
                let (size_bytes, sha256) = hash_file(&path)?;
                files.push(Entry { path: name, size_bytes, sha256 });
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let manifest = Self { version: VERSION, files };
        let json = serde_json::to_vec_pretty(&manifest).expect("a manifest is plain data");
        write_durably(&folder.join(FILE_NAME), &json, 0o666)?;
        Ok(manifest)
    }

    pub fn read(folder: &Path) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let path = folder.join(FILE_NAME);
        let json = fs::read(&path).map_err(at(&path))?;
        let damaged = |error: serde_json::Error| Error::Damaged {
            path: path.clone(),
            problem: error.to_string(),
        };
        match serde_json::from_slice::<Header>(&json).map_err(damaged)?.version {
            VERSION => serde_json::from_slice(&json).map_err(damaged),
            found => Err(Error::Version { path, found }),
        }
    }

    /// Names the artifact's contents, by the files whose paths `counts` accepts.
    pub fn digest(&self, counts: impl Fn(&str) -> bool) -> String {
        let mut hasher = Sha256::new();
        for file in self.files.iter().filter(|file| counts(&file.path)) {
            hasher.update(format!("{}\0{}\0", file.path, file.sha256));
        }
        hex::encode(hasher.finalize())
    }

    /// Checks every file's size, and the checksum of those no larger than `hash_up_to_bytes`.
    pub fn verify(&self, folder: &Path, hash_up_to_bytes: u64) -> Result<(), Error> {
        self.files.iter().try_for_each(|file| file.verify(folder, hash_up_to_bytes).map(drop))
    }
}

impl Entry {
    /// Checks the file as [`Manifest::verify`] does, and gives its full path.
    pub fn verify(&self, folder: &Path, hash_up_to_bytes: u64) -> Result<PathBuf, Error> {
        let path = join_inside(folder, &self.path)?;
        let size_bytes = fs::metadata(&path).map_err(at(&path))?.len();
        let problem = if size_bytes != self.size_bytes {
            format!("it has {size_bytes} bytes, and was written with {}", self.size_bytes)
        } else if size_bytes <= hash_up_to_bytes && hash_file(&path)?.1 != self.sha256 {
            "its checksum has changed".to_owned()
        } else {
            return Ok(path);
        };
        Err(Error::Damaged { path, problem })
    }
}

/// Flushes everything under `folder` to disk, and lists its files.
fn flush_tree(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let flush = |path: &Path| File::open(path).and_then(|file| file.sync_all()).map_err(at(path));
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry.map_err(at(folder))?;
        let (path, kind) = (entry.path(), entry.file_type().map_err(at(folder))?);
        if kind.is_dir() {
            files.extend(flush_tree(&path)?);
        } else if kind.is_file() {
            flush(&path)?;
            files.push(path);
        } else {
            return Err(Error::Outside(path));
        }
    }
    flush(folder)?;
    Ok(files)
}

fn hash_file(path: &Path) -> Result<(u64, String), Error> {
    let mut hasher = Sha256::new();
    let file = File::open(path).map_err(at(path))?;
    let mut reader = std::io::BufReader::with_capacity(1 << 18, file);
    let size_bytes = std::io::copy(&mut reader, &mut hasher).map_err(at(path))?;
    Ok((size_bytes, hex::encode(hasher.finalize())))
}
