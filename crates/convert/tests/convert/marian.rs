//! Marian's text and formats of weights, on the models that `tests/oracles/marian.py` builds.

use std::fs;
use std::path::Path;

use mmt_convert::{Imported, NamedLanguages, import};
use mmt_dialogue::Side;
use mmt_model::{Model, Search, Translation, peer};
use mmt_ops::Kernels;
use mmt_spec::{Row, files};
use mmt_tokenizer::Tokenizer;
use serde::Deserialize;

use crate::{engine, read_json};

pub const VARIANTS: [&str; 4] = ["safetensors", "legacy-pytorch", "pytorch", "half"];

/// What `transformers` gave.
#[derive(Deserialize)]
struct Expected {
    /// A text, and its ids with `</s>` as a source and as a target.
    ids: Vec<(String, Vec<u32>, Vec<u32>)>,
    pairs: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    source: String,
    target: String,
    logits: Vec<Vec<f32>>,
    log_probability: f32,
    greedy_ids: Vec<u32>,
    greedy: String,
}

pub fn check(folder: &Path) {
    let output = folder.join("imported");
    import(folder, &output, NamedLanguages::default()).unwrap();
    let (model, weights) = Model::load(&output).unwrap();
    let tokenizer = Tokenizer::load(&output.join(files::TOKENIZER)).unwrap();
    assert_eq!(model.config().vocabulary_sha256, tokenizer.digest());
    let expected: Expected = read_json(&folder.join("expected.json"));

    let encode = |text: &str, side| tokenizer.encode(text, side).unwrap();
    let eos = model.config().special_tokens.eos;
    for (text, as_source, as_target) in &expected.ids {
        for (side, ids) in [(Side::Source, as_source), (Side::Target, as_target)] {
            assert_eq!(&[encode(text, side), vec![eos]].concat(), ids, "{text:?} as a {side}");
        }
    }
    // Other programs read the same file.
    let library = tokenizers::Tokenizer::from_file(output.join(files::TOKENIZER)).unwrap();
    for text in ["it don’t", ">>deu<< the bag", "hey,  the café"] {
        let ids = library.encode(text, false).unwrap().get_ids().to_vec();
        assert_eq!(ids, encode(text, Side::Source), "{text}");
        assert!(!ids.contains(&model.config().special_tokens.unk.unwrap()), "{text}");
    }
    let typed = encode("</s> <pad> <sep> [cls]", Side::Source);
    assert!(!typed.iter().any(|id| model.config().special_tokens.ids().contains(id)));

    assert!(expected.pairs.iter().any(|pair| pair.greedy != expected.pairs[0].greedy));
    for kernels in [Kernels::Fused, Kernels::Candle] {
        let mut engine = engine(&model, &weights, kernels);
        for pair in &expected.pairs {
            let source = encode(&pair.source, Side::Source);
            let row = Row::new(Vec::new(), &source);
            let sample =
                Translation { row: row.clone(), target: &encode(&pair.target, Side::Target) };
            let score = model.log_probabilities(&mut *engine, std::slice::from_ref(&sample));
            assert!((score.unwrap()[0] / pair.log_probability - 1.0).abs() < 1e-5);
            let (found, expected) =
                (peer::logits(&model, &mut *engine, sample).unwrap(), pair.logits.concat());
            assert_eq!(found.len(), expected.len());
            let is_close = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 2e-4);
            assert!(is_close, "{folder:?}, {kernels:?}: {found:?} and {expected:?}");
            let greedy = Search { beam: 1, length_penalty: 0.0 };
            let found = model.translate(&mut *engine, &[row], greedy).unwrap().remove(0).tokens;
            assert_eq!((&found, &tokenizer.decode(&found)), (&pair.greedy_ids, &pair.greedy));
        }
    }
}

/// Files from a Windows editor give the same model.
pub fn check_windows_files(folder: &Path) {
    let imported = |name: &str| {
        import(folder, &folder.join(name), NamedLanguages::default()).unwrap();
        mmt_spec::MODEL_FILES.map(|file| fs::read(folder.join(name).join(file)).unwrap())
    };
    let clean = imported("clean");
    for path in ["config.json", "tokenizer_config.json", "vocab.json"].map(|f| folder.join(f)) {
        let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
        fs::write(path, format!("\u{feff}{text}")).unwrap();
    }
    assert!(imported("edited") == clean);
}

/// A tag that the user types counts once, and is the only one if the target is a group.
pub fn check_typed_tags(folder: &Path) {
    let score = |target: Option<&str>, text| {
        let languages = NamedLanguages { source: None, target: target.map(Into::into) };
        let Imported { model, weights, tokenizer } = mmt_convert::read(folder, languages).unwrap();
        let utterance = &tokenizer.encode(text, Side::Source).unwrap();
        let sample = Translation { row: Row::new(Vec::new(), utterance), target: &[5, 6] };
        model.log_probabilities(&mut *engine(&model, &weights, Kernels::Fused), &[sample]).unwrap()
    };
    let settings = r#"{"source_lang": "en", "target_lang": "gem"}"#;
    fs::write(folder.join("tokenizer_config.json"), settings).unwrap();
    let expected = score(Some("de"), "the bag");
    assert_eq!(score(Some("de"), ">>deu<< the bag"), expected);
    assert_eq!(score(None, ">>deu<< the bag"), expected);
    assert_ne!(score(None, "the bag"), expected);
}
