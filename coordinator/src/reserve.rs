//! A file that keeps some room on the state folder's disk, so that the coordinator can still start,
//! cancel a job and run `gc` when that disk is full.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rand::RngCore;

const FILE_NAME: &str = "reserve";
const SIZE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Reserve(PathBuf);

impl Reserve {
    pub fn new(state_folder: &Path) -> Self {
        Self(state_folder.join(FILE_NAME))
    }

    pub fn release(&self) {
        // A new state folder has none.
        File::options().write(true).truncate(true).open(&self.0).ok();
    }

    /// Takes the room back, and fails unless the disk has as much again to spare.
    pub fn refill(&self) -> io::Result<()> {
        // Zeros would take no room on a file system that compresses.
        let mut bytes = vec![0; 2 * SIZE_BYTES];
        rand::rng().fill_bytes(&mut bytes);
        let mut file = File::options().write(true).create(true).truncate(false).open(&self.0)?;
        let written = file.write_all(&bytes);
        file.set_len(file.metadata()?.len().min(SIZE_BYTES as u64))?;
        written
    }
}
