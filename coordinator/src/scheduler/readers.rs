//! Follows a dialogue through a job's tasks, from the artifacts that are known to hold it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use mmt_artifacts::TASKS_FOLDER;
use mmt_spec::{Role, TaskKind};

use super::{Job, Key};

/// What a task has had to do with the dialogue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Holds,
    /// It holds a part of something that has the dialogue.
    MayHold,
    LearntVocabulary,
    Trained,
    Validated,
    /// It started from a model that was trained on the dialogue.
    Inherited,
}

impl fmt::Display for Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Holds => "has its text",
            Self::MayHold => "may have its text",
            Self::LearntVocabulary => "learnt from it",
            Self::Trained => "trained on it",
            Self::Validated => "validated on it",
            Self::Inherited => "built on a model that trained on it",
        })
    }
}

/// What is known of one dialogue. It grows as jobs are traced, from the oldest on.
#[derive(Default)]
pub struct Trail {
    /// The tasks in whose artifacts it was found.
    pub holders: BTreeSet<Key>,
    /// The folders of the uploads from which a corpus with the dialogue was read.
    pub uploads: BTreeSet<String>,
    /// A later job may keep one of these, although its own files no longer have the dialogue.
    vocabularies: BTreeSet<Key>,
    /// The hashes of the weights that have learnt from it.
    weights: BTreeSet<String>,
}

pub struct Reader {
    pub task: String,
    pub folder: String,
    pub how: Use,
}

impl Trail {
    /// Lists the job's tasks that have begun, and have read the dialogue.
    pub fn follow(&mut self, job: &Job) -> Vec<Reader> {
        let (tasks, mut uses) = (job.plan.tasks(), Vec::new());
        for node in 0..tasks.len() {
            uses.push(self.use_of(job, node, &uses));
        }
        for node in 0..tasks.len() {
            match (&tasks[node].kind, uses[node]) {
                (TaskKind::Corpus(_), Some(Use::Holds)) => self.follow_back(job, node, &mut uses),
                (_, Some(Use::Trained | Use::Inherited)) => {
                    self.weights
                        .extend(job.output(node).and_then(|it| it.outcome.weights_sha256.clone()));
                }
                _ => {}
            }
        }
        let reader = |(node, how): (usize, Option<Use>)| {
            let how = how.filter(|_| !tasks[node].kind.is_fingerprint())?;
            let folder = match job.output(node) {
                Some(output) => output.folder.clone(),
                None => format!("{TASKS_FOLDER}/{}", job.record.nodes[node].key()?.0),
            };
            Some(Reader { task: tasks[node].name.clone(), folder, how })
        };
        uses.into_iter().enumerate().filter_map(reader).collect()
    }

    /// `uses` covers the tasks before `node`.
    fn use_of(&self, job: &Job, node: usize, uses: &[Option<Use>]) -> Option<Use> {
        let task = &job.plan.tasks()[node];
        let has_parent = |is_meant: fn(&Role) -> bool, among: [Use; 2]| {
            let mut parents = task.parents.iter().filter(|parent| is_meant(&parent.role));
            parents.any(|parent| uses[parent.task].is_some_and(|how| among.contains(&how)))
        };
        let text = [Use::Holds, Use::MayHold];
        let reads = has_parent(
            |role| matches!(role, Role::Corpus(_) | Role::Chunks | Role::Derived { .. }),
            text,
        );
        let scores = has_parent(|role| matches!(role, Role::HeldOut(_)), text);
        let is_model = |role: &Role| matches!(role, Role::Model | Role::ModelFingerprint);
        let inherits = has_parent(is_model, [Use::Trained, Use::Inherited]);
        let mut hashed = job.output(node).into_iter().flat_map(|output| &output.outcome.files);
        let is_among =
            |keys: &BTreeSet<_>| job.record.nodes[node].key().is_some_and(|it| keys.contains(&it));
        match &task.kind {
            _ if is_among(&self.holders) => Some(Use::Holds),
            _ if is_among(&self.vocabularies) => Some(Use::LearntVocabulary),
            TaskKind::HashModel(_) if hashed.any(|file| self.weights.contains(&file.sha256)) => {
                Some(Use::Inherited)
            }
            TaskKind::Train(_) if reads => Some(Use::Trained),
            TaskKind::Train(_) | TaskKind::CopyModel(_) if inherits => Some(Use::Inherited),
            TaskKind::Train(_) | TaskKind::Validate(_) if scores => Some(Use::Validated),
            TaskKind::Rewrite(_) | TaskKind::Reverse(_) | TaskKind::Evaluate(_) => {
                (reads || scores).then_some(Use::Holds)
            }
            TaskKind::Corpus(_)
            | TaskKind::Retrieve(_)
            | TaskKind::Split(_)
            | TaskKind::Translate(_) => reads.then_some(Use::MayHold),
            _ => None,
        }
    }

    /// Notes the files of a corpus that has the dialogue, and the vocabulary that read them too.
    fn follow_back(&mut self, job: &Job, corpus: usize, uses: &mut [Option<Use>]) {
        let tasks = job.plan.tasks();
        let paths = tasks[corpus].kind.paths();
        let stand_ins = job.record.stand_ins.iter();
        let read = stand_ins.filter(|it| paths.iter().any(|path| path == Path::new(&it.written)));
        self.uploads.extend(read.map(|it| it.folder.clone()));
        for ((task, node), how) in tasks.iter().zip(&job.record.nodes).zip(uses) {
            let shares_files = task.parents.iter().any(|it| tasks[corpus].parents.contains(it));
            if matches!(task.kind, TaskKind::Vocabulary(_)) && shares_files {
                how.get_or_insert(Use::LearntVocabulary);
                self.vocabularies.extend(node.key());
            }
        }
    }
}
