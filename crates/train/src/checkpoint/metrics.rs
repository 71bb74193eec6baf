//! The `metrics.jsonl` that all checkpoints of one attempt share.
//!
//! Each checkpoint appends the lines that are new, and records how much of the file is its own. So
//! every line is written once, however many checkpoints follow it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use mmt_spec::{StepMetrics, files};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// The start of the file, up to a checkpoint's step.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prefix {
    size_bytes: usize,
    sha256: String,
}

impl Prefix {
    fn of(lines: &[u8]) -> Self {
        Self { size_bytes: lines.len(), sha256: hex::encode(Sha256::digest(lines)) }
    }
}

/// Makes the file beside `checkpoint` hold all of `lines`. What it has so far is a start of them,
/// even after a write that was cut short.
pub(super) fn append(checkpoint: &Path, lines: &[u8]) -> Result<Prefix> {
    let path = checkpoint.with_file_name(files::METRICS);
    let write = || {
        let mut file = File::options().create(true).append(true).open(&path)?;
        let new = lines.get(file.metadata()?.len() as usize..);
        file.write_all(new.ok_or_else(|| io::Error::other("it holds another run's steps"))?)?;
        file.sync_all()?;
        File::open(checkpoint.with_file_name("."))?.sync_all()
    };
    write().map_err(Error::io(&path))?;
    Ok(Prefix::of(lines))
}

/// Gives the lines up to `checkpoint`, which is of that `step`. Damage here would hit every
/// checkpoint at once and has no bearing on the weights, so it costs only lines and a warning.
pub(super) fn read(
    checkpoint: &Path,
    prefix: Option<&Prefix>,
    step: u64,
    warn: impl FnOnce(String),
) -> Result<Vec<u8>> {
    // A copy from S3 has the file inside, as has a checkpoint of mmt 0.1, which records no prefix.
    let inside = checkpoint.join(files::METRICS);
    let path = if inside.exists() { inside } else { checkpoint.with_file_name(files::METRICS) };
    let mut lines = match fs::read(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.map_err(Error::io(&path))?,
    };
    let Some(prefix) = prefix else { return Ok(lines) };
    lines.truncate(prefix.size_bytes);
    if Prefix::of(&lines) == *prefix {
        return Ok(lines);
    }
    warn(format!(
        "warning: {} is damaged, so the metrics up to step {step} may be incomplete or wrong; \
         the weights are not affected",
        path.display()
    ));
    let is_whole =
        |line: &&[u8]| line.ends_with(b"\n") && serde_json::from_slice::<StepMetrics>(line).is_ok();
    Ok(lines.split_inclusive(|&byte| byte == b'\n').filter(is_whole).flatten().copied().collect())
}
