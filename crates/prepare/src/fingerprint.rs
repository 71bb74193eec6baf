//! The hashes of a corpus's files, by which a change to them is noticed.

use std::{io, path::Path, path::PathBuf};

use mmt_corpus::json;
use mmt_dialogue::{Error, Meter, Metered, Progress, Result, expand, open_stored, stored_bytes};
use mmt_spec::files::FINGERPRINT;
use mmt_spec::{HashedFile, Source};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub files: Vec<HashedFile>,
}

impl Fingerprint {
    pub fn of(sources: &[Source], progress: Progress) -> Result<Self> {
        let mut paths = Vec::new();
        for pattern in sources.iter().flat_map(Source::paths) {
            paths.extend(expand(pattern)?);
        }
        let total = paths.iter().map(|path| stored_bytes(path)).sum::<Result<u64>>()?;
        let meter = Meter::start(total, progress);
        // Collected in order first, so that the same error is reported on every run.
        let files: Vec<_> = paths.into_par_iter().map(|path| hash(path, &meter)).collect();
        Ok(Self { files: files.into_iter().collect::<Result<_>>()? })
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        json::write(&folder.join(FINGERPRINT), FORMAT_VERSION, self)
    }

    pub fn load(folder: &Path) -> Result<Self> {
        json::read(&folder.join(FINGERPRINT), FORMAT_VERSION)
    }

    pub fn size_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.size_bytes).sum()
    }

    /// Checks that `sources` are still the files whose fingerprint was saved in `folder`.
    pub fn verify(folder: &Path, sources: &[Source], progress: Progress) -> Result<()> {
        let (then, now) = (Self::load(folder)?, Self::of(sources, progress)?);
        match now.first_not_in(&then).or_else(|| then.first_not_in(&now)) {
            None => Ok(()),
            Some(file) => Err(Error::in_file(
                &file.path,
                "changed after the job started, or differs between workers; submit the job again",
            )),
        }
    }

    fn first_not_in(&self, other: &Self) -> Option<&HashedFile> {
        self.files.iter().find(|file| !other.files.contains(file))
    }
}

/// What reading the sources adds to a meter: their files' bytes, and their synthetic dialogues.
pub(crate) fn reading_work(fingerprint: &Path, sources: &[Source]) -> Result<u64> {
    let generated: usize = sources.iter().filter_map(|source| source.dialogues).sum();
    Ok(Fingerprint::load(fingerprint)?.size_bytes() + generated as u64)
}

fn hash(path: PathBuf, meter: &Meter) -> Result<HashedFile> {
    let mut hasher = Sha256::new();
    let mut stored = Metered { stream: open_stored(&path)?, meter: Some(meter) };
    let size_bytes = io::copy(&mut stored, &mut hasher).map_err(Error::io(&path))?;
    Ok(HashedFile { path, size_bytes, sha256: hex::encode(hasher.finalize()) })
}
