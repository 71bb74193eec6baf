//! The folders from which jobs may read data.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mmt_spec::{Source, TaskKind};

/// With no folder, a job may read whatever the worker can.
pub struct Roots(Vec<PathBuf>);

impl Roots {
    pub fn new(folders: &[PathBuf]) -> Result<Self> {
        let resolve = |folder: &PathBuf| {
            folder.canonicalize().with_context(|| format!("--data-root {}", folder.display()))
        };
        folders.iter().map(resolve).collect::<Result<_>>().map(Self)
    }

    /// Refuses a task that names a file outside the roots, be it through `..`, a link or a pattern.
    pub fn check(&self, task: &TaskKind) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        for written in sources(task).into_iter().flat_map(Source::paths) {
            let roots = || self.0.iter().map(|root| root.display().to_string()).collect::<Vec<_>>();
            ensure!(
                self.confines(written)?,
                "{} leads outside the worker's --data-root ({}); move the data there, or add a root",
                written.display(),
                roots().join(", ")
            );
        }
        Ok(())
    }

    fn confines(&self, written: &Path) -> Result<bool> {
        let inside = |path: &Path| {
            path.canonicalize().is_ok_and(|real| self.0.iter().any(|root| real.starts_with(root)))
        };
        // The pattern is judged before its matches, or the answer would tell what exists outside.
        let Some(base) = written.ancestors().find(|ancestor| ancestor.exists()) else {
            return Ok(false);
        };
        let climbs =
            written.strip_prefix(base)?.components().any(|part| part == Component::ParentDir);
        Ok(inside(base) && !climbs && mmt_corpus::expand(written)?.iter().all(|file| inside(file)))
    }
}

fn sources(task: &TaskKind) -> Vec<&Source> {
    match task {
        TaskKind::Fingerprint(task) => task.sources.iter().collect(),
        TaskKind::Vocabulary(task) => task.corpora.values().flatten().collect(),
        TaskKind::Corpus(task) => task.sources.iter().collect(),
        TaskKind::Train(_) | TaskKind::Evaluate(_) => Vec::new(),
    }
}
