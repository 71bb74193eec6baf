//! Which artifacts `gc` may remove: those that this state folder wrote, and that no job needs.
//!
//! The files are listed first and judged afterwards. An attempt is recorded before it writes, so
//! one in the list that the store does not know was launched under another copy of the store.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;
use mmt_artifacts::Manifest;

use super::ClusterState;
use crate::scheduler::{Archive, JobId, Key, attempt_name, output_folder};

/// The ended jobs that are to give up their files.
#[derive(Clone, Default)]
pub struct Discard {
    pub jobs: BTreeSet<JobId>,
    pub ended_before_unix_ms: u64,
}

pub struct Needs {
    cluster: String,
    own_attempts: HashSet<String>,
    /// Files of attempts that become this state folder's own.
    adopted: Vec<String>,
    tasks: BTreeSet<Key>,
    folders: BTreeSet<String>,
    /// The outputs of a needed task's attempts that were never seen to finish. If the store comes
    /// from a backup, one of them may have done so afterwards.
    possible_outputs: BTreeSet<String>,
    /// The jobs that give up their files now.
    pub discarded: Vec<JobId>,
}

/// The folders that no job needs, each with its size in bytes.
#[derive(Default)]
pub struct Unneeded {
    pub own: BTreeMap<String, u64>,
    /// Another copy of the state folder may need these.
    pub foreign: BTreeMap<String, u64>,
}

impl ClusterState {
    /// Changes nothing. It fails if the store is damaged, and so may have lost a job.
    pub fn find_needs(&self, discard: &Discard) -> Result<Needs> {
        self.store.verify()?;
        let (mut tasks, mut folders, mut discarded) =
            (BTreeSet::new(), BTreeSet::new(), Vec::new());
        self.store.visit_records(|id, record| {
            let is_chosen =
                |ended_ms| discard.jobs.contains(&id) || ended_ms < discard.ended_before_unix_ms;
            if record.discarded {
                return;
            }
            if record.ended_unix_ms().is_some_and(is_chosen) {
                discarded.push(id);
            } else {
                tasks.extend(record.kept_tasks());
                folders.extend(record.kept_outputs().map(String::from));
            }
        })?;
        folders.extend(self.scheduler().probe_folders());
        let mut possible_outputs = BTreeSet::new();
        for key in &tasks {
            let task = self.store.task(key)?.unwrap_or_default();
            folders.extend(task.folders().map(String::from));
            possible_outputs.extend(task.past_attempts().map(output_folder));
        }
        Ok(Needs {
            cluster: self.scheduler().saved().cluster.clone(),
            own_attempts: self.store.own_attempts()?,
            adopted: Vec::new(),
            tasks,
            folders,
            possible_outputs,
            discarded,
        })
    }

    /// The other jobs that need any task of these.
    pub fn sharing_jobs(&self, jobs: &BTreeSet<JobId>) -> Result<Vec<JobId>> {
        let (mut keys, mut others) = (BTreeSet::new(), Vec::new());
        for &id in jobs {
            keys.extend(self.store.record(id)?.kept_tasks());
        }
        self.store.visit_records(|id, record| {
            let shares = !record.discarded && record.kept_tasks().any(|key| keys.contains(&key));
            others.extend(Some(id).filter(|id| shares && !jobs.contains(id)));
        })?;
        Ok(others)
    }

    /// Forgets every task that is not needed, so that no job comes to reuse what is about to be
    /// removed. No event may come between [`ClusterState::find_needs`] and this.
    pub fn forget_unneeded(&mut self, needs: &Needs) -> Result<()> {
        needs.adopted.iter().try_for_each(|file| self.store.own(file))?;
        needs.discarded.iter().try_for_each(|&id| self.store.discard(id))?;
        let mut keys = self.store.task_keys()?;
        keys.retain(|key| !needs.tasks.contains(key));
        keys.iter().try_for_each(|key| self.store.forget_task(key))
    }
}

impl Needs {
    /// Takes over every attempt in `files` that some copy of this state folder launched.
    pub fn adopt(&mut self, files: &[(String, u64)]) {
        for (file, _) in files {
            if self.attempt(file).is_some_and(|name| self.own_attempts.insert(name.into())) {
                self.adopted.push(file.clone());
            }
        }
    }

    pub fn unneeded(&self, files: &[(String, u64)]) -> Unneeded {
        let manifest = format!("/{}", Manifest::FILE_NAME);
        let sealed = files.iter().filter_map(|(file, _)| file.strip_suffix(&manifest));
        let mut needed: BTreeSet<_> = self.folders.iter().map(String::as_str).collect();
        needed.extend(sealed.filter(|&folder| self.possible_outputs.contains(folder)));

        let mut unneeded = Unneeded::default();
        for (file, size_bytes) in files {
            let Some((name, folder)) = self.attempt(file).zip(unneeded_folder(file, &needed))
            else {
                continue;
            };
            let is_own = self.own_attempts.contains(name);
            let sizes = if is_own { &mut unneeded.own } else { &mut unneeded.foreign };
            *sizes.entry(folder.to_owned()).or_default() += size_bytes;
        }
        unneeded
    }

    /// The attempt that wrote `file`, unless an unrelated state folder launched it.
    fn attempt<'f>(&self, file: &'f str) -> Option<&'f str> {
        let is_related = |name: &&str| name.split('-').next() == Some(&self.cluster);
        attempt_name(file).filter(is_related)
    }
}

/// The largest folder around `file` that holds nothing needed, up to its attempt's.
fn unneeded_folder<'f>(file: &'f str, needed: &BTreeSet<&str>) -> Option<&'f str> {
    let around = file.match_indices('/').skip(2).map(|(end, _)| &file[..end]);
    around.take_while(|folder| !needed.contains(folder)).find(|folder| {
        let inside = format!("{folder}/");
        needed.range(inside.as_str()..).next().is_none_or(|next| !next.starts_with(&inside))
    })
}
