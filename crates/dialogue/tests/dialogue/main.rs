//! The crate through its public interface. All text here is synthetic.

mod files;
mod readers;
mod synthetic;

use std::fmt::Debug;
use std::path::Path;

use mmt_dialogue::{Dialogue, Result, Turn};
use mmt_spec::{Languages, Source};
use serde_json::Value;

fn en_de() -> Languages {
    Languages { source: "en".into(), target: "de".into() }
}

/// A source as a job file gives it, with its paths starting at `folder`.
fn source(folder: &Path, written: Value) -> Source {
    let mut source: Source = serde_json::from_value(written).unwrap();
    for path in source.path.iter_mut().chain(source.files.values_mut()) {
        *path = folder.join(&*path);
    }
    source
}

/// Each turn is `speaker:language:text:translation`, where the first and last may be empty.
fn dialogue(turns: &[impl AsRef<str>]) -> Dialogue {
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

#[track_caller]
fn assert_refused<T>(result: Result<T>, expected: impl AsRef<str> + Debug) {
    let Err(error) = result else { panic!("accepted, where {expected:?} was due") };
    assert!(error.to_string().contains(expected.as_ref()), "{error} lacks {expected:?}");
    assert!(error.is_permanent(), "{error}");
}
