//! The folders and S3 prefixes from which jobs may read.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mmt_artifacts::s3;
use mmt_spec::TaskKind;

/// With no root, a job may read whatever the worker can.
pub struct Roots(Vec<PathBuf>);

impl Roots {
    pub fn new(roots: &[PathBuf]) -> Result<Self> {
        let resolve = |root: &PathBuf| {
            if s3::is_url(root) {
                ensure!(root.components().count() > 1, "--data-root s3:// needs a bucket");
                return Ok(root.clone());
            }
            root.canonicalize().with_context(|| format!("--data-root {}", root.display()))
        };
        roots.iter().map(resolve).collect::<Result<_>>().map(Self)
    }

    /// Refuses a task that names a file outside the roots, be it through `..`, a link or a pattern.
    pub fn check(&self, task: &TaskKind) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        for written in task.paths() {
            let roots = || self.0.iter().map(|root| root.display().to_string()).collect::<Vec<_>>();
            ensure!(
                self.confines(&written)?,
                "{} leads outside the worker's --data-root ({}); move the data there, or add a root",
                written.display(),
                roots().join(", ")
            );
        }
        Ok(())
    }

    fn confines(&self, written: &Path) -> Result<bool> {
        let under_a_root = |path: &Path| self.0.iter().any(|root| path.starts_with(root));
        let climbs = |path: &Path| path.components().any(|part| part == Component::ParentDir);
        if s3::is_url(written) {
            // S3 has no links, and a pattern matches only under its literal start.
            return Ok(under_a_root(written) && !climbs(written));
        }
        let inside = |path: &Path| path.canonicalize().is_ok_and(|real| under_a_root(&real));
        // The pattern is judged before its matches, or the answer would tell what exists outside.
        let Some(base) = written.ancestors().find(|ancestor| ancestor.exists()) else {
            return Ok(false);
        };
        Ok(inside(base)
            && !climbs(written.strip_prefix(base)?)
            && mmt_dialogue::expand(written)?.iter().all(|file| inside(file)))
    }
}
