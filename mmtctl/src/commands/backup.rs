//! `backup` saves a copy of the coordinator's job store, while the coordinator runs.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use indicatif::HumanBytes;
use mmt_proto::Empty;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{one_line, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must not exist yet
    file: PathBuf,
}

pub async fn run(Args { file }: Args, global: &Global) -> Result {
    let name = file.display().to_string();
    if file.symlink_metadata().is_ok() {
        return Err(Failure::Input(format!("{name} exists; give each backup a name of its own")));
    }
    let cannot_write = || Failure::cannot(format!("write {name}"));
    let folder = file.with_file_name(".");
    // Only its owner can read a temporary file, and it gets its name only once it is whole.
    let mut copy = NamedTempFile::with_prefix_in(".backup", &folder).map_err(cannot_write())?;
    let mut client = global.target.connect().await?;
    let mut chunks = client.jobs.backup(Empty {}).await?.into_inner();
    let mut size_bytes = 0;
    while let Some(chunk) = chunks.message().await? {
        copy.write_all(&chunk.data).map_err(cannot_write())?;
        size_bytes += chunk.data.len() as u64;
    }
    let keep = || {
        copy.as_file().sync_all()?;
        copy.persist_noclobber(&file)?;
        File::open(folder)?.sync_all()
    };
    keep().map_err(cannot_write())?;
    if global.json {
        print_json(&json!({"file": name, "size_bytes": size_bytes}))
    } else {
        print(format!("Saved the job store in {}, {}", one_line(&name), HumanBytes(size_bytes)))
    }
}
