//! A Marian vocabulary, as the first release stored it and as an import stores it now.

use std::fs;
use std::path::{Path, PathBuf};

use mmt_dialogue::Side;
use mmt_tokenizer::{Family, Layout, Tokenizer};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

fn released(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released/imported").join(file)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Takes the released file apart into the folder that it was imported from.
fn published_folder() -> TempDir {
    let (dir, stored) = (TempDir::new().unwrap(), read_json(&released("tokenizer.json")));
    let tokens = stored["tokens"].as_array().unwrap().iter().take(73);
    let ids: Value =
        tokens.zip(0..).map(|(token, id)| (token.as_str().unwrap(), json!(id))).collect();
    fs::write(dir.path().join("vocab.json"), ids.to_string()).unwrap();
    for (place, name) in ["source.spm", "target.spm"].into_iter().enumerate() {
        let bytes = hex::decode(stored["sentencepiece"][place].as_str().unwrap()).unwrap();
        fs::write(dir.path().join(name), bytes).unwrap();
    }
    dir
}

fn import(folder: &Path) -> mmt_dialogue::Result<Tokenizer> {
    let family = Family::Marian;
    Tokenizer::import(
        folder,
        Layout { family, size: 73, target_size: None, pad: 72, bos: 72, eos: 0 },
    )
}

/// Gives the released tokenizer, and a new import after it was saved and loaded.
pub fn old_and_new() -> [Tokenizer; 2] {
    let dir = published_folder();
    let (path, imported) = (dir.path().join("tokenizer.json"), import(dir.path()).unwrap());
    imported.save(&path).unwrap();
    let loaded = Tokenizer::load(&path).unwrap();
    assert_eq!(loaded.digest(), imported.digest());
    [Tokenizer::load(&released("tokenizer.json")).unwrap(), loaded]
}

#[test]
fn the_first_release_keeps_its_digest_and_encodes_as_a_new_import() {
    let [old, new] = old_and_new();
    assert_eq!(read_json(&released("config.json"))["vocabulary_sha256"], old.digest());
    assert_eq!((old.size(), old.special_tokens()), (75, new.special_tokens()));
    assert_eq!((new.size(), new.special_tokens().unk), (75, Some(1)));
    for text in [">>deu<< the bag", "die Tasche ist größer", "\u{fb01}\u{a0}你好 <pad>"] {
        for side in [Side::Source, Side::Target] {
            assert_eq!(old.encode(text, side).unwrap(), new.encode(text, side).unwrap());
        }
    }
}

#[test]
fn a_later_version_is_refused() {
    let dir = TempDir::new().unwrap();
    let (path, [_, new]) = (dir.path().join("tokenizer.json"), old_and_new());
    new.save(&path).unwrap();
    let stored = fs::read_to_string(&path).unwrap();
    fs::write(&path, stored.replace(r#""format_version":3"#, r#""format_version":4"#)).unwrap();
    let error = Tokenizer::load(&path).err().unwrap().to_string();
    assert!(error.contains("has format version 4, and this mmt reads up to version 3"), "{error}");
}

#[test]
fn punctuation_is_replaced_as_opus_mt_does_and_what_is_unknown_shows() {
    for tokenizer in old_and_new() {
        let again = |text, side| tokenizer.decode(&tokenizer.encode(text, side).unwrap());
        assert_eq!(again("hey、the\u{200b}bag。the lamp", Side::Source), "hey,the bag. the lamp");
        assert_eq!(again("die Tasche。", Side::Target), "die Tasche.");
        assert_eq!(again("the 你好 bag", Side::Source), "the <unk> bag");
    }
}

#[test]
fn any_text_encodes_to_ordinary_tokens() {
    let parts =
        "a|the| |  |\u{2581}|\u{fb01}|\u{a0}|\u{301}|\u{200d}|\0|\x01|\r\n|。|’|🙂|>>|<<|</s>";
    let parts: Vec<_> = parts.split('|').collect();
    let (mut random, [_, tokenizer]) = (ChaCha8Rng::seed_from_u64(1), old_and_new());
    for length in (0..2000).map(|round| round % 7) {
        let text: String =
            (0..length).map(|_| parts[random.random_range(0..parts.len())]).collect();
        for side in [Side::Source, Side::Target] {
            let ids = tokenizer.encode(&text, side).unwrap();
            assert!(ids.iter().all(|id| (1..72).contains(id)), "{text:?} gives {ids:?}");
        }
    }
}

#[test]
fn damaged_normalisation_rules_are_refused_or_harmless() {
    let (dir, mut random) = (published_folder(), ChaCha8Rng::seed_from_u64(1));
    let path = dir.path().join("target.spm");
    let whole = fs::read(&path).unwrap();
    let mut refused = 0;
    for _ in 0..200 {
        // The rules fill the end of the file.
        let mut bytes = whole.clone();
        bytes[whole.len() - random.random_range(1..1100)] ^= 1 << random.random_range(0..8);
        fs::write(&path, bytes).unwrap();
        match import(dir.path()) {
            Ok(tokenizer) => drop(tokenizer.encode("\u{fb01}\u{a0}ß 你", Side::Target).unwrap()),
            Err(error) => {
                assert!(error.to_string().contains("target.spm: "), "{error}");
                refused += 1;
            }
        }
    }
    assert!(refused > 20, "only {refused} were refused");

    fs::write(&path, whole).unwrap();
    let path = dir.path().join("tokenizer.json");
    import(dir.path()).unwrap().save(&path).unwrap();
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace("charsmap\":\"", "charsmap\":\"!")).unwrap();
    let error = Tokenizer::load(&path).err().unwrap().to_string();
    assert!(error.contains("tokenizer.json: its normalisation rules are damaged"), "{error}");
}
