//! Folders that cannot be imported, and what the error says of them.

use std::fs;
use std::path::Path;

use mmt_convert::{NamedLanguages, import};
use serde_json::{Value, json};
use tempfile::TempDir;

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

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in: {text}");
}

#[test]
fn other_kinds_of_model_are_refused() {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("config.json"), r#"{"model_type": "marian"}"#).unwrap();
    for (key, value, wanted) in [
        ("model_type", json!("bart"), "model_type is \"bart\", and mmt imports \"t5\", "),
        ("normalize_before", json!(true), "does not support normalize_before: true"),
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
    fs::write(dir.path().join("config.json"), r#"{"model_type": "t5"}"#).unwrap();
    for (key, value, wanted) in [
        ("feed_forward_proj", json!("gated-tanh"), "is \"gated-tanh\", and mmt knows relu, "),
        ("eos_token_id", json!(0), "an eos_token_id that is not the pad_token_id"),
        ("d_kv", json!(-1), "d_kv: invalid value"),
    ] {
        assert_has(&refusal_of_key(dir.path(), "config.json", key, value), wanted);
    }
    let error = import(dir.path(), dir.path(), NamedLanguages::default()).unwrap_err();
    assert_has(&error.to_string(), "already exists");
}

/// `dir` holds the models of `tests/oracles/marian.py`.
pub fn check_damaged_marian(dir: &Path) {
    let folder = &dir.join("safetensors");
    for (variant, file) in [
        ("safetensors", "model.safetensors"),
        ("safetensors", "target.spm"),
        ("legacy-pytorch", "pytorch_model.bin"),
        ("pytorch", "pytorch_model.bin"),
    ] {
        for hundredths in [0, 1, 50, 99] {
            let cut = |bytes: &[u8]| Some(bytes[..bytes.len() * hundredths / 100].to_vec());
            assert_has(&refusal(&dir.join(variant), file, cut), &format!("{file}: damaged"));
        }
    }
    let pointer = |_: &[u8]| Some(b"version https://git-lfs.github.com/spec/v1\n".to_vec());
    assert_has(&refusal(folder, "model.safetensors", pointer), "git lfs pull");
    assert_has(&refusal(folder, "model.safetensors", |_| None), "has neither");
    assert_has(&refusal(folder, "source.spm", |_| None), "source.spm: No such file");
    assert_has(&refusal(folder, "tokenizer_config.json", |_| None), "--source and --target");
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

/// `folder` holds a model in shards of safetensors.
pub fn check_shards(folder: &Path) {
    const INDEX: &str = "model.safetensors.index.json";
    fs::write(
        folder.join("tokenizer_config.json"),
        r#"{"source_lang": "en", "target_lang": "de"}"#,
    )
    .unwrap();
    let index: Value = crate::read_json(&folder.join(INDEX));
    let shard = index["weight_map"]["shared.weight"].as_str().unwrap();
    assert_has(&refusal(folder, shard, |_| None), &format!("{shard}: No such file"));
    assert_has(&refusal(folder, shard, |it| Some(it[..99].into())), &format!("{shard}: damaged"));
    assert_has(&refusal(folder, INDEX, |it| Some(it[..99].into())), "index.json: EOF");
    for (file, wanted) in [("../t5/model.safetensors", "not a file beside"), (shard, "no tensor")] {
        let files = json!({"shared.weight": file});
        assert_has(&refusal_of_key(folder, INDEX, "weight_map", files), wanted);
    }
    fs::remove_file(folder.join("tokenizer_config.json")).unwrap();
}
