//! Writes a new folder, which appears whole or not at all.

use std::fs;
use std::path::Path;

use serde::Serialize;

use crate::{Error, Result};

pub(crate) fn require_new(output: &Path) -> Result<()> {
    if output.exists() && !fs::read_dir(output).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::in_file(output, "already exists; name a new folder"));
    }
    Ok(())
}

/// Lets `fill` write into an empty folder beside `output`, which then takes its place.
pub(crate) fn write_whole(output: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    require_new(output)?;
    let target = std::path::absolute(output).map_err(Error::output(output))?;
    let parent = target.parent().unwrap_or(&target);
    let scratch = fs::create_dir_all(parent).and_then(|()| tempfile::tempdir_in(parent));
    let scratch = scratch.map_err(Error::output(output))?;
    // Only its owner can read the temporary folder itself.
    let draft = scratch.path().join("draft");
    fs::create_dir(&draft).map_err(Error::output(output))?;
    fill(&draft)?;
    fs::rename(draft, &target).map_err(Error::output(output))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).expect("it is plain data");
    fs::write(path, text + "\n").map_err(Error::output(path))
}
