//! Saved models, whole and damaged.

use std::fs;
use std::path::Path;

use mmt_spec::files::{MODEL_CONFIG, MODEL_WEIGHTS};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

fn saved(model: &Model, weights: &[f32]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    model.save(dir.path(), weights).unwrap();
    dir
}

fn edit_config(dir: &Path, edit: impl FnOnce(String) -> String) {
    let path = dir.join(MODEL_CONFIG);
    fs::write(&path, edit(fs::read_to_string(&path).unwrap())).unwrap();
}

/// The error, from the file's name on.
fn refusal(dir: &TempDir) -> String {
    let error = Model::load(dir.path()).map(|_| ()).unwrap_err().to_string();
    error.strip_prefix(&format!("{}/", dir.path().display())).unwrap().to_owned()
}

#[test]
fn a_model_loads_as_it_was_saved_and_saves_the_same_bytes() {
    let model = Model::new(config(Norm::Pre));
    let weights = noisy_weights(&model, 1);
    let first = saved(&model, &weights);
    let (loaded, loaded_weights) = Model::load(first.path()).unwrap();
    assert_eq!((loaded.config(), &loaded_weights), (model.config(), &weights));
    let second = saved(&loaded, &loaded_weights);
    for file in [MODEL_CONFIG, MODEL_WEIGHTS] {
        let [first, second] = [&first, &second].map(|dir| fs::read(dir.path().join(file)).unwrap());
        assert!(first == second, "{file} differs");
    }
    // Models that the library's own writer saved must keep their hashes.
    let bytes = fs::read(first.path().join(MODEL_WEIGHTS)).unwrap();
    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
    assert!(safetensors::serialize(tensors, None).unwrap() == bytes);
}

#[test]
fn a_config_survives_a_windows_editor() {
    let model = Model::new(config(Norm::Post));
    let dir = saved(&model, &model.initial_weights(1));
    edit_config(dir.path(), |json| format!("\u{feff}{}\r\n", json.replace('\n', "\r\n")));
    assert_eq!(Model::load(dir.path()).unwrap().0.config(), model.config());
}

#[test]
fn a_wrong_config_is_refused_with_the_cause() {
    let model = Model::new(config(Norm::Post));
    let cases = [
        (
            "\"format_version\": 2",
            "\"format_version\": 3",
            "config.json: has format version 3, and",
        ),
        ("\"positions\"", "\"places\"", "config.json: not an mmt model's config: missing field"),
        ("\"weights_sha256\"", "\"hash\"", "config.json: not an mmt model's config: missing field"),
        ("\"biases\"", "\"rotary\": true, \"biases\"", "config.json: has the unknown key `rotary`"),
        ("\"format_version\": 2,", "", "config.json: not an mmt model's config: missing field"),
        ("\"heads\": 2,", "", "config.json: not an mmt model's config: missing field `heads`"),
        ("\"heads\": 2", "\"heads\": 0", "config.json: shape.heads is 0, which does not divide"),
        ("\"width\": 32", "\"width\": 99999999999", "config.json: shape.width is 99999999999, not"),
        ("\"turns\": 3", "\"turns\": 16", "config.json: context.turns is 16, not 0 to 15"),
        (
            "\"post\"",
            "\"\\u001b[2J\"",
            "config.json: not an mmt model's config: unknown variant `\u{fffd}",
        ),
        (
            "\"layers\": 3",
            "\"layers\": 4",
            "model.safetensors: has no tensor encoder.3.attention.qkv",
        ),
        (
            "\"layers\": 3",
            "\"layers\": 2",
            "model.safetensors: has an unexpected tensor encoder.2.",
        ),
        (
            "\"ffn\": 48",
            "\"ffn\": 64",
            "model.safetensors: has encoder.0.ffn.expand.weight of shape [48, 32], not [64, 32];",
        ),
    ];
    for (old, new, expected) in cases {
        let dir = saved(&model, &model.initial_weights(1));
        edit_config(dir.path(), |json| json.replace(old, new));
        let refusal = refusal(&dir);
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}

#[test]
fn damaged_weights_are_refused() {
    let model = Model::new(config(Norm::Post));
    let mut weights = model.initial_weights(1);
    weights[model.output.weight.range()][7] = f32::NAN;
    let dir = saved(&model, &weights);
    assert!(refusal(&dir).starts_with("model.safetensors: tensor output.weight is not finite"));

    let path = dir.path().join(MODEL_WEIGHTS);
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    assert!(refusal(&dir).starts_with("model.safetensors: damaged"));
    fs::remove_file(&path).unwrap();
    assert!(refusal(&dir).starts_with("model.safetensors: No such file"));
}

/// The last weight stays finite, so only a checksum can tell.
fn flip_a_bit(dir: &Path) {
    let mut bytes = fs::read(dir.join(MODEL_WEIGHTS)).unwrap();
    let lowest_byte = bytes.len() - size_of::<f32>();
    bytes[lowest_byte] ^= 1;
    fs::write(dir.join(MODEL_WEIGHTS), bytes).unwrap();
}

#[test]
fn one_flipped_bit_is_refused() {
    let model = Model::new(config(Norm::Post));
    let dir = saved(&model, &noisy_weights(&model, 1));
    flip_a_bit(dir.path());
    assert!(refusal(&dir).starts_with("model.safetensors: damaged: its SHA-256 is"));
}

/// Rewrites a saved config as format version 1 had it, and gives the hash that it loses.
fn downgrade(dir: &Path) -> Value {
    let mut hash = Value::Null;
    edit_config(dir, |text| {
        let mut json: Value = serde_json::from_str(&text).unwrap();
        hash = json["weights_sha256"].take();
        json["special_tokens"].as_object_mut().unwrap().remove("unk");
        let kept = "languages shape vocabulary_size vocabulary_sha256 special_tokens context heads";
        json.as_object_mut().unwrap().retain(|key, _| kept.split(' ').any(|kept| kept == key));
        json["format_version"] = 1.into();
        json.to_string()
    });
    hash
}

#[test]
fn version_1_loads_as_the_same_model() {
    let marian =
        mmt_spec::SpecialTokens { pad: 38, bos: 38, eos: 0, sep: 39, cls: 40, unk: Some(1) };
    for special_tokens in [Default::default(), marian] {
        let model = Model::new(Config { special_tokens, ..config(Norm::Post) });
        let weights = noisy_weights(&model, 1);
        let dir = saved(&model, &weights);
        downgrade(dir.path());
        fs::write(dir.path().join("tokenizer.json"), r#"{"tokens": ["</s>", "<unk>"]}"#).unwrap();
        let (loaded, loaded_weights) = Model::load(dir.path()).unwrap();
        assert_eq!((loaded.config(), &loaded_weights), (model.config(), &weights));
    }
}

#[test]
fn version_1_is_checked_against_the_report_of_its_job() {
    let model = Model::new(config(Norm::Post));
    let output = tempfile::tempdir().unwrap();
    let dir = output.path().join("model");
    model.save(&dir, &noisy_weights(&model, 1)).unwrap();
    let stages = [downgrade(&dir), json!("a later stage's"), Value::Null];
    let report = json!({"stages": stages.map(|hash| json!({"weights_sha256": hash}))});
    fs::write(output.path().join("report.json"), report.to_string()).unwrap();
    Model::load(&dir).unwrap();

    flip_a_bit(&dir);
    let error = Model::load(&dir).unwrap_err().to_string();
    assert!(error.contains("damaged") && error.contains("report.json"), "{error}");
}
