//! Helpers that the tests of `mmt-prepare` share.

use std::fmt::Debug;

use mmt_corpus::Sampling;
use mmt_dialogue::{Dialogue, Result, Turn};
use mmt_spec::{Languages, Objective, Row};
use mmt_tokenizer::Tokenizer;

pub fn en_de() -> Languages {
    Languages { source: "en".into(), target: "de".into() }
}

/// Each turn is `speaker:language:text:translation`, where the first and last may be empty.
pub fn dialogue(turns: &[impl AsRef<str>]) -> Dialogue {
    let turns = turns.iter().map(|turn| {
        let fields: Vec<_> = turn.as_ref().splitn(4, ':').map(String::from).collect();
        let given = |field: usize| Some(fields[field].clone()).filter(|text| !text.is_empty());
        Turn {
            speaker: given(0),
            language: fields[1].clone(),
            text: fields[2].clone(),
            translation: given(3),
        }
    });
    Dialogue::unmarked(String::new(), turns.collect())
}

pub fn sampling(objective: Objective, tokens: usize, shards: usize) -> Sampling<'static> {
    Sampling { seed: 1, stage: "tune", loss: "main", objective, tokens, shards, window: 3.into() }
}

/// The row's turns between bars, with a star before those of speaker id 1.
pub fn show(row: &Row, tokenizer: &Tokenizer) -> String {
    let context = row.context.iter().map(|turn| {
        format!("{}{}|", if turn.other_speaker { "*" } else { "" }, tokenizer.decode(turn.tokens))
    });
    context.chain([tokenizer.decode(row.utterance)]).collect()
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, expected: impl AsRef<str> + Debug) {
    let Err(error) = result else { panic!("accepted, where {expected:?} was due") };
    assert!(error.to_string().contains(expected.as_ref()), "{error} lacks {expected:?}");
    assert!(error.is_permanent(), "{error}");
}
