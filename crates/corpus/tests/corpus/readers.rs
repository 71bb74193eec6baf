use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use mmt_corpus::{Dialogue, Result, check, read, read_lines_from, read_stream};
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

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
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
        "tsv" => json!({"format": name, "path": "a*", "columns": ["de", "en"]}),
        "dailydialog" => json!({"format": name, "path": "a*", "language": "en"}),
        _ => json!({"format": name, "path": "a*"}),
    }
}

#[test]
fn jsonl() {
    let text = r#"{"id": "d", "turns": [{"speaker": "A", "language": "en", "text": "a\tb\nc ", "translation": "x"}]}

{"topic": 1, "turns": [{"language": "de", "text": "y", "translation": ""}, {"language": "en", "text": ""}]}
"#;
    assert_reads(format("jsonl"), &[("a", text)], &[&["A:en:a\tb\nc:x"], &[":de:y:", ":en::"]]);
    let dialogues =
        read_stream("input", text.as_bytes(), &source(".".as_ref(), format("jsonl"))).unwrap();
    assert_eq!([&dialogues[0].id, &dialogues[1].id], ["d", "2"]);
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
    let text = "\"x\ta\n\t\nlost\t\ny\"\tb\tcredit\n";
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
fn plain_lines_keep_their_places() {
    let lines = read_lines_from("input", "\u{feff}Hi\r\n\n  \nBye".as_bytes()).unwrap();
    assert_eq!(lines, ["Hi", "", "  ", "Bye"]);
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
        ("tsv", b"x\ta\nsch\xf6n\tnice\n", "a:2: not UTF-8"),
        ("tsv", b"x\0\t\0a\0", "a:1: not UTF-8"),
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
    assert_refused(read_files(&format("tsv"), &[("b", "")]), "a*: no such file");
}

#[test]
fn unequal_sides_are_refused_with_both_counts() {
    let result =
        || read_files(&format("parallel"), &[("a.en", "a\nb\n"), ("a.de", "w\nx\ny\nz\n")]);
    assert_refused(result(), "a.en has 2 lines and ");
    assert_refused(result(), "a.de has 4;");
    let files = [("a.en", "a"), ("b.en", "b"), ("a.de", "x")];
    assert_refused(read_files(&format("parallel"), &files), "has 2 files and ");
}

#[test]
fn a_source_must_be_in_the_languages_of_the_job() {
    let written = json!({"format": "tsv", "path": "Cargo.toml", "columns": ["en", "zh"]});
    let result = check(&source(env!("CARGO_MANIFEST_DIR").as_ref(), written), &en_de());
    assert_refused(result, "Cargo.toml: text in \"zh\", but the languages are en and de");
}

#[test]
fn slices_divide_a_source_wherever_it_lies() {
    let text: String = (0..2000).map(|line| format!("{line}\tx\n")).collect();
    let lines = |slice: [f64; 2]| -> Vec<usize> {
        let mut written = format("tsv");
        written["slice"] = json!(slice);
        let dialogues = read_files(&written, &[("a", &text)]).unwrap();
        dialogues.iter().map(|dialogue| dialogue.turns[0].text.parse().unwrap()).collect()
    };
    let (most, rest) = (lines([0.0, 0.9]), lines([0.9, 1.0]));
    assert!((160..240).contains(&rest.len()), "{}", rest.len());
    let mut all = [most, rest].concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..2000));
}
