//! UMD's Chat-Similar News: the pairs of a large corpus that are most like the turns of a small one.

mod index;
mod terms;

use std::{fs, path::Path};

use indexmap::IndexSet;
use mmt_dialogue::{Dialogue, Error, Meter, Progress, Result, Side, Turn};
use mmt_spec::RetrieveTask;
use rayon::prelude::*;

use self::index::Index;
use crate::corpus::StoredTurn;
use crate::{Corpus, shards::Flag};

/// Queries that run before the next look at the limit.
const BATCH_QUERIES: usize = 256;

/// The indexes of the turns of `corpus` that match those of `like` best, in the order of `like`
/// and without repeats. The index is built in `scratch`.
pub(crate) fn most_like(
    corpus: &Corpus,
    like: &Corpus,
    task: &RetrieveTask,
    scratch: &Path,
    progress: Progress,
) -> Result<Vec<usize>> {
    let failed = |cause| Error::io(scratch)(std::io::Error::other(cause));
    let index = Index::build(corpus, scratch, progress).map_err(failed)?;
    let queries: Vec<_> = like.turns().filter(|turn| !turn.is(Flag::Dropped)).collect();
    let limit = task.limit.unwrap_or(usize::MAX);
    let meter = Meter::start(queries.len() as u64, progress);
    let mut found = IndexSet::new();
    for batch in queries.chunks(BATCH_QUERIES) {
        let search = |&query| index.best(query, task.top).inspect(|_| meter.advance(1));
        let matches: Result<Vec<_>, _> = batch.par_iter().map(search).collect();
        found.extend(matches.map_err(failed)?.into_iter().flatten());
        if found.len() >= limit {
            break;
        }
    }
    if found.is_empty() {
        return Err(Error::invalid(format_args!(
            "nothing to retrieve: no turn of {} has both languages and a word in common with {}",
            corpus.name(),
            like.name()
        )));
    }
    Ok(found.into_iter().take(limit).collect())
}

/// Each pair becomes a dialogue, after the line before it. That line has no translation, so it
/// is context and no sample.
pub(crate) fn write(corpus: &Corpus, found: &[usize], path: &Path) -> Result<()> {
    let turn = |stored: StoredTurn, translation: Option<&str>| Turn {
        speaker: None,
        language: corpus.language(Side::Source).into(),
        text: stored.text(Side::Source).into(),
        translation: translation.map(String::from),
    };
    let line = |&index: &usize| {
        let pair = corpus.turn(index);
        let mut turns = Vec::from_iter(line_before(corpus, pair).map(|line| turn(line, None)));
        turns.push(turn(pair, Some(pair.text(Side::Target))));
        let dialogue = Dialogue::chat((index + 1).to_string(), turns);
        serde_json::to_string(&dialogue).expect("a dialogue is plain data") + "\n"
    };
    fs::write(path, found.iter().map(line).collect::<String>()).map_err(Error::io(path))
}

/// Sentence pairs follow each other as the lines of a text, but a chat's first turn follows nothing.
fn line_before<'a>(corpus: &'a Corpus, turn: StoredTurn) -> Option<StoredTurn<'a>> {
    let before = corpus.turn(turn.index.checked_sub(1)?);
    let follows = !turn.is_first() || (turn.is(Flag::Pair) && before.is(Flag::Pair));
    (follows && before.has(Side::Source)).then_some(before)
}
