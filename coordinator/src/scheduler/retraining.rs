//! Keeping an earlier job's vocabulary and first stages, when only its export has grown since.

use anyhow::Result;
use mmt_spec::{ApartFromExport, HashedFile, Parent, Role};
use serde::{Deserialize, Serialize};

use super::{Archive, Job, JobId, Key, Scheduler};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reusable {
    key: Key,
    /// What each of its fingerprints found in the export.
    export: Vec<Contents>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Contents {
    size_bytes: u64,
    hashes: String,
}

impl Contents {
    /// Gives nothing for a generated corpus, nor for a fingerprint that mmt 0.1 stored.
    fn of(files: &[HashedFile]) -> Option<Self> {
        (!files.is_empty()).then(|| Self {
            size_bytes: files.iter().map(|file| file.size_bytes).sum(),
            hashes: files.iter().map(|file| file.sha256.as_str()).collect(),
        })
    }
}

impl Job {
    /// Lets it keep what `earlier` has computed, wherever their data differs only by growth.
    pub fn build_on(&mut self, earlier: &Job) {
        for (node, state) in earlier.record.nodes.iter().enumerate() {
            let Some(key) = earlier.output(node).and(state.key()) else { continue };
            if let Some((identity, export)) = earlier.key_apart_from_export(node) {
                self.record.reusable.insert(identity, Reusable { key, export });
            }
        }
    }

    /// The node's parents must be done.
    fn key_apart_from_export(&self, node: usize) -> Option<(String, Vec<Contents>)> {
        let ApartFromExport { task, fingerprints } = self.plan.apart_from_export(node)?;
        let contents = |node: usize| Contents::of(&self.output(node)?.outcome.files);
        // A fingerprint's digest covers the files' paths, which differ from person to person.
        let digest = |parent: &Parent| match (&parent.role, contents(parent.task)) {
            (Role::Fingerprint(_), Some(contents)) => Some(contents.hashes),
            _ => Some(self.output(parent.task)?.digest.clone()),
        };
        let digests: Vec<_> = task.parents.iter().map(digest).collect::<Option<_>>()?;
        let export = fingerprints.into_iter().map(contents).collect::<Option<_>>()?;
        Some((task.key("", &digests, self.record.execution), export))
    }
}

impl Scheduler {
    /// The key of an earlier result that serves this node, or else `own`.
    pub(super) fn reusable_key(
        &mut self,
        id: JobId,
        node: usize,
        own: Key,
        archive: &impl Archive,
    ) -> Result<Key> {
        let job = &self.saved.jobs[&id];
        let find = || {
            let (identity, now) = job.key_apart_from_export(node)?;
            let Reusable { key, export: then } = job.record.reusable.get(&identity)?;
            let has_grown = then
                .iter()
                .zip(&now)
                .all(|(then, now)| then == now || then.size_bytes < now.size_bytes);
            (has_grown && *key != own).then(|| key.clone())
        };
        let Some(key) = (!job.record.reusable.is_empty()).then(find).flatten() else {
            return Ok(own);
        };
        // Nothing may ever be computed under that key from this job's inputs.
        if self.load_task(&key, archive)?.output.is_none() {
            return Ok(own);
        }
        let text =
            "kept, as only the last stage's data has grown; `submit --fresh` computes it anew";
        self.log(id, Some(node), text);
        Ok(key)
    }
}
