//! What the search asks of any vocabulary.

use mmt_dialogue::Side::{Source, Target};
use mmt_tokenizer::{Adaptation, Tokenizer};

use crate::languages;
use crate::marian::old_and_new;

#[test]
fn the_bytes_of_the_tokens_spell_the_text() {
    let ([_, imported], learnt) = (old_and_new(), Tokenizer::learn(&["die Tasche"], 270).unwrap());
    for tokenizer in [&imported, &learnt] {
        let spell = |ids: Vec<u32>| {
            let bytes = ids.iter().flat_map(|&id| tokenizer.token_bytes(id)).copied();
            String::from_utf8(bytes.collect()).unwrap()
        };
        assert_eq!(spell(tokenizer.encode("die größer", Target).unwrap()), " die größer");
        assert_eq!(spell([&tokenizer.special_tokens().ids()[..], &[u32::MAX]].concat()), "");
    }
}

#[test]
fn unknown_characters_are_named_as_the_text_has_them() {
    let [_, tokenizer] = old_and_new();
    assert_eq!(tokenizer.unknown_characters("the 🙂🙂 bag{ 🙂", Source), ['🙂', '{']);
    assert_eq!(tokenizer.unknown_characters("the e\u{30c}", Source), ['\u{30c}']);
    assert!(tokenizer.unknown_characters("the、bag", Source).is_empty());
}

#[test]
fn a_released_vocabulary_changes_only_when_the_text_needs_it() {
    let ([old, _], languages) = (old_and_new(), languages("en", "de"));
    let adapt =
        |texts| old.adapt(&Adaptation { languages: &languages, texts, trim: false }).unwrap();
    assert_eq!(adapt(&["a"]).tokenizer.digest(), old.digest());
    let changed = adapt(&["a 🙂"]);
    assert_eq!(
        changed.tokenizer.decode(&changed.tokenizer.encode("a 🙂", Target).unwrap()),
        "a 🙂"
    );
    assert_eq!(changed.old_ids[71..], [Some(71), None, Some(72), Some(73), Some(74)]);
    assert_eq!((changed.tokenizer.special_tokens().pad, changed.tokenizer.output_size()), (73, 73));
}
