//! The three tasks that prepare data.
//!
//! Each finds its parents' folders in `inputs`, fills the existing folder `output` with the same
//! bytes on every run, and returns a line for the job's log.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mmt_spec::{CorpusTask, FingerprintTask, Role, VocabularyTask, files::TOKENIZER};

use crate::{
    Error, Result, Tokenizer, fingerprint::Fingerprint, read::scan, shards::ShardWriter,
    tokenizer::TextSample,
};

type Inputs = BTreeMap<Role, PathBuf>;

/// Hashes a corpus's files.
pub fn fingerprint(task: &FingerprintTask, output: &Path) -> Result<String> {
    let fingerprint = Fingerprint::of(&task.sources)?;
    fingerprint.save(output)?;
    let size_bytes: u64 = fingerprint.files.iter().map(|file| file.size_bytes).sum();
    Ok(format!("files hashed: {} ({size_bytes} bytes)", fingerprint.files.len()))
}

/// Learns the tokenizer from the text of both languages.
pub fn vocabulary(task: &VocabularyTask, inputs: &Inputs, output: &Path) -> Result<String> {
    let mut sample: TextSample = TextSample::default();
    for (name, sources) in &task.corpora {
        for source in sources {
            scan(source, Some(&task.languages), &mut |dialogue| {
                for turn in dialogue.turns {
                    sample.offer(turn.text);
                    turn.translation.into_iter().for_each(|text| sample.offer(text));
                }
                Ok(())
            })?;
        }
        // After reading, so that a change during it is caught too.
        Fingerprint::verify(input(inputs, Role::Fingerprint(name.clone()))?, sources)?;
    }
    let tokenizer = Tokenizer::learn(&sample.texts, task.size)?;
    tokenizer.save(&output.join(TOKENIZER))?;
    let (size, used, offered) = (tokenizer.size(), sample.texts.len(), sample.offered);
    Ok(format!("learnt {size} tokens from {used} of {offered} texts"))
}

/// Encodes a corpus into the shards that [`crate::Corpus::open`] maps.
pub fn corpus(task: &CorpusTask, inputs: &Inputs, output: &Path) -> Result<String> {
    let tokenizer = Tokenizer::load(&input(inputs, Role::Vocabulary)?.join(TOKENIZER))?;
    let mut writer = ShardWriter::create(output, &task.name, &tokenizer, &task.languages)?;
    let mut incomplete = 0;
    for source in &task.sources {
        incomplete += scan(source, Some(&task.languages), &mut |dialogue| writer.push(dialogue))?;
    }
    Fingerprint::verify(input(inputs, Role::Fingerprint(task.name.clone()))?, &task.sources)?;
    let header = writer.finish()?;
    if header.turns == 0 {
        return Err(Error::invalid(format_args!(
            "corpus {} has no text: its files are empty, or its `slice` leaves nothing",
            task.name
        )));
    }
    let mut line = format!(
        "corpus {}: dialogues: {}; turns: {}; tokens: {}",
        task.name, header.dialogues, header.turns, header.tokens
    );
    if incomplete > 0 {
        line += &format!("; pairs dropped for an empty side: {incomplete}");
    }
    Ok(line)
}

fn input(inputs: &Inputs, role: Role) -> Result<&Path> {
    let folder = inputs.get(&role).map(PathBuf::as_path);
    folder.ok_or_else(|| Error::invalid(format_args!("the task was not given its input {role}")))
}
