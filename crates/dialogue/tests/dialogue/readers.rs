mod fill;
mod overlaps;
mod pairs;
mod properties;
mod slices;
mod tables;

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use mmt_dialogue::{Dialogue, Lines, Reader, Result, Skipped, read, read_stream};
use serde_json::{Value, json};

use crate::{assert_refused, dialogue, en_de, source};

fn read_files(written: &Value, files: &[(&str, impl AsRef<[u8]>)]) -> Result<Vec<Dialogue>> {
    // Brackets in a folder's name are no pattern.
    let folder = tempfile::Builder::new().prefix("data [1] ").tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    read(&source(folder.path(), written.clone()))
}

/// One of the repository's inputs that a reader once got wrong.
fn case(name: &str) -> String {
    fs::read_to_string(format!("{}/../../tests/cases/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

/// As Windows saves "Unicode text".
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Reads the files as they are, and with the first saved in each way that must not matter.
#[track_caller]
fn assert_reads(written: Value, files: &[(&str, &str)], expected: &[&[&str]]) {
    let (name, text) = files[0];
    let (front, back) = text.split_at(1);
    let forms = [
        ("", text.into()),
        ("", format!("\u{feff}{text}").into()),
        ("", text.replace('\n', "\r\n").into()),
        ("", text.trim_end_matches('\n').into()),
        ("", format!("{text}\n \r\n").into()),
        ("", utf16(text)),
        (".zst", [zstd(front), zstd(back)].concat()),
        (".gz", gzip(text)),
        (".gz", [gzip(front), gzip(back)].concat()),
    ];
    let expected: Vec<_> = expected.iter().map(|turns| dialogue(turns).turns).collect();
    for (form, (suffix, bytes)) in forms.into_iter().enumerate() {
        let name = format!("{name}{suffix}");
        let mut files: Vec<_> = files.iter().map(|&(name, text)| (name, Vec::from(text))).collect();
        files[0] = (&name, bytes);
        let dialogues = read_files(&written, &files).unwrap();
        let turns: Vec<_> = dialogues.into_iter().map(|dialogue| dialogue.turns).collect();
        assert_eq!(turns, expected, "form {form}");
    }
}

fn format(name: &str) -> Value {
    match name {
        "parallel" => json!({"format": name, "files": {"en": "*.en*", "de": "*.de*"}}),
        "msctd" => json!({"format": name, "path": "a*", "files": {"en": "b.en*", "de": "b.de*"}}),
        "csv" | "tsv" => json!({"format": name, "path": "a*", "columns": ["de", "en"]}),
        "dailydialog" => json!({"format": name, "path": "a*", "language": "en"}),
        _ => json!({"format": name, "path": "a*"}),
    }
}

#[test]
fn jsonl() {
    let text = r#"{"id": "d", "turns": [{"speaker": "A", "language": "en", "text": "a\tb\nc ", "translation": "x"}]}

{"topic": 1, "turns": [{"language": "de", "text": "y", "translation": ""}, {"language": "en", "text": ""}]}
{"id": 17, "turns": [{"speaker": 2, "language": "de", "text": "z", "translation": null}]}
"#;
    let expected: [&[_]; 3] = [&["A:en:a\tb\nc:x"], &[":de:y:", ":en::"], &["2:de:z:"]];
    assert_reads(format("jsonl"), &[("a", text)], &expected);
    let dialogues =
        read_stream("input", text.as_bytes(), &source(".".as_ref(), format("jsonl"))).unwrap();
    assert_eq!([&dialogues[0].id, &dialogues[2].id], ["d", "17"]);
}

#[test]
fn large_numbers_keep_every_digit_as_ids_and_speakers() {
    let line =
        |id| format!(r#"{{"id":{id},"turns":[{{"speaker":{id},"language":"en","text":"a"}}]}}"#);
    for id in ["123456789012345678901", "123456789012345678902", "\"1e5\""] {
        let chat = &read_files(&format("jsonl"), &[("a", line(id))]).unwrap()[0];
        assert_eq!([&chat.id, chat.turns[0].speaker.as_ref().unwrap()], [id.trim_matches('"'); 2]);
    }
}

#[test]
fn jsonl_tells_pairs_from_chats_and_keeps_the_kind_when_written() {
    for (key, turn, is_pair) in [
        ("", r#""translation": "a""#, true),
        ("", r#""translation": "a", "speaker": """#, true),
        ("", r#""translation": """#, false),
        ("", r#""translation": "a", "speaker": "A""#, false),
        (r#""is_pair": false,"#, r#""translation": "a""#, false),
        (r#""is_pair": true,"#, r#""translation": "a", "speaker": "A""#, true),
    ] {
        let line = format!(r#"{{{key} "turns": [{{"language": "de", "text": "x", {turn}}}]}}"#);
        let read = |line: &str| read_files(&format("jsonl"), &[("a", line)]).unwrap().remove(0);
        assert_eq!(read(&line).is_pair(), is_pair, "{line}");
        assert_eq!(read(&serde_json::to_string(&read(&line)).unwrap()), read(&line));
    }
}

#[test]
fn sgml_is_read_in_step_and_markup_is_never_taken_for_lines() {
    let mut files = [("a.en", case("src.en.sgm")), ("a.de", case("ref.de.sgm"))];
    let pairs = read_files(&format("parallel"), &files).unwrap();
    assert_eq!(pairs.len(), 3);
    assert_eq!(pairs[2].turns[0].sides("en"), ["One moment, please.", "Einen Moment, bitte."]);
    files[1].1 = files[1].1.replace("chat1", "chat2");
    assert_refused(
        read_files(&format("parallel"), &files),
        "a.de:4: segment 1 of document \"chat2\" stands",
    );
    let lines = |text: &str| Lines::new("a", text.as_bytes(), "utf-8")?.collect::<Result<Vec<_>>>();
    assert_refused(lines(&case("ref.de.sgm")), "a:1: this is the SGML");
    assert_refused(lines("\n<?xml version=\"1.0\"?>\n<dataset>"), "a:2: this is XML");
    assert_eq!(lines("<b>Hi</b>\n<doc is a tag").unwrap().len(), 2);
}

#[test]
fn a_missing_reference_is_refused_at_its_line() {
    let jsonl = r#"{"turns": [{"language": "de", "text": "x"}]}
        {"turns": [{"language": "en", "text": "c"}]}"#;
    for (written, text, expected) in [
        (format("jsonl"), jsonl, "a:2: no reference for \"c\""),
        (format("tsv"), "x\ta\ny\tb\n\tc\n", "a:3: no reference for \"c\""),
        (tables::export("csv"), tables::EXPORT, "a:4: no reference for \"a"),
    ] {
        let (source, languages) = (source(".".as_ref(), written), en_de());
        let mut reader = Reader::new(&source, Some(&languages));
        (reader.keep_incomplete, reader.require_references) = (true, true);
        assert_refused(reader.scan_stream("a", text.as_bytes(), |_| Ok(())), expected);
    }
}

#[test]
fn parallel() {
    let files = [
        ("a.en", "a\rb\n\nc\u{2028}d\u{85}e\n"),
        ("a.de", "x\nlost\ny\n"),
        ("b.en", "f"),
        ("b.de", "z"),
    ];
    let expected: [&[_]; 3] = [&[":en:a\rb:x"], &[":en:c\u{2028}d\u{85}e:y"], &[":en:f:z"]];
    assert_reads(format("parallel"), &files, &expected);
}

#[test]
fn tsv() {
    let text = "\"x\ta\n\t\nlost\t\ny\"\tb\n";
    assert_reads(format("tsv"), &[("a", text)], &[&[":de:\"x:a"], &[":de:y\":b"]]);
}

#[test]
fn bcontrast() {
    let text = r#"{"z": [{"utteranceID": 0, "speaker": "customer", "source": "x", "target": "a"}],
        "y": [{"utteranceID": 0, "speaker": "agent", "source": "b", "target": ""}]}
"#;
    assert_reads(format("bcontrast"), &[("a", text)], &[&["customer:de:x:a"], &["agent:en:b:"]]);
}

#[test]
fn dailydialog() {
    let text = "a __eou__ b __eou__ c\nd__eou____eou__e__eou__\t1\t2 1 2\n";
    let expected: [&[_]; 2] =
        [&["A:en:a:", "B:en:b:", "A:en:c:"], &["A:en:d:", "B:en::", "A:en:e:"]];
    assert_reads(format("dailydialog"), &[("a", text)], &expected);
}

#[test]
fn taskmaster() {
    let one = r#"{"conversation_id": "d", "utterances": [
        {"index": 0, "speaker": "USER", "text": "a", "segments": [{"text": "no"}]},
        {"index": 1, "speaker": "assistant", "text": "b"}]}"#;
    let turns: &[_] = &["user:en:a:", "assistant:en:b:"];
    assert_reads(format("taskmaster"), &[("a", one)], &[turns]);
    for two in [format!(" [{one}, {one}]"), format!("{one}\n{one}")] {
        assert_reads(format("taskmaster"), &[("a", &two)], &[turns, turns]);
    }
}

#[test]
fn msctd() {
    let mut files = [("a", "[0, 2]\n[1]\n"), ("b.en", "a\nb\nc\n"), ("b.de", "x\n\nz\n")];
    for _ in 0..files.len() {
        assert_reads(format("msctd"), &files, &[&[":en:a:x", ":en:c:z"], &[":en:b:"]]);
        files.rotate_left(1);
    }
    let one_side = json!({"format": "msctd", "path": "a*", "files": {"en": "b.en"}});
    assert_reads(one_side, &files, &[&[":en:a:", ":en:c:"], &[":en:b:"]]);
    let mut german = format("msctd");
    german["language"] = "de".into();
    assert_reads(german, &files, &[&[":de:x:a", ":de:z:c"], &[":de::b"]]);

    for (index, expected) in [
        ("[0, 1]\n[2, 3]", "a:2: it lists 3, and "),
        ("[0, 1]\n[1, 2]", "a:2: it repeats 1"),
        ("[0, 1]", "b.en:3: no dialogue of "),
        ("0, 1, 2", "a:1: invalid type"),
    ] {
        files[0].1 = index;
        assert_refused(read_files(&format("msctd"), &files), expected);
    }
}

#[test]
fn plain_lines_keep_their_places() {
    let lines = Lines::new("input", "\u{feff}Hi\r\n\n  \nBye".as_bytes(), "utf-8").unwrap();
    assert_eq!(lines.collect::<Result<Vec<_>>>().unwrap(), ["Hi", "", "  ", "Bye"]);
}

#[test]
fn other_encodings_are_read_only_when_they_are_named() {
    let cases: [(&[u8], _, _); 3] = [
        (b"x\ta\nsch\xf6n\tb\n", "latin1", "schön"),
        (b"x\ta\n\xba\xc3\xa3\xac\xc2\xf0\xa3\xbf\tb\n", "GBK", "好，吗？"),
        (b"x\0\t\0a\0\n\0\xe4\0\t\0b\0", "utf-16le", "ä"),
    ];
    for (bytes, encoding, text) in cases {
        let mut written = format("tsv");
        let start = if encoding == "utf-16le" { "a:1: a NUL character, so" } else { "a:2:" };
        let refusal = format!("{start} not UTF-8 text; give the file's `encoding:`");
        assert_refused(read_files(&written, &[("a", bytes)]), refusal);
        written["encoding"] = encoding.into();
        assert_eq!(read_files(&written, &[("a", bytes)]).unwrap()[1].turns[0].text, text);
    }
    let mut written = format("tsv");
    written["encoding"] = "gb18030".into();
    assert_refused(read_files(&written, &[("a", b"x\ta\ny\tb\n\xba\n")]), "a:3: not gb18030");
}

/// The texts that a reader of a `tsv` file gives, and what it skips.
fn scan(text: &str, slice: [f64; 2], adjust: fn(&mut Reader)) -> (Vec<String>, Skipped) {
    let mut written = format("tsv");
    written["slice"] = json!(slice);
    let (source, mut texts) = (source(".".as_ref(), written), Vec::new());
    let mut reader = Reader::new(&source, None);
    adjust(&mut reader);
    let skipped = reader.scan_stream("input", text.as_bytes(), |dialogue| {
        assert!(dialogue.is_pair());
        texts.push(dialogue.turns[0].text.clone());
        Ok(())
    });
    (texts, skipped.unwrap())
}

#[test]
fn a_pair_with_an_empty_side_is_counted_or_kept_and_moves_no_other() {
    let text = "x\ta\n\tb\ny\t \nz\td\n";
    let (texts, skipped) = scan(text, [0.0, 1.0], |_| {});
    assert_eq!((texts.join(" "), skipped.empty_side), ("x z".into(), 2));
    let (texts, skipped) = scan(text, [0.0, 1.0], |reader| reader.keep_incomplete = true);
    assert_eq!((texts.join(" "), skipped.empty_side), ("x  y z".into(), 0));
}

#[test]
fn a_reader_can_stop_early_even_in_a_narrow_slice() {
    let text = "x\ta\n".repeat(10) + "never read";
    let stop: fn(&mut Reader) = |reader| reader.max_turns = 5;
    let (texts, skipped) = scan(&text, [0.0, 1.0], stop);
    assert_eq!((texts.len(), skipped.is_cut_short), (5, true));
    let (texts, skipped) = scan(&text, [0.0, 1e-9], stop);
    assert_eq!((texts.len(), skipped.is_cut_short), (0, true));
    assert!(!scan(&"x\ta\n".repeat(5), [0.0, 1.0], stop).1.is_cut_short);
}

#[test]
fn bad_files_are_refused_with_the_line_and_cause() {
    let endless = "a__eou__".repeat(10_001);
    let cases: [(&str, &[u8], &str); 14] = [
        ("jsonl", b"\n{\"turns\": [", "a:2: EOF while parsing a list"),
        ("jsonl", br#"{"turns": [{"text": "a"}]}"#, "a:1: missing field `language`"),
        (
            "jsonl",
            br#"{"turns": [{"transl\u001b[0m": ""}]}"#,
            "a:1: unknown field `transl\u{fffd}[0m`",
        ),
        ("tsv", b"x\ta\ny;b\n", "a:2: no tab"),
        ("tsv", b"x\ta\ny\t\xc3", "a:2: not UTF-8"),
        ("taskmaster", b"[\n{\"utterances\": []}]", "a:2: missing field `conversation_id`"),
        ("tsv", b"x\ta\ry\tb\r", "a:1: its lines end in CR alone"),
        ("tsv", &gzip("x\ta"), "name it .gz"),
        ("tsv", &vec![b'a'; 17 << 20], "a:1: the line is over 16 MiB"),
        ("dailydialog", b"a__eou__\nplain text\n", "a:2: no __eou__"),
        ("dailydialog", endless.as_bytes(), "a:1: a dialogue of 10001 turns"),
        ("bcontrast", b"{\"d\": [\n{\"speaker\": \"bot\"}]}", "a:2: unknown variant `bot`"),
        ("bcontrast", b"{\"d\": [],\n\"d\": []}", "a:2: a second dialogue \"d\""),
        ("bcontrast", br#"{"d": [{"speaker": "agent", "source": "a"}]}"#, "missing field `target`"),
    ];
    for (name, bytes, expected) in cases {
        assert_refused(read_files(&format(name), &[("a", bytes)]), expected);
    }
    let whole = gzip("x\ta\n");
    assert_refused(read_files(&format("tsv"), &[("a.gz", &whole[..whole.len() - 4])]), "a.gz: ");
    let whole = zstd("x\ta\n");
    for damaged in [&whole[..whole.len() - 2], b"x\ta\n"] {
        assert_refused(read_files(&format("tsv"), &[("a.zst", damaged)]), "a.zst: ");
    }
    assert_refused(read_files(&format("tsv"), &[("b", "")]), "a*: no such file");
}

#[test]
fn unequal_sides_are_refused_with_both_counts() {
    let files = [("a.en", "a\n".repeat(9_999)), ("a.de", "x\n".repeat(10_000))];
    assert_refused(read_files(&format("parallel"), &files), "a.en has 9999 lines and ");
    assert_refused(read_files(&format("parallel"), &files), "a.de has 10000;");
    let files = [("a.en", "a"), ("b.en", "b"), ("a.de", "x")];
    assert_refused(read_files(&format("parallel"), &files), "has 2 files and ");
}

#[test]
fn any_spelling_of_the_jobs_languages_is_read_and_no_other_language() {
    let language = |written, text: &str, keep_spelling| {
        let (source, languages, mut found) =
            (source(".".as_ref(), written), en_de(), String::new());
        let reader = Reader { keep_spelling, ..Reader::new(&source, Some(&languages)) };
        let scanned = reader.scan_stream("a", text.as_bytes(), |chat| {
            found += &chat.turns[0].language;
            Ok(())
        });
        scanned.map(|_| found)
    };
    let line = |label: &str| format!("\n{}", json!({"turns": [{"language": label, "text": "a"}]}));
    for label in ["de-DE", "DE", "deu", "German"] {
        for (written, text) in [
            (format("jsonl"), line(label)),
            (json!({"format": "tsv", "columns": [label, "en_US"]}), "x\ta".into()),
            (json!({"format": "dailydialog", "language": label}), "x __eou__".into()),
        ] {
            assert_eq!(language(written.clone(), &text, false).unwrap(), "de");
            assert_eq!(language(written, &text, true).unwrap(), label);
        }
    }
    let refusal = "a:2: text in \"1031\", but the languages are en and de; `language_map:`";
    assert_refused(language(format("jsonl"), &line("1031"), false), refusal);
    let renamed = json!({"format": "jsonl", "language_map": {"1031": "deu"}});
    assert_eq!(language(renamed, &line("1031"), false).unwrap(), "de");
    assert_refused(language(format("bmeld"), "", false), "bmeld holds en and zh, not en and de");
    let twice = json!({"format": "tsv", "columns": ["de", "deu"]});
    assert_refused(language(twice, "", false), "must name the job's two languages");
}
