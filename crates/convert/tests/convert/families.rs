//! Each family against `transformers`, on the models that `tests/oracles/families.py` builds.

use std::path::Path;

use mmt_convert::{Imported, NamedLanguages};
use mmt_dialogue::Side;
use mmt_model::{Model, Search, Translation, peer};
use mmt_ops::{Engine, Kernels, Meter, Tape, Term};
use mmt_spec::Row;
use serde::Deserialize;

use crate::{engine, read_json};

pub const NAMES: [&str; 9] =
    ["t5", "flan-t5", "mt5", "m2m-100", "nllb", "mbart", "marian", "separate", "t5-small"];
/// The most tokens that an oracle generates.
pub const LIMIT: usize = 30;

#[derive(Deserialize)]
pub struct Pair {
    pub source: String,
    target: String,
    logits: Vec<f32>,
    greedy: Vec<u32>,
}

pub fn read(folder: &Path) -> Imported {
    let languages = NamedLanguages { source: Some("en".into()), target: Some("de".into()) };
    mmt_convert::read(folder, languages).unwrap()
}

pub fn greedy(model: &Model, engine: &mut dyn Engine, sources: &[Vec<u32>]) -> Vec<Vec<u32>> {
    let rows: Vec<_> = sources.iter().map(|it| Row::new(Vec::new(), it)).collect();
    let search = Search { beam: 1, length_penalty: 0.0 };
    let found = model.translate_within(engine, &rows, search, |_| LIMIT).unwrap();
    found.into_iter().map(|hypothesis| hypothesis.tokens).collect()
}

/// The largest difference, as a share of the largest value that was expected.
fn error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let differences = found.iter().zip(expected).map(|(found, expected)| (found - expected).abs());
    let largest = expected.iter().map(|value| value.abs()).max_by(f32::total_cmp);
    differences.max_by(f32::total_cmp).unwrap() / largest.unwrap()
}

pub fn check(folder: &Path) {
    let Imported { model, weights, tokenizer } = read(folder);
    let pairs: Vec<Pair> = read_json(&folder.join("expected.json"));
    let encode = |text: &str, side| tokenizer.encode(text, side).unwrap();
    let sources: Vec<_> = pairs.iter().map(|pair| encode(&pair.source, Side::Source)).collect();
    let targets: Vec<_> = pairs.iter().map(|pair| encode(&pair.target, Side::Target)).collect();
    let samples: Vec<_> = (sources.iter().zip(&targets))
        .map(|(utterance, target)| Translation { row: Row::new(vec![], utterance), target })
        .collect();
    let engine = &mut *engine(&model, &weights, Kernels::Fused);

    let outputs = model.config().output_size();
    for (pair, sample) in pairs.iter().zip(&samples) {
        let logits = peer::logits(&model, engine, sample.clone()).unwrap();
        let sampled = logits.chunks(outputs).flat_map(|row| row.iter().step_by(1 + outputs / 1000));
        let error = error(&sampled.copied().collect::<Vec<_>>(), &pair.logits);
        assert!(error < 1e-4, "{folder:?}: the logits of {:?} are off by {error}", pair.source);
    }

    let expected: Vec<_> = pairs.iter().map(|pair| pair.greedy.clone()).collect();
    assert!(expected.iter().any(|tokens| *tokens != expected[0]), "{folder:?} ignores its source");
    assert_eq!(greedy(&model, engine, &sources), expected, "{folder:?}");

    let (mut tape, sum) =
        (Tape::without_dropout(), Term { share: 1.0, weight: 1.0, meter: Meter(0) });
    model.translation_loss(&mut tape, &samples, 0.0, sum);
    let found = engine.gradient(&[tape]).unwrap().0;
    let expected = read(&folder.join("gradients")).weights;
    for (name, mut param) in model.layout().params() {
        if name == "embedding.words.weight" {
            // An import fills the rows of `<sep>` and `[cls]` itself.
            param = param.select_rows(0..param.rows - 2);
        }
        let error = error(&found[param.range()], &expected[param.range()]);
        assert!(error < 1e-3, "{folder:?}: the gradient of {name} is off by {error}");
    }
}
