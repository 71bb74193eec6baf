//! Sentences on lines, which must not pass for anything else.

use std::fs;
use std::io::{Write, pipe};
use std::os::fd::AsRawFd;
use std::path::Path;

use mmt_dialogue::{Lines, Result, Segments, is_one_side};
use serde_json::json;

use super::CASES;
use crate::{assert_refused, source};

/// The file's lines, unless it is taken for a corpus.
fn lines(name: &str, text: &str) -> Option<Result<Vec<String>>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, text).unwrap();
    is_one_side(&path, None).then(|| Segments::new(Lines::open(&path, "utf-8")?).collect())
}

#[test]
fn only_a_file_that_shows_a_format_is_not_taken_for_lines() {
    for (name, expected) in [
        ("messages/url.txt", true),
        ("ref.de.sgm", true),
        ("pairs-semicolon-3col.csv", true),
        ("export-one-turn-chat.csv", false),
        ("pairs-named-header.tsv", false),
        ("pairs-wmt.xml", false),
        ("pairs.zip", false),
    ] {
        assert_eq!(is_one_side(&Path::new(CASES).join(name), None), expected, "{name}");
    }
}

#[test]
fn sentences_are_lines_under_any_name() {
    for first in [
        "{name} has left, at last.",
        "[1] is a note.",
        "<b>Hello</b>",
        "<doc>",
        "<doc title> was shared.",
        "<seg id> is missing.",
        "<dataset> is missing.",
        "<datasets>",
        "Total:\t12",
        "We speak English, German, French",
        "Message, translation",
    ] {
        let expected = [first, "Thanks.", "", "Yes, it does.", "See you; bye."];
        for name in ["a", "a.de", "a.txt", "a.csv", "a.tsv", "a.json", "a.jsonl", "a.xml"] {
            let found = lines(name, &expected.join("\n")).map(Result::unwrap);
            assert_eq!(found.unwrap_or_default(), expected, "{name}");
        }
    }
}

#[test]
fn a_corpus_needs_both_its_name_and_its_start() {
    let long = format!("Title\nen,de\n{}", format!("\"{}\n\",x\n", "a".repeat(999)).repeat(20));
    for (name, text) in [
        ("a.tsv", "Title\nHi.\tHallo.\nBye.\tTschüss.\t7\n"),
        ("a.csv", &long),
        ("a.jsonl", "{\"turns\": []}\n"),
        ("a.json", "[\n  {\n    \"text\": \"a\"}]"),
    ] {
        assert!(lines(name, text).is_none(), "{name}");
        assert_eq!(lines("a.txt", text).unwrap().unwrap(), Vec::from_iter(text.lines()));
    }
    assert!(lines("a.xml", "<!-- A memory -->\n<tmx version='1.4'>").is_none());
}

#[test]
fn lines_below_a_tag_of_sgml_are_not_dropped() {
    assert_refused(lines("a", "<doc id=\"1\">\nHi.\n</doc>\n").unwrap(), "has no <seg>");
    assert_refused(lines("a", "<seg id=1>Hi.</seg>\nBye.\n").unwrap(), "a:2: the file starts as");
    let titled = "<doc docid=d>\n<title>A talk</title>\n<seg id=1>Hi.</seg>\n</doc>\n";
    assert_eq!(lines("a", titled).unwrap().unwrap(), ["Hi."]);
}

#[test]
fn a_pipe_is_read_once_though_a_range_filters_it() {
    let (end, mut writer) = pipe().unwrap();
    writer.write_all(b"en,de,day\na,x,2024-01-01\nb,y,2024-03-01\n").unwrap();
    drop(writer);
    let options = json!({"format": "csv", "path": end.as_raw_fd().to_string(),
        "where": {"day": {"from": "2024-02-01"}}});
    let pairs = mmt_dialogue::read(&source("/dev/fd".as_ref(), options)).unwrap();
    assert_eq!(super::show(&pairs), ["en:b>y"]);
}
