//! Exported models, translating in `transformers` and CTranslate2 as they do in mmt.

use std::fs;
use std::path::Path;

use mmt_convert::{Imported, Tool, export};
use mmt_dialogue::Side;
use mmt_model::{Config, Heads, Model, Vocabulary};
use mmt_ops::Kernels;
use mmt_spec::{Activation, Context, Languages, Norm};
use mmt_tokenizer::{Adaptation, Tokenizer};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use crate::families::{self, LIMIT, NAMES};
use crate::{engine, read_json, run_oracle};

const SOURCES: [&str; 3] = ["the bag arrives on Thursday", "hey, is it a lamp", "the order was 12"];
/// No published vocabulary here has all of these characters.
const NEW_TEXT: &str = "the lamp is ☃ ŵ";

#[derive(Deserialize)]
struct Found {
    transformers: Vec<Vec<u32>>,
    ctranslate2: Vec<Vec<String>>,
}

fn languages() -> Languages {
    Languages { source: "en".into(), target: "de".into() }
}

/// A model such as a job trains from scratch, with noise in every weight.
fn from_scratch(shape: mmt_spec::Model) -> Imported {
    let tokenizer = Tokenizer::learn(&SOURCES, 280).unwrap();
    let (size, special_tokens) = (tokenizer.size(), tokenizer.special_tokens());
    let vocabulary = Vocabulary { size, sha256: tokenizer.digest().into(), special_tokens };
    let shape =
        mmt_spec::Model { width: 16, ffn: 24, heads: 2, layers: 2, decoder_layers: 1, ..shape };
    let model =
        Model::new(Config::new(languages(), shape.into(), vocabulary, None, Heads::default()));
    let (mut weights, mut random) = (model.initial_weights(1), ChaCha8Rng::seed_from_u64(1));
    for (name, param) in model.layout().params() {
        let size = if name.contains("attention.output.weight") { 3.0 } else { 0.2 };
        weights[param.range()].iter_mut().for_each(|it| *it += random.random_range(-size..size));
    }
    Imported { model, weights, tokenizer }
}

/// Adds context whose weights are not trained, so that dropping it again loses nothing.
fn with_context(Imported { model: plain, weights: trained, tokenizer }: Imported) -> Imported {
    let model = Model::new(Config { context: Some(Context::default()), ..plain.config().clone() });
    let mut weights = model.initial_weights(1);
    model.inherit_weights(&mut weights, &plain, &trained);
    Imported { model, weights, tokenizer }
}

fn adapted(folder: &Path) -> Imported {
    let (published, languages) = (families::read(folder), languages());
    let adaptation = Adaptation { languages: &languages, texts: &[NEW_TEXT], trim: true };
    let adapted = published.adapt(&adaptation, false).unwrap();
    assert_ne!(adapted.tokenizer.digest(), published.tokenizer.digest());
    adapted
}

/// Exports to both tools, and gives what they should find.
fn prepare(folder: &Path, imported: &Imported, sources: &[&str]) -> Found {
    let Imported { model, weights, tokenizer } = imported;
    let saved = folder.join("saved");
    imported.save(&saved).unwrap();
    export(&saved, &folder.join("transformers"), Tool::Transformers).unwrap();
    export(&saved, &folder.join("ctranslate2"), Tool::CTranslate2).unwrap();

    let names = tokenizer.token_names(Side::Target);
    let named = |ids: &Vec<u32>| ids.iter().map(|&id| names[id as usize].clone()).collect();
    let prefix = tokenizer.usage(&languages()).unwrap().prefix;
    let typed: Vec<_> = sources.iter().map(|source| format!("{prefix}{source}")).collect();
    let tags: Vec<String> = named(&model.config().prompt.target);
    let task = json!({"sources": typed, "tags": tags, "limit": LIMIT});
    fs::write(folder.join("task.json"), task.to_string()).unwrap();

    let ids: Vec<_> =
        sources.iter().map(|it| tokenizer.encode(it, Side::Source).unwrap()).collect();
    let ours = families::greedy(model, &mut *engine(model, weights, Kernels::Fused), &ids);
    assert!(ours.iter().any(|tokens| *tokens != ours[0]), "{folder:?} ignores its source");
    Found { ctranslate2: ours.iter().map(named).collect(), transformers: ours }
}

/// `published` holds the models of `tests/oracles/families.py`.
pub fn check(published: &Path) {
    let (dir, mut cases) = (TempDir::new().unwrap(), Vec::new());
    let mut add = |name: String, imported: Imported, sources: &[&str]| {
        let folder = dir.path().join(name);
        cases.push((prepare(&folder, &imported, sources), folder));
    };
    for name in NAMES {
        let folder = published.join(name);
        if name != "t5-small" {
            add(name.into(), families::read(&folder), &SOURCES);
        }
        let sources = [&SOURCES[..], &[NEW_TEXT]].concat();
        add(format!("adapted-{name}"), with_context(adapted(&folder)), &sources);
    }
    add("post-norm".into(), from_scratch(mmt_spec::Model::default()), &SOURCES);
    let (norm, activation) = (Norm::Pre, Activation::Gelu);
    let tied = mmt_spec::Model { tie_output: true, output_bias: false, ..Default::default() };
    add("pre-norm".into(), from_scratch(mmt_spec::Model { norm, activation, ..tied }), &SOURCES);

    run_oracle("exported", dir.path(), &[]);
    for (expected, folder) in cases {
        let found: Found = read_json(&folder.join("found.json"));
        assert_eq!(found.transformers, expected.transformers, "{folder:?}");
        assert_eq!(found.ctranslate2, expected.ctranslate2, "{folder:?}");
    }
}
