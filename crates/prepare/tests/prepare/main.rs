//! Tests the tasks on files. All text here is synthetic, except in `public_data`.

mod cleaning;
mod crawled;
mod derived;
#[path = "../../../corpus/tests/corpus/helpers.rs"]
mod helpers;
mod leaks;
mod preparation;
mod public_data;
mod rewriting;

use std::path::Path;

use mmt_corpus::{Batch, Corpus, Sampler};
use mmt_dialogue::Dialogue;
use mmt_spec::{Objective, Source, Turns};
use mmt_tokenizer::Tokenizer;
use serde_json::Value;

use self::helpers::{assert_refused, dialogue, en_de, sampling, show};

/// A source as a job file gives it, with its paths starting at `folder`.
fn source(folder: &Path, written: Value) -> Source {
    let mut source: Source = serde_json::from_value(written).unwrap();
    for path in source.path.iter_mut().chain(source.files.values_mut()) {
        *path = folder.join(&*path);
    }
    source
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
