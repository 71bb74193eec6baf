//! An artifact's list of files and checksums.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::disk::{join_inside, relative_name, write_durably};
use crate::error::{Error, at};

const VERSION: u32 = 1;
pub(crate) const FILE_NAME: &str = ".manifest.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Manifests call it `version`, where other stored files say `format_version`.
    version: u32,
    /// The files are sorted by path.
    pub files: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The path is relative to the artifact's folder.
    pub path: String,
    pub size_bytes: u64,
    pub sha256: String,
}

impl Manifest {
    /// The manifest's own name, in the artifact's folder.
    pub const FILE_NAME: &str = FILE_NAME;

    /// Makes `folder` an artifact: flushes and hashes its files, then writes the manifest.
    pub fn seal(folder: &Path) -> Result<Self, Error> {
        let mut files = Vec::new();
        for path in flush_tree(folder)? {
            let name = relative_name(folder, &path)?;
            if name != FILE_NAME {
                let file = File::open(&path);
                let (size_bytes, sha256) =
                    file.and_then(|file| hash(file, io::sink())).map_err(at(&path))?;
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
        let path = folder.join(FILE_NAME);
        Self::parse(&fs::read(&path).map_err(at(&path))?, path)
    }

    pub(crate) fn parse(json: &[u8], path: PathBuf) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let damaged = |error: serde_json::Error| Error::Damaged {
            path: path.clone(),
            problem: error.to_string(),
        };
        match serde_json::from_slice::<Header>(json).map_err(damaged)?.version {
            VERSION => serde_json::from_slice(json).map_err(damaged),
            found => {
                let cause = mmt_versioned::Error::Unknown { found, newest: VERSION };
                Err(Error::Version { path, cause })
            }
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

    pub fn size_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size_bytes).sum()
    }
}

impl Entry {
    /// Checks the file as [`Manifest::verify`] does, and gives its full path.
    pub fn verify(&self, folder: &Path, hash_up_to_bytes: u64) -> Result<PathBuf, Error> {
        let path = join_inside(folder, &self.path)?;
        self.check_size(fs::metadata(&path).map_err(at(&path))?.len(), &path)?;
        if self.size_bytes <= hash_up_to_bytes {
            self.copy(File::open(&path).map_err(at(&path))?, io::sink(), &path)?;
        }
        Ok(path)
    }

    /// Copies the file at `path` from `source` to `sink`, and checks what passed.
    pub(crate) fn copy(
        &self,
        source: impl Read,
        sink: impl Write,
        path: &Path,
    ) -> Result<(), Error> {
        let (size_bytes, sha256) = hash(source, sink).map_err(at(path))?;
        self.check_size(size_bytes, path)?;
        if sha256 == self.sha256 {
            return Ok(());
        }
        Err(Error::Damaged { path: path.into(), problem: "its checksum has changed".into() })
    }

    fn check_size(&self, size_bytes: u64, path: &Path) -> Result<(), Error> {
        if size_bytes == self.size_bytes {
            return Ok(());
        }
        let problem =
            format!("it has {size_bytes} bytes, and was written with {}", self.size_bytes);
        Err(Error::Damaged { path: path.into(), problem })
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

/// The size and the SHA-256 of `source`, which also goes to `sink`.
fn hash(source: impl Read, mut sink: impl Write) -> io::Result<(u64, String)> {
    let mut source = BufReader::with_capacity(1 << 20, source);
    let (mut size_bytes, mut hasher) = (0, Sha256::new());
    while let chunk @ [_, ..] = source.fill_buf()? {
        hasher.update(chunk);
        sink.write_all(chunk)?;
        let length = chunk.len();
        size_bytes += length as u64;
        source.consume(length);
    }
    Ok((size_bytes, hex::encode(hasher.finalize())))
}
