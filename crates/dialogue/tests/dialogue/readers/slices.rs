//! Which dialogues a `slice` keeps.

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::{Value, json};

use super::{format, read_files};

const TEST: [f64; 2] = [0.9, 1.0];

/// The numbers that the dialogues of a slice have in their first text.
fn kept(mut written: Value, slice: [f64; 2], files: &[(&str, String)]) -> BTreeSet<usize> {
    written["slice"] = json!(slice);
    let number = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "").parse().unwrap();
    read_files(&written, files).unwrap().iter().map(|chat| number(&chat.turns[0].text)).collect()
}

fn lines(numbers: Range<usize>, line: impl Fn(usize) -> String) -> String {
    numbers.map(|number| line(number) + "\n").collect()
}

#[test]
fn slices_divide_a_source_and_no_line_moves_when_others_come_or_go() {
    let slice = |slice, numbers| {
        kept(format("tsv"), slice, &[("a", lines(numbers, |number| format!("Nr. {number}\tx")))])
    };
    let (train, test) = (slice([0.0, 0.9], 0..2000), slice(TEST, 0..2000));
    assert!((160..240).contains(&test.len()), "{}", test.len());
    assert!(train.is_disjoint(&test) && train.union(&test).copied().eq(0..2000));
    assert!(slice(TEST, 1..2100).range(..2000).eq(test.range(1..)));
}

#[test]
fn translating_normalising_or_converting_a_dialogue_does_not_move_it() {
    let file = |text: &str, translation: Option<&str>| {
        let turn = |n| json!({"language": "en", "text": format!("{text} {n}"), "translation": translation});
        [("a", lines(0..300, |number| json!({"turns": [turn(number)]}).to_string()))]
    };
    let typed = file("It’s  ﬁne…", None);
    let test = kept(format("jsonl"), TEST, &typed);
    assert!(!test.is_empty());
    assert_eq!(kept(format("jsonl"), TEST, &file("It's fine...", Some("Gut"))), test);

    let whole = read_files(&format("jsonl"), &typed).unwrap();
    let converted = lines(0..300, |number| serde_json::to_string(&whole[number]).unwrap());
    assert_eq!(kept(format("jsonl"), TEST, &[("a", converted)]), test);
}

#[test]
fn jobs_of_both_directions_slice_pairs_alike() {
    let side = |word: &str| lines(0..300, |number| format!("{word} {number}"));
    let table = format!("en\tde\n{}", lines(0..300, |n| format!("No. {n}\tNr. {n}")));
    let swapped = format!("de\ten\n{}", lines(0..300, |n| format!("Nr. {n}\tNo. {n}")));
    let files = [("a.en", side("No.")), ("a.de", side("Nr.")), ("b", table), ("c", swapped)];
    let named = |text: &str, translation: &str| {
        let columns = json!({"text": text, "translation": translation});
        json!({"format": "tsv", "path": "b", "columns": columns, "language": text})
    };
    let slices = [
        named("en", "de"),
        named("de", "en"),
        json!({"format": "tsv", "path": "c", "columns": ["de", "en"]}),
        json!({"format": "parallel", "files": {"en": "a.en", "de": "a.de"}}),
        json!({"format": "parallel", "files": {"de": "a.de", "en": "a.en"}}),
        json!({"format": "tsv", "path": "b", "columns": ["en", "de"]}),
        json!({"format": "tsv", "path": "b", "columns": ["de", "en"]}),
    ];
    let slices = slices.map(|written| kept(written, TEST, &files));
    assert!(!slices[0].is_empty() && slices.iter().all(|slice| *slice == slices[0]));
}

/// Users' test sets rest on these hashes. The ids are the ones that version 0.1 keeps.
#[test]
fn the_hashes_never_change() {
    let line = |n: usize| json!({"id": n, "turns": [{"language": "en", "text": n.to_string()}]});
    let file = [("a", lines(1..40, |number| line(number).to_string()))];
    assert_eq!(Vec::from_iter(kept(format("jsonl"), TEST, &file)), [5, 6, 20, 31]);
    let pair = read_files(&format("tsv"), &[("a", "Schön!\tNice!")]).unwrap();
    assert_eq!(pair[0].id, "57a7466d7ed7e834");
}
