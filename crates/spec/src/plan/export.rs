//! Which tasks a job need not repeat when its export grows.
//!
//! The export is the files that the last stage trains on, and the first does not. An earlier stage
//! may be validated on a slice of them, and the vocabulary may be made with them in view.

use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::Plan;
use crate::{Job, Parent, Role, Source, Stage, Task, TaskKind};

/// A task, as far as it is the same whatever the export holds and wherever the files lie.
pub struct ApartFromExport {
    pub task: Task,
    /// The fingerprints of the export that stand behind the parents which `task` leaves out.
    pub fingerprints: Vec<usize>,
}

impl Plan {
    pub fn has_export(&self) -> bool {
        (0..self.tasks().len()).any(|place| self.export_behind(place) == Some(place))
    }

    /// Gives nothing unless the task makes the vocabulary or is a stage, and uses the export without
    /// training on it.
    pub fn apart_from_export(&self, place: usize) -> Option<ApartFromExport> {
        let mut task = self.tasks()[place].clone();
        match &mut task.kind {
            TaskKind::Vocabulary(vocabulary) => forget_paths(&mut vocabulary.corpora),
            TaskKind::CopyModel(copy) => forget_paths(&mut copy.adapt.as_mut()?.corpora),
            TaskKind::Train(_) => {}
            _ => return None,
        }
        let mut fingerprints = Vec::new();
        for parent in std::mem::take(&mut task.parents) {
            match (self.export_behind(parent.task), &parent.role) {
                (Some(_), Role::Corpus(_)) => return None,
                (Some(fingerprint), _) => fingerprints.push(fingerprint),
                (None, _) => task.parents.push(parent),
            }
        }
        (!fingerprints.is_empty()).then_some(ApartFromExport { task, fingerprints })
    }

    /// The fingerprint from which a task's text comes, if all of that is in the export.
    fn export_behind(&self, place: usize) -> Option<usize> {
        let Task { kind, parents, .. } = &self.tasks()[place];
        let is_origin = |parent: &&Parent| match kind {
            TaskKind::Corpus(_) => matches!(parent.role, Role::Fingerprint(_)),
            TaskKind::Rewrite(_) => parent.role != Role::Vocabulary,
            _ => false,
        };
        match kind {
            TaskKind::Fingerprint(fingerprint) => fingerprint.sketch.as_ref().map(|_| place),
            _ => self.export_behind(parents.iter().find(is_origin)?.task),
        }
    }
}

impl Job {
    pub(super) fn are_in_export(&self, sources: &[Source]) -> bool {
        let files = |stage: Option<&Stage>| -> HashSet<_> {
            let names = stage.into_iter().flat_map(Stage::corpora).map(String::as_str);
            let corpora = self.with_origins(names).into_iter().flat_map(|name| &self.data[name]);
            corpora.flat_map(Source::paths).collect()
        };
        let export = &files(self.active_stages().last()) - &files(self.active_stages().next());
        sources.iter().all(|source| {
            source.paths().next().is_some() && source.paths().all(|path| export.contains(path))
        })
    }
}

fn forget_paths(corpora: &mut IndexMap<String, Vec<Source>>) {
    for source in corpora.values_mut().flatten() {
        source.path.iter_mut().chain(source.files.values_mut()).for_each(PathBuf::clear);
    }
}
