//! Each family's vocabulary, against the ids that `tests/oracles/tokenization.py` notes.

use std::{env, ffi::OsStr, fs, path::Path, process::Command};

use mmt_dialogue::Side::{Source, Target};
use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_tokenizer::{Adaptation, Bpe, Changed, Family, Layout, Tokenizer};
use serde::Deserialize;
use serde_json::json;
use tempfile::TempDir;

use crate::languages;

/// No published vocabulary here has all of these characters.
const NEW_TEXTS: [&str; 2] = ["the {bag} 🙂", "größer 你"];

#[derive(Deserialize)]
struct Expected {
    family: Family,
    size: usize,
    target_size: Option<usize>,
    pad: u32,
    eos: u32,
    /// A text, and all its ids as an English source and as a German target.
    ids: Vec<(String, Vec<u32>, Vec<u32>)>,
}

/// Also checks that the library reads the file, and cuts a source as mmt does.
fn saved_and_loaded(tokenizer: &Tokenizer, folder: &Path) -> Tokenizer {
    let path = folder.join("saved.json");
    tokenizer.save(&path).unwrap();
    let loaded = Tokenizer::load(&path).unwrap();
    assert_eq!(loaded.digest(), tokenizer.digest());
    let (library, text) = (tokenizers::Tokenizer::from_file(path).unwrap(), "hey, the  lamptable");
    let ids = loaded.encode(text, Source).unwrap();
    assert_eq!(library.encode(text, false).unwrap().get_ids(), ids, "{folder:?}");
    assert_eq!(library.decode(&ids, true).unwrap(), "hey, the lamptable");
    loaded
}

fn check_ids(tokenizer: &Tokenizer, expected: &Expected, name: &str) {
    let prompt = tokenizer.prompt(&languages("English", "de-DE")).unwrap();
    let shift = expected.target_size.unwrap_or(0) as u32;
    for (text, as_source, as_target) in &expected.ids {
        let [source, target] = [Source, Target].map(|side| tokenizer.encode(text, side).unwrap());
        let source = [&prompt.source[..], &source, &[tokenizer.source_end()]].concat();
        let source: Vec<_> = source.iter().map(|id| id - shift).collect();
        assert_eq!(&source, as_source, "{name}: {text:?} as a source");
        let target = [&prompt.target[..], &target, &[expected.eos]].concat();
        assert_eq!(&target, as_target, "{name}: {text:?} as a target");
    }
    let typed = "</s> <pad> <sep> __de__ deu_Latn de_DE <2de> <extra_id_0> >>deu<<";
    for id in tokenizer.encode(typed, Target).unwrap() {
        let is_text = !tokenizer.token_bytes(id).is_empty();
        assert!(is_text || Some(id) == tokenizer.special_tokens().unk, "{name}: typed {id}");
    }
    let lacking = tokenizer.prompt(&languages("en", "chr")).map_err(|error| error.to_string());
    assert!(name == "separate" || lacking.unwrap_err().contains("lacks the language \"chr\""));
}

/// Gives the trimmed tokenizer.
fn check_adapting(old: &Tokenizer, expected: &Expected, folder: &Path) -> Tokenizer {
    let (languages, texts) = (languages("en", "de"), NEW_TEXTS);
    let adapt =
        |trim| old.adapt(&Adaptation { languages: &languages, texts: &texts, trim }).unwrap();
    let [whole, trimmed] = [false, true].map(adapt);
    assert!(trimmed.tokenizer.size() < whole.tokenizer.size(), "{folder:?}");
    let has_long_piece = |changed: &Changed, letter: char| {
        let names = changed.tokenizer.token_names(Source);
        names.iter().any(|name| name.contains(letter) && name.chars().count() > 2)
    };
    assert!(has_long_piece(&whole, 'é') || !folder.ends_with("real_t5"));
    assert!(!has_long_piece(&trimmed, 'é'), "{folder:?}");
    for Changed { tokenizer, old_ids } in [&whole, &trimmed] {
        let new = saved_and_loaded(tokenizer, folder);
        assert_eq!(old_ids.len(), new.size());
        let before =
            |ids: &[u32]| Vec::from_iter(ids.iter().map(|&id| old_ids[id as usize].unwrap()));
        assert_eq!(before(&new.special_tokens().ids()), old.special_tokens().ids());
        assert_eq!(before(&[new.source_end()]), [old.source_end()]);
        let [now, then] = [&new, old].map(|tokenizer| tokenizer.prompt(&languages).unwrap());
        assert_eq!(before(&now.target), then.target);
        for side in [Source, Target] {
            for text in texts {
                let ids = new.encode(text, side).unwrap();
                assert_eq!(new.decode(&ids), text, "{folder:?}");
                assert!(side == Source || ids.iter().all(|&id| (id as usize) < new.output_size()));
            }
            // The job's text has hardly any of these words.
            let known =
                expected.ids.iter().filter(|it| old.unknown_characters(&it.0, side).is_empty());
            for (text, ..) in known {
                let [now, then] = [&new, old].map(|it| it.encode(text, side).unwrap());
                assert_eq!(new.decode(&now), old.decode(&then), "{folder:?}");
                // Neither language has that letter, so trimming leaves it only as a piece of its own.
                assert!(text.contains('é') || before(&now) == then, "{folder:?}: {text}");
            }
        }
    }
    trimmed.tokenizer
}

