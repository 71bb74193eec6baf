//! The tasks that prepare data.
//!
//! Each finds its parents' folders in `inputs`, and fills the existing folder `output` with the
//! same bytes on every run.

mod corpus;
mod vocabulary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mmt_dialogue::{Error, Meter, Progress, Result};
use mmt_spec::{FingerprintTask, LeaksTask, Outcome, RetrieveTask, Role, Source, files};

pub use self::{corpus::corpus, vocabulary::vocabulary};
use crate::{Corpus, fingerprint::Fingerprint, leaks::overlap, retrieve};

type Inputs = BTreeMap<Role, PathBuf>;

/// What a task has to say when it ends.
#[derive(Debug)]
pub struct Done {
    /// Lines for the job's log.
    pub log: Vec<String>,
    pub outcome: Outcome,
}

impl Done {
    fn saying(line: String) -> Self {
        Self { log: vec![line], outcome: Outcome::default() }
    }
}

/// Hashes a corpus's files.
pub fn fingerprint(task: &FingerprintTask, output: &Path, progress: Progress) -> Result<Done> {
    let fingerprint = Fingerprint::of(&task.sources, progress)?;
    fingerprint.save(output)?;
    let (files, size_bytes) = (fingerprint.files.len(), fingerprint.size_bytes());
    Ok(Done::saying(format!("files hashed: {files} ({size_bytes} bytes)")))
}

/// Counts the turns of each held-out corpus that occur in a training corpus. It writes no file.
pub fn leaks(
    task: &LeaksTask,
    inputs: &Inputs,
    _output: &Path,
    progress: Progress,
) -> Result<Done> {
    let training = open(inputs, Role::Corpus(task.corpus.clone()))?;
    let held_out = open_held_out(inputs, &task.held_out)?;
    let meter = Meter::start((training.keys().len() * held_out.len()) as u64, progress);
    let overlap: Vec<_> = held_out.iter().map(|one| overlap(one, &training, &meter)).collect();
    let log = overlap.iter().map(ToString::to_string).collect();
    Ok(Done { log, outcome: Outcome { overlap, ..Outcome::default() } })
}

/// Writes the pairs of one corpus that are most like the turns of another, as `jsonl`.
pub fn retrieve(
    task: &RetrieveTask,
    inputs: &Inputs,
    output: &Path,
    progress: Progress,
) -> Result<Done> {
    let corpus = open(inputs, Role::Corpus(task.corpus.clone()))?;
    let like = open(inputs, Role::Corpus(task.like.clone()))?;
    // In the output's folder, since the index of a large corpus may not fit in `/tmp`.
    let scratch = tempfile::tempdir_in(output).map_err(Error::io(output))?;
    let found = retrieve::most_like(&corpus, &like, task, scratch.path(), progress)?;
    scratch.close().map_err(Error::io(output))?;
    retrieve::write(&corpus, &found, &output.join(files::DIALOGUES))?;
    let (pairs, corpus, like) = (found.len(), corpus.name(), like.name());
    Ok(Done::saying(format!("retrieved {pairs} pairs of {corpus} that are like {like}")))
}

fn input(inputs: &Inputs, role: Role) -> Result<&Path> {
    let folder = inputs.get(&role).map(PathBuf::as_path);
    folder.ok_or_else(|| Error::invalid(format_args!("the task was not given its input {role}")))
}

fn open(inputs: &Inputs, role: Role) -> Result<Corpus> {
    Corpus::open(input(inputs, role)?)
}

fn open_held_out(inputs: &Inputs, names: &[String]) -> Result<Vec<Corpus>> {
    names.iter().map(|name| open(inputs, Role::HeldOut(name.clone()))).collect()
}

/// What reading the sources adds to a meter: their files' bytes, and their synthetic dialogues.
fn reading_work(fingerprint: &Path, sources: &[Source]) -> Result<u64> {
    let generated: usize = sources.iter().filter_map(|source| source.dialogues).sum();
    Ok(Fingerprint::load(fingerprint)?.size_bytes() + generated as u64)
}
