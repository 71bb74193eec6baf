//! Chats that stand in more than one export.

use std::fs;

use mmt_dialogue::{Dialogue, Overlaps, Reader};
use serde_json::{Value, json};

use super::{format, read_files};
use crate::source;

/// An export from rows such as `7a 7b@2`: a chat's id, a text of one letter, and perhaps an order,
/// in which `9:30` is a time.
fn export(rows: &str) -> String {
    let row = |row: &str| {
        let (turn, order) = row.split_once('@').unwrap_or((row, ""));
        let day = if order.contains(':') { "2024-01-31 " } else { "" };
        format!("{},{},{day}{order}\n", &turn[..1], &turn[1..])
    };
    format!("Chat,Text,At\n{}", String::from_iter(rows.split(' ').map(row)))
}

fn written(path: &str, is_ordered: bool) -> Value {
    let columns = json!({"dialogue": "Chat", "text": "Text", "order": is_ordered.then_some("At")});
    json!({"format": "csv", "path": path, "columns": columns, "language": "en"})
}

/// Each dialogue as its id and its texts, as in `7ab 8c`.
fn summary(dialogues: &[Dialogue]) -> String {
    let one = |chat: &Dialogue| chat.turns.iter().fold(chat.id.clone(), |all, it| all + &it.text);
    Vec::from_iter(dialogues.iter().map(one)).join(" ")
}

#[track_caller]
fn check(exports: &[&str], expected: &str) {
    let files =
        Vec::from_iter(["a", "b", "c"].into_iter().zip(exports.iter().map(|it| export(it))));
    let dialogues = read_files(&written("*", exports[0].contains('@')), &files).unwrap();
    assert_eq!(summary(&dialogues), expected, "{exports:?}");
}

#[test]
fn a_chat_in_two_exports_is_one_dialogue() {
    check(&["1x 2a 2b 2c", "2b 2c 2d 3y"], "1x 2abcd 3y");
    check(&["2b 2c 2d", "2a 2b 2c"], "2abcd");
    check(&["2a 2b", "2a 2b"], "2ab");
    check(&["2a 2b", "2b 2c"], "2abc");
    check(&["2a 2b 2c 2d", "3x", "2b 2c"], "3x 2abcd");
    check(&["2a 2b", "2a 2b 2c", "2b 2c 2d"], "2abcd");
    check(&["2b@9:31 2a@9:30", "2c@9:31 2b@9:31 2a@9:30"], "2abc");
    // The customer deleted a message between the two exports.
    check(&["2a@9:30 2b@9:31 2c@9:32", "2a@9:30 2c@9:32 2d@9:33"], "2abcd");
}

#[test]
fn a_chat_that_one_export_cuts_off_goes_on_in_the_next() {
    check(&["2a@1 2b@2", "2b@3 2c@4"], "2abbc");
    check(&["2b@10:01", "2a@9:58 2b@9:59"], "2abb");
    // Two chats show that the files' ids mean the same, so the third is joined too.
    check(&["1a 1b 2c 2d 3e", "1a 1b 2c 2d 3f"], "1ab 2cd 3ef");
}

#[test]
fn other_chats_with_the_same_ids_stay_apart_and_in_order() {
    check(&["1a 1b 2c 3d", "1a 1x 2y"], "1ab 2c 3d 1ax 2y");
    check(&["1a 1b 2c 3d", "1b 1x 2y 3z"], "1ab 2c 3d 1bx 2y 3z");
    check(&["1a@1 1b@2", "1a@1 1x@2"], "1ab 1ax");
    check(&["1a@9:30 1b@9:31", "1a@15:30 1b@15:31"], "1ab 1ab");
}

#[test]
fn exports_that_were_joined_into_one_file_overlap_too() {
    for (parts, expected) in [(["2a 2b 2c", "2b 2c 2d"], "2abcd"), (["2a 2b", "2b 2c"], "2abbc")] {
        let joined = [("a", parts.map(export).concat())];
        assert_eq!(summary(&read_files(&written("a", false), &joined).unwrap()), expected);
    }
}

#[test]
fn jsonl_overlaps_and_a_later_file_may_bring_the_translations() {
    let chat = |texts: &[&str], translation: Option<&str>| {
        let turn = |text| json!({"language": "en", "text": text, "translation": translation});
        json!({"id": 7, "turns": Vec::from_iter(texts.iter().map(turn))}).to_string()
    };
    let files = [("a1", chat(&["a", "b", "c"], None)), ("a2", chat(&["b", "c", "d"], Some("x")))];
    let [chat] = &read_files(&format("jsonl"), &files).unwrap()[..] else { panic!("not one chat") };
    let expected = [("a", None), ("b", Some("x")), ("c", Some("x")), ("d", Some("x"))];
    assert!(chat.spoken_in("en").eq(expected), "{chat:?}");
}

#[test]
fn the_sources_of_a_corpus_overlap_but_a_file_that_is_listed_twice_counts_twice() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), export("1x 2a 2b")).unwrap();
    fs::write(folder.path().join("b"), export("2a 2b 2c")).unwrap();
    for (paths, expected) in [(["a", "b"], "1x 2abc"), (["a", "a"], "1x 2ab 1x 2ab")] {
        let sources = paths.map(|path| source(folder.path(), written(path, false)));
        let (mut overlaps, mut all) = (Overlaps::find(&sources, None).unwrap(), Vec::new());
        for source in &sources {
            let keep = |chat| {
                all.push(chat);
                Ok(())
            };
            Reader::new(source, None).scan_among(&mut overlaps, keep).unwrap();
        }
        assert_eq!(summary(&all), expected);
    }
}
