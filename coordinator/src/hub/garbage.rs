//! Which artifacts nothing needs.
//!
//! The files are listed first and judged afterwards. An attempt is recorded before it writes, so
//! the judgement knows of every attempt in the list.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Ledger;
use crate::scheduler::{Archive, JobId, TASKS_FOLDER};

/// The ended jobs that are to give up their files.
#[derive(Default)]
pub struct Discard {
    pub jobs: BTreeSet<JobId>,
    pub ended_before_unix_ms: u64,
}

pub struct Needs {
    cluster: String,
    folders: BTreeSet<String>,
    /// The jobs that have just given up their files.
    pub discarded: Vec<JobId>,
}

impl Ledger {
    /// Unless it is a dry run, this forgets every task that is not needed, so that no job comes to
    /// reuse what is about to be removed.
    pub fn find_needs(&mut self, discard: &Discard, dry_run: bool) -> Result<Needs> {
        let (mut keys, mut folders, mut discarded) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        self.store.visit_records(|id, mut record| {
            let is_chosen =
                |ended_ms| discard.jobs.contains(&id) || ended_ms < discard.ended_before_unix_ms;
            if record.discarded {
                return;
            }
            if record.ended_unix_ms().is_some_and(is_chosen) {
                record.discarded = true;
                discarded.push((id, record));
            } else {
                keys.extend(record.kept_tasks());
                folders.extend(record.kept_outputs().map(String::from));
            }
        })?;
        for key in &keys {
            let task = self.store.task(key)?.unwrap_or_default();
            folders.extend(task.folders().map(String::from));
        }
        if !dry_run {
            let mut forgotten = self.store.task_keys()?;
            forgotten.retain(|key| !keys.contains(key));
            self.store.prune(&discarded, &forgotten)?;
        }
        let cluster = self.scheduler().saved().cluster.clone();
        Ok(Needs { cluster, folders, discarded: discarded.into_iter().map(|(id, _)| id).collect() })
    }
}

impl Needs {
    /// The folders to remove, each with the bytes that `files` has in it.
    pub fn garbage(&self, files: &[(String, u64)]) -> BTreeMap<String, u64> {
        let mut garbage = BTreeMap::new();
        for (file, size_bytes) in files {
            if let Some(folder) = self.needless_folder(file) {
                *garbage.entry(folder.to_owned()).or_default() += size_bytes;
            }
        }
        garbage
    }

    /// The largest folder around `file` that holds nothing needed, within an attempt of this
    /// cluster's own.
    fn needless_folder<'f>(&self, file: &'f str) -> Option<&'f str> {
        let attempt = file.strip_prefix(TASKS_FOLDER)?.split('/').nth(2)?;
        attempt.split_once('-').filter(|&(cluster, _)| cluster == self.cluster)?;
        let around = file.match_indices('/').skip(2).map(|(end, _)| &file[..end]);
        around.take_while(|&folder| !self.folders.contains(folder)).find(|folder| {
            let inside = format!("{folder}/");
            self.folders
                .range(inside.clone()..)
                .next()
                .is_none_or(|next| !next.starts_with(&inside))
        })
    }
}
