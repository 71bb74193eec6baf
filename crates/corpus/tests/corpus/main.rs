//! The crate through its public interface. All text here is synthetic, except in `public_data`.

mod batches;
mod cleaning;
mod derived;
mod discrimination;
mod leaks;
mod preparation;
mod public_data;

use std::fmt::Debug;
use std::path::Path;

use mmt_corpus::{Batch, Corpus, Sampler, Sampling};
use mmt_dialogue::{Dialogue, Result, Turn};
use mmt_spec::{Languages, Objective, Row, Source, Turns};
use mmt_tokenizer::Tokenizer;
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

/// A `jsonl` source of the dialogues with further `options`, in a new file of `folder`.
fn written(folder: &Path, dialogues: &[Dialogue], mut options: Value) -> Source {
    let name = format!("{}.jsonl", std::fs::read_dir(folder).unwrap().count());
    let line = |dialogue| serde_json::to_string(dialogue).unwrap() + "\n";
    std::fs::write(folder.join(&name), dialogues.iter().map(line).collect::<String>()).unwrap();
    (options["format"], options["path"]) = ("jsonl".into(), name.into());
    source(folder, options)
}

/// A sentence pair for each `English:other`.
fn pairs(texts: &[impl AsRef<str>]) -> Vec<Dialogue> {
    texts.iter().map(|text| dialogue(&[format!(":en:{}", text.as_ref())])).collect()
}

/// All that one epoch translates, as `row>target`, sorted.
fn trained(corpus: &Corpus, turns: Turns, tokenizer: &Tokenizer) -> Vec<String> {
    let sampling = sampling(Objective::Translate { turns }, 99_999, 1);
    let sampler = Sampler::new(&sampling, std::slice::from_ref(corpus)).unwrap();
    let Batch::Translation(batch) = sampler.batch(1, 0) else { panic!("not translations") };
    let mut rows: Vec<_> = (batch.iter())
        .map(|sample| {
            format!("{}>{}", show(&sample.row, tokenizer), tokenizer.decode(sample.target))
        })
        .collect();
    rows.sort();
    rows
}

/// Has no merges, so a text has a token for each byte, and one for the space before it.
fn byte_tokenizer() -> Tokenizer {
    Tokenizer::learn(&["a"], 261).unwrap()
}

fn corpus(dialogues: &[Dialogue]) -> Corpus {
    Corpus::from_dialogues("chat", dialogues, &byte_tokenizer(), &en_de()).unwrap()
}

fn sampling(objective: Objective, tokens: usize, shards: usize) -> Sampling<'static> {
    Sampling { seed: 1, stage: "tune", loss: "main", objective, tokens, shards, window: 3.into() }
}

/// The row's turns between bars, with a star before those of speaker id 1.
fn show(row: &Row, tokenizer: &Tokenizer) -> String {
    let context = row.context.iter().map(|turn| {
        format!("{}{}|", if turn.other_speaker { "*" } else { "" }, tokenizer.decode(turn.tokens))
    });
    context.chain([tokenizer.decode(row.utterance)]).collect()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, expected: impl AsRef<str> + Debug) {
    let Err(error) = result else { panic!("accepted, where {expected:?} was due") };
    assert!(error.to_string().contains(expected.as_ref()), "{error} lacks {expected:?}");
    assert!(error.is_permanent(), "{error}");
}
