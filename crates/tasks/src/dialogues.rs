//! The files of dialogues that tasks hand each other, in the `jsonl` format.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use mmt_dialogue::Dialogue;
use mmt_train::{Error, Result};

/// Reads the dialogues one at a time, as a file may not fit in memory.
pub(crate) fn read(path: &Path) -> Result<impl Iterator<Item = Result<Dialogue>>> {
    let lines = BufReader::new(File::open(path).map_err(Error::io(path))?).lines();
    Ok(lines.map(move |line| {
        serde_json::from_str(&line.map_err(Error::io(path))?)
            .map_err(|cause| Error::in_file(path, format_args!("damaged: {cause}")))
    }))
}

pub(crate) struct Writer {
    path: PathBuf,
    file: BufWriter<File>,
}

impl Writer {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file = BufWriter::new(File::create(&path).map_err(Error::io(&path))?);
        Ok(Self { path, file })
    }

    pub fn write(&mut self, dialogues: impl IntoIterator<Item: Borrow<Dialogue>>) -> Result<()> {
        let written = dialogues.into_iter().try_for_each(|dialogue| -> io::Result<()> {
            serde_json::to_writer(&mut self.file, dialogue.borrow())?;
            self.file.write_all(b"\n")
        });
        written.and_then(|()| self.file.flush()).map_err(Error::io(&self.path))
    }
}
