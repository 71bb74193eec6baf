//! Finds the sentence pairs of a large corpus that are most like the turns of a small one, by BM25.
//!
//! This is the Chat-Similar News of Bao et al. It is the only crate that links a search engine.
//!
//! ```
//! use mmt_corpus::Corpus;
//! use mmt_dialogue::Dialogue;
//! use mmt_spec::{Languages, RetrieveTask};
//!
//! let tokenizer = mmt_tokenizer::Tokenizer::learn(&["a"], 300)?;
//! let languages = Languages { source: "en".into(), target: "de".into() };
//! let corpus = |pairs: &[_]| Corpus::from_dialogues("any", pairs, &tokenizer, &languages);
//! let news = corpus(&[Dialogue::pair("en", "rain", "Regen"), Dialogue::pair("en", "cab", "Taxi")])?;
//! let chat = corpus(&[Dialogue::pair("en", "A cab, please.", "Ein Taxi, bitte.")])?;
//!
//! let task = RetrieveTask { corpus: "news".into(), like: "chat".into(), top: 1, limit: None };
//! let found = mmt_retrieval::most_like(&news, &chat, &task, &std::env::temp_dir(), &|_, _| {})?;
//! assert_eq!(found[0].turns[1].text, "cab");
//! # Ok::<(), mmt_dialogue::Error>(())
//! ```

mod directory;
mod index;
mod terms;

use std::path::Path;

use indexmap::IndexSet;
use mmt_corpus::{Corpus, Flag, StoredTurn};
use mmt_dialogue::{Dialogue, Error, Meter, Progress, Result, Side, Turn};
use mmt_spec::RetrieveTask;
use rayon::prelude::*;

use self::index::Index;

/// How many queries run between two looks at the limit.
const BATCH_QUERIES: usize = 256;

/// Gives the pairs of `corpus` that match the turns of `like` best, in the order of `like` and
/// without repeats. The index is built in a temporary folder under `scratch`.
pub fn most_like(
    corpus: &Corpus,
    like: &Corpus,
    task: &RetrieveTask,
    scratch: &Path,
    progress: Progress,
) -> Result<Vec<Dialogue>> {
    let failed = |cause| Error::io(scratch)(std::io::Error::other(cause));
    let folder = tempfile::tempdir_in(scratch).map_err(Error::io(scratch))?;
    let index = Index::build(corpus, folder.path(), progress).map_err(failed)?;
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
    drop(index);
    folder.close().map_err(Error::io(scratch))?;
    if found.is_empty() {
        return Err(Error::invalid(format_args!(
            "nothing to retrieve: no turn of {} has both languages and a word in common with {}",
            corpus.name(),
            like.name()
        )));
    }
    Ok(found.into_iter().take(limit).map(|index| in_context(corpus, index)).collect())
}

/// Makes a dialogue of a pair and the line before it. That line has no translation, so training
/// uses it only as context. The dialogue has no id, so a `slice` goes by its text.
fn in_context(corpus: &Corpus, index: usize) -> Dialogue {
    let turn = |stored: StoredTurn, translation: Option<&str>| Turn {
        speaker: None,
        language: corpus.language(Side::Source).into(),
        text: stored.text(Side::Source).into(),
        translation: translation.map(String::from),
    };
    let pair = corpus.turn(index);
    let mut turns = Vec::from_iter(line_before(corpus, pair).map(|line| turn(line, None)));
    turns.push(turn(pair, Some(pair.text(Side::Target))));
    Dialogue::chat(String::new(), turns)
}

/// Sentence pairs follow each other as the lines of a text, but a chat's first turn follows nothing.
fn line_before<'a>(corpus: &'a Corpus, turn: StoredTurn) -> Option<StoredTurn<'a>> {
    let before = corpus.turn(turn.index.checked_sub(1)?);
    let follows = !turn.is_first() || (turn.is(Flag::Pair) && before.is(Flag::Pair));
    (follows && before.has(Side::Source)).then_some(before)
}