/// Exports the tokenizer, and notes beside it what `transformers` must make of each text.
fn export(tokenizer: &Tokenizer, texts: &[&str], folder: &Path) {
    let languages = languages("en", "de");
    fs::create_dir_all(folder).unwrap();
    tokenizer.export(folder, &languages).unwrap();
    let (prompt, eos) = (tokenizer.prompt(&languages).unwrap(), tokenizer.special_tokens().eos);
    let (names, shift) = (tokenizer.token_names(Source), tokenizer.source_end() - eos);
    let case = |text: &&str| {
        let read = match tokenizer.normalizes() {
            true => normalize(text, Punctuation::ToAscii),
            false => (*text).into(),
        };
        let text_ids = tokenizer.encode(&read, Source).unwrap();
        let source = [&prompt.source[..], &text_ids, &[tokenizer.source_end()]].concat();
        let source: Vec<_> = source.iter().map(|id| id - shift).collect();
        let tokens: Vec<_> = text_ids.iter().map(|id| &names[(id - shift) as usize]).collect();
        let target = tokenizer.encode(text, Target).unwrap();
        let written = [&[tokenizer.special_tokens().bos], &prompt.target[..], &target, &[eos]];
        json!({"text": text, "ids": source, "tokens": tokens, "written": written.concat(),
               "decoded": tokenizer.decode(&target)})
    };
    let is_known = |text: &&&str| {
        [Source, Target].iter().all(|&side| tokenizer.unknown_characters(text, side).is_empty())
    };
    let cases: Vec<_> = texts.iter().filter(is_known).map(case).collect();
    assert!(cases.len() >= NEW_TEXTS.len());
    let expected = json!({"prefix": tokenizer.usage(&languages).unwrap().prefix, "cases": cases});
    fs::write(folder.join("expected.json"), expected.to_string()).unwrap();
}

fn run_oracle(arguments: &[&OsStr]) -> String {
    let python = env::var_os("MMT_TEST_PYTHON").expect("MMT_TEST_PYTHON names a Python");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/oracles/tokenization.py");
    let output = Command::new(python).arg(script).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers, and downloads T5's vocabulary"]
fn every_family_has_the_ids_of_transformers_when_imported_adapted_and_exported() {
    let dir = TempDir::new().unwrap();
    let exports = dir.path().join("exports");
    run_oracle(&[dir.path().as_os_str()]);
    for name in "real_t5 t5 madlad m2m nllb mbart saved_mbart marian separate".split(' ') {
        let folder = dir.path().join(name);
        let expected = fs::read(folder.join("expected.json")).unwrap();
        let expected: Expected = serde_json::from_slice(&expected).unwrap();
        let Expected { family, size, target_size, pad, eos, .. } = expected;
        let layout = Layout { family, size, target_size, pad, bos: pad, eos };
        let tokenizer = saved_and_loaded(&Tokenizer::import(&folder, layout).unwrap(), &folder);
        check_ids(&tokenizer, &expected, name);
        if name == "real_t5" {
            // Its rules turn all of these into characters that it has, and `10³` into `103`.
            let unknown = tokenizer.unknown_characters("10³ Acme™ \u{fb01}ne…\u{a0}１！", Source);
            assert_eq!(unknown, ['³', '™']);
            fs::remove_file(folder.join("tokenizer.json")).unwrap();
            check_ids(&Tokenizer::import(&folder, layout).unwrap(), &expected, name);
        }

        // What is exported can be imported again.
        let again = TempDir::new().unwrap();
        tokenizer.export(again.path(), &languages("en", "de")).unwrap();
        check_ids(&Tokenizer::import(again.path(), layout).unwrap(), &expected, name);

        let trimmed = check_adapting(&tokenizer, &expected, &folder);
        let texts: Vec<_> = expected.ids.iter().map(|it| it.0.as_str()).chain(NEW_TEXTS).collect();
        export(&trimmed, &texts, &exports.join(name));
    }
    let texts =
        ["the bag , is here ?", "“It’s ＯＫ”—the\u{a0} \u{fb01}ne ba\u{ad}g… 🙂", "u\u{308}ber"];
    for normalizes in [false, true] {
        let mut learnt = Bpe::learn(&texts, 290, &|_, _| {}).unwrap();
        learnt.normalizes = normalizes;
        export(&learnt.into(), &texts, &exports.join(format!("learnt_{normalizes}")));
    }
    let checked = run_oracle(&["--check".as_ref(), exports.as_os_str()]);
    assert_eq!(checked.lines().count(), 11, "{checked}");
}
