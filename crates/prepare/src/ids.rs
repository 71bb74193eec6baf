//! Records which dialogues a corpus has read, for `mmtctl find`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use mmt_dialogue::random::hash;
use mmt_dialogue::{Dialogue, Error, Result};
use mmt_spec::files;

/// Writes [`files::IDS`].
pub(crate) struct Ids {
    path: PathBuf,
    file: File,
}

impl Ids {
    pub fn create(folder: &Path) -> Result<Self> {
        let path = folder.join(files::IDS);
        Ok(Self { file: File::create(&path).map_err(Error::io(&path))?, path })
    }

    pub fn add(&mut self, dialogues: &[Dialogue]) -> Result<()> {
        let bytes = Vec::from_iter(dialogues.iter().flat_map(|it| hash(&it.id).to_le_bytes()));
        self.file.write_all(&bytes).map_err(Error::io(&self.path))
    }
}
