//! Job files as users write them, and what comes of them.

mod errors;
mod loading;
mod planning;

use std::fs;

use mmt_spec::{Overrides, Plan};
use tempfile::TempDir;

const JOB: &str = include_str!("job.yaml");

/// A folder of job files.
struct Folder(TempDir);

impl Folder {
    /// It starts with [`JOB`] as `job.yaml`.
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap()).with("job.yaml", JOB)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn load(&self, name: &str, set: &[&str]) -> Result<Plan, String> {
        let overrides = Overrides { data_dir: None, set: set.iter().map(|&s| s.into()).collect() };
        mmt_spec::load(&self.0.path().join(name), &overrides)
            .map_err(|error| self.shorten(&error.to_string()))
    }

    /// Makes the paths in `text` relative to the folder.
    fn shorten(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.0.path().display()), "")
    }
}
