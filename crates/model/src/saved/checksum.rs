//! Checks that a file of weights is the one that was saved.

use std::fs;
use std::path::Path;

use mmt_spec::files::{MODEL_CONFIG, MODEL_DIR, MODEL_WEIGHTS, REPORT};
use serde_json::Value;

use super::config_file::ConfigFile;
use crate::{Error, Result};

/// Refuses `sha256` as the hash of the weights of the model in `dir`, if it was saved with another.
/// [`crate::Model::load`] does this itself.
pub fn verify_weights(dir: &Path, sha256: &str) -> Result<()> {
    verify(dir, &ConfigFile::read(dir)?, sha256)
}

pub(super) fn verify(dir: &Path, file: &ConfigFile, sha256: &str) -> Result<()> {
    let (expected, witness, otherwise) = match &file.weights_sha256 {
        Some(saved) => (
            vec![saved.clone()],
            MODEL_CONFIG.to_owned(),
            "if you changed the weights on purpose, put the new hash there",
        ),
        None => (
            reported_hashes(dir).unwrap_or_default(),
            format!("the {REPORT} beside its folder"),
            "if the model is not that job's, move its folder elsewhere",
        ),
    };
    if expected.is_empty() || expected.iter().any(|hash| hash == sha256) {
        return Ok(());
    }
    let problem = format!(
        "damaged: its SHA-256 is {sha256}, and {witness} has another weights_sha256; fetch the \
         model again, as with `mmtctl download JOB DIR --replace`, or {otherwise}"
    );
    Err(Error::invalid(&dir.join(MODEL_WEIGHTS), problem))
}

/// A model of format version 1 has no checksum of its own. While it lies in its job's output
/// folder, though, the report there has that of each stage.
fn reported_hashes(dir: &Path) -> Option<Vec<String>> {
    let dir = dir.canonicalize().ok().filter(|dir| dir.ends_with(MODEL_DIR))?;
    let path = Some(dir.with_file_name(REPORT)).filter(|path| path.is_file())?;
    let report: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let stages = report["stages"].as_array()?.iter();
    Some(stages.filter_map(|stage| Some(stage["weights_sha256"].as_str()?.to_owned())).collect())
}
