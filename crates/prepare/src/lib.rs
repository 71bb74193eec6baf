//! The tasks that turn a job's files into a vocabulary and clean, tokenised corpora, and that
//! reverse and augment those.
//!
//! Each task finds its parents' folders in `inputs`, and fills the existing folder `output` with
//! the same bytes on every run.
//!
//! ```
//! use mmt_spec::{CorpusTask, FingerprintTask, Format, Languages, Role, Source, VocabularyTask};
//!
//! let temporary = tempfile::tempdir()?;
//! let (folder, progress) = (temporary.path(), &|_, _| {});
//! let sources = vec![Source { dialogues: Some(5), ..Source::new(Format::Synthetic) }];
//! let languages = Languages { source: "en".into(), target: "de".into() };
//! let roles = [Role::Fingerprint("chat".into()), Role::Vocabulary];
//! let inputs = roles.map(|role| (role, folder.to_owned())).into();
//!
//! mmt_prepare::fingerprint(&FingerprintTask::new(sources.clone()), folder, progress)?;
//! let corpora = [("chat".to_owned(), sources.clone())].into();
//! let task = VocabularyTask { languages: languages.clone(), size: 300, corpora };
//! mmt_prepare::vocabulary(&task, &inputs, folder, progress)?;
//! let task = CorpusTask::new("chat", languages, sources);
//! mmt_prepare::corpus(&task, &inputs, folder, progress)?;
//! assert_eq!(mmt_corpus::Corpus::open(folder)?.dialogues().count(), 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod augment;
mod clean;
mod corpus;
mod fingerprint;
mod flaws;
mod ids;
mod leaks;
mod rewrite;
mod sketch;
mod task;
mod text_sample;
mod training_texts;
mod vocabulary;

use std::{fs, path::Path};

use mmt_corpus::Seen;
use mmt_dialogue::{Error, Meter, Progress, Result};
use mmt_spec::{FingerprintTask, LeaksTask, Outcome, RetrieveTask, Role, files};

use self::fingerprint::Fingerprint;
use self::task::{Inputs, open, open_held_out};
pub use self::training_texts::training_texts;
pub use self::{corpus::corpus, rewrite::rewrite, task::Done, vocabulary::vocabulary};

/// Hashes a corpus's files.
pub fn fingerprint(task: &FingerprintTask, output: &Path, progress: Progress) -> Result<Done> {
    let fingerprint = Fingerprint::of(&task.sources, progress)?;
    fingerprint.save(output)?;
    let (files, size_bytes) = (fingerprint.files.len(), fingerprint.size_bytes());
    let log = vec![format!("files hashed: {files} ({size_bytes} bytes)")];
    let sketch = (task.sketch.as_ref())
        .map(|languages| sketch::sketch(&task.sources, languages, size_bytes, progress));
    let sketch = sketch.transpose()?.unwrap_or_default();
    Ok(Done { log, outcome: Outcome { files: fingerprint.files, sketch, ..Outcome::default() } })
}

/// Counts the turns of each held-out corpus that occur in a training corpus, and saves which they
/// are, as [`Seen`].
pub fn leaks(task: &LeaksTask, inputs: &Inputs, output: &Path, progress: Progress) -> Result<Done> {
    let training = open(inputs, Role::Corpus(task.corpus.clone()))?;
    let held_out = open_held_out(inputs, &task.held_out)?;
    let meter = Meter::start((training.keys().len() * held_out.len()) as u64, progress);
    let (mut overlap, mut seen) = (Vec::new(), Seen::default());
    for corpus in &held_out {
        let (counts, turns) = leaks::overlap(corpus, &training, &meter);
        overlap.push(counts);
        seen.turns.insert(corpus.name().into(), turns);
    }
    seen.save(output)?;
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
    // The index goes in the output's folder, since that of a large corpus may not fit in `/tmp`.
    let found = mmt_retrieval::most_like(&corpus, &like, task, output, progress)?;
    let line = |dialogue| serde_json::to_string(dialogue).expect("a dialogue is plain data") + "\n";
    let path = output.join(files::DIALOGUES);
    fs::write(&path, found.iter().map(line).collect::<String>()).map_err(Error::io(&path))?;
    let (pairs, corpus, like) = (found.len(), corpus.name(), like.name());
    Ok(Done::logging(format!("retrieved {pairs} pairs of {corpus} that are like {like}")))
}
