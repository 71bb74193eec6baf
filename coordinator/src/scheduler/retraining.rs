//! Keeping an earlier job's vocabulary and first stages, when only its export has grown since.

use std::collections::BTreeSet;

use anyhow::Result;
use mmt_spec::{ApartFromExport, Outcome, Parent, Role, SKETCH_HASHES};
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
    sketch: BTreeSet<u64>,
}

impl Contents {
    /// Gives nothing for a generated corpus, nor for a fingerprint that mmt 0.1 stored.
    fn of(Outcome { files, sketch, .. }: &Outcome) -> Option<Self> {
        (!files.is_empty()).then(|| Self {
            size_bytes: files.iter().map(|file| file.size_bytes).sum(),
            hashes: files.iter().map(|file| file.sha256.as_str()).collect(),
            sketch: sketch.clone(),
        })
    }

    /// Whether it is larger, and still has three quarters of the earlier dialogues. Some of them
    /// may have gone on, or been corrected.
    fn has_grown_from(&self, earlier: &Self) -> bool {
        // A full sketch says nothing about higher hashes than its last.
        let last = self.sketch.last().filter(|_| self.sketch.len() == SKETCH_HASHES);
        let known = earlier.sketch.range(..=last.copied().unwrap_or(u64::MAX)).count();
        let kept = earlier.sketch.intersection(&self.sketch).count();
        earlier.size_bytes < self.size_bytes && kept > 0 && 4 * kept >= 3 * known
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
        let contents = |node: usize| Contents::of(&self.output(node)?.outcome);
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
            let has_grown =
                then.iter().zip(&now).all(|(then, now)| then == now || now.has_grown_from(then));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn export(dialogues: std::ops::Range<u64>) -> Contents {
        let all: BTreeSet<_> =
            dialogues.map(|number| mmt_dialogue::random::mix(number, 1)).collect();
        let size_bytes = all.len() as u64;
        Contents {
            size_bytes,
            hashes: String::new(),
            sketch: all.into_iter().take(SKETCH_HASHES).collect(),
        }
    }

    #[test]
    fn only_a_larger_export_with_most_of_the_earlier_dialogues_has_grown() {
        for size in [20, 5_000] {
            let has_grown = |start, end| export(start..end).has_grown_from(&export(0..size));
            assert!(
                has_grown(0, size + 1) && has_grown(0, 10 * size) && has_grown(size / 10, 2 * size)
            );
            assert!(
                !has_grown(0, size - 1)
                    && !has_grown(size / 2, 2 * size)
                    && !has_grown(size, 3 * size)
            );
        }
    }
}
