//! Imports against `transformers`, on small models that `tests/oracles/marian.py` builds.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use mmt_convert::{NamedLanguages, export_weights, import};
use mmt_dialogue::Side;
use mmt_model::{Model, Search, Translation, peer};
use mmt_ops::{Alone, Kernels, Part, open_cpu};
use mmt_spec::{Row, files};
use mmt_tokenizer::Tokenizer;
use safetensors::SafeTensors;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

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

/// A folder with a model of each variant.
fn build(variants: &[&str]) -> TempDir {
    let python = env::var_os("MMT_TEST_PYTHON").expect("MMT_TEST_PYTHON names a Python");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/oracles/marian.py");
    let dir = TempDir::new().unwrap();
    let output = Command::new(python).arg(script).arg(dir.path()).args(variants).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    dir
}

fn check_against_transformers(folder: &Path) {
    let output = folder.join("imported");
    import(folder, &output, NamedLanguages::default()).unwrap();
    let (model, weights) = Model::load(&output).unwrap();
    let tokenizer = Tokenizer::load(&output.join(files::TOKENIZER)).unwrap();
    assert_eq!(model.config().vocabulary_sha256, tokenizer.digest());
    let expected: Expected =
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();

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
        let mut engine = open_cpu(model.layout(), kernels, Box::<Alone>::default()).unwrap();
        engine.load(Part::Weights, &weights).unwrap();
        for pair in &expected.pairs {
            let row = Row { context: Vec::new(), utterance: &encode(&pair.source, Side::Source) };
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

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn ids_logits_and_greedy_output_are_those_of_transformers() {
    let variants = ["safetensors", "legacy-pytorch", "pytorch", "half"];
    let dir = build(&variants);
    variants.iter().for_each(|variant| check_against_transformers(&dir.path().join(variant)));
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn an_export_gives_back_the_tensors_that_transformers_saved() {
    let dir = build(&["safetensors"]);
    let (folder, output) = (dir.path().join("safetensors"), dir.path().join("imported"));
    import(&folder, &output, NamedLanguages::default()).unwrap();
    let (model, weights) = Model::load(&output).unwrap();
    let exported = export_weights("marian", &model, &weights).unwrap();
    let original = fs::read(folder.join("model.safetensors")).unwrap();
    let [exported, original] = [&exported, &original].map(|bytes| {
        let mut tensors = SafeTensors::deserialize(bytes).unwrap().tensors();
        tensors.sort_by(|a, b| a.0.cmp(&b.0));
        tensors
    });
    assert!(exported.iter().map(|it| &it.0).eq(original.iter().map(|it| &it.0)));
    assert!(exported == original);
}

/// The error with `file` changed, or deleted for `None`. No output may be left.
fn refusal(folder: &Path, file: &str, change: impl FnOnce(&[u8]) -> Option<Vec<u8>>) -> String {
    let (path, output) = (folder.join(file), folder.join("imported"));
    let original = fs::read(&path).unwrap();
    change(&original).map_or_else(|| fs::remove_file(&path), |new| fs::write(&path, new)).unwrap();
    let error = import(folder, &output, NamedLanguages::default()).unwrap_err();
    fs::write(path, original).unwrap();
    assert!(!output.exists());
    error.to_string()
}

fn refusal_of_key(folder: &Path, file: &str, key: &str, value: Value) -> String {
    refusal(folder, file, |bytes| {
        let mut json: Value = serde_json::from_slice(bytes).unwrap();
        json[key] = value;
        Some(json.to_string().into())
    })
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn files_from_a_windows_editor_give_the_same_model() {
    let dir = build(&["safetensors"]);
    let folder = dir.path().join("safetensors");
    let imported = |name: &str| {
        import(&folder, &dir.path().join(name), NamedLanguages::default()).unwrap();
        mmt_spec::MODEL_FILES.map(|file| fs::read(dir.path().join(name).join(file)).unwrap())
    };
    let clean = imported("clean");
    for path in ["config.json", "tokenizer_config.json", "vocab.json"].map(|f| folder.join(f)) {
        let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
        fs::write(path, format!("\u{feff}{text}")).unwrap();
    }
    assert!(imported("edited") == clean);
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in: {text}");
}

#[test]
fn other_kinds_of_model_are_refused() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("config.json"), r#"{"model_type": "marian"}"#).unwrap();
    for (key, value, wanted) in [
        ("model_type", json!("bart"), "model_type is \"bart\", and mmt imports \"marian\""),
        ("normalize_before", json!(true), "does not support normalize_before: true"),
        ("share_encoder_decoder_embeddings", json!(false), "does not support share_encoder"),
        ("activation_function", json!("tanh"), "activation_function: unknown variant `tanh`"),
        ("decoder_ffn_dim", json!(8), "decoder_ffn_dim is 8, and mmt needs the encoder's 4096"),
        ("vocab_size", json!(1u64 << 40), "vocab_size is 1099511627776, and at most"),
        ("pad_token_id", json!(58_101), "lies beyond the vocab_size"),
        ("decoder_start_token_id", json!(0), "neither pads nor starts"),
        ("d_model", json!("wide"), "d_model: invalid type"),
    ] {
        let refusal = refusal_of_key(dir.path(), "config.json", key, value);
        assert_has(&refusal, "config.json: ");
        assert_has(&refusal, wanted);
    }
    let error = import(dir.path(), dir.path(), NamedLanguages::default()).unwrap_err();
    assert_has(&error.to_string(), "already exists");
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn a_damaged_folder_is_refused_with_the_file_and_the_cause() {
    let dir = build(&["safetensors", "legacy-pytorch", "pytorch"]);
    let folder = &dir.path().join("safetensors");
    for (variant, file) in [
        ("safetensors", "model.safetensors"),
        ("safetensors", "target.spm"),
        ("legacy-pytorch", "pytorch_model.bin"),
        ("pytorch", "pytorch_model.bin"),
    ] {
        for hundredths in [0, 1, 50, 99] {
            let cut = |bytes: &[u8]| Some(bytes[..bytes.len() * hundredths / 100].to_vec());
            assert_has(&refusal(&dir.path().join(variant), file, cut), &format!("{file}: damaged"));
        }
    }
    let pointer = |_: &[u8]| Some(b"version https://git-lfs.github.com/spec/v1\n".to_vec());
    assert_has(&refusal(folder, "model.safetensors", pointer), "git lfs pull");
    assert_has(&refusal(folder, "model.safetensors", |_| None), "has neither");
    assert_has(&refusal(folder, "source.spm", |_| None), "source.spm: No such file");
    assert_has(&refusal(folder, "tokenizer_config.json", |_| None), "--source and --target");
    // A further `trainer_spec`, whose `model_type` is BPE.
    let bpe = |bytes: &[u8]| Some([bytes, &[0x12, 2, 0x18, 2]].concat());
    assert_has(&refusal(folder, "source.spm", bpe), "a model_type other than unigram");
    for (file, key, value, wanted) in [
        ("vocab.json", "new", 5, "vocab.json: two tokens have the id 5"),
        ("vocab.json", "new", 999, "vocab.json: has the id 999"),
        ("config.json", "d_model", 64, "has model.shared.weight of shape"),
        ("config.json", "encoder_layers", 3, "has no tensor model.encoder.layers.2."),
        ("config.json", "decoder_layers", 1, "has an unexpected tensor model.decoder.layers.1."),
        ("config.json", "encoder_layers", 0, "config.json: shape.layers is 0"),
    ] {
        assert_has(&refusal_of_key(folder, file, key, json!(value)), wanted);
    }
}
