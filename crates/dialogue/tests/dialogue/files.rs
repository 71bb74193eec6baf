//! Files whose format is not given, as people have them.

mod archives;
mod markup;
mod plain;
mod records;
mod rows;
mod search;

use std::fs;
use std::path::Path;

use mmt_dialogue::{Dialogue, Reader, Result, Skipped};
use serde_json::{Value, json};

use crate::{assert_refused, en_de, source};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases");
const PAIRS: [&str; 2] = [
    "en:Your parcel left today.>Ihr Paket ging heute raus.",
    "en:Salt & pepper are free.>Salz & Pfeffer sind gratis.",
];

fn case(name: &str) -> Vec<u8> {
    fs::read(Path::new(CASES).join(name)).unwrap()
}

/// Reads one file with these options. `adjust` gets the reader of an English-German job.
fn scan(
    name: &str,
    bytes: impl AsRef<[u8]>,
    options: Value,
    adjust: fn(&mut Reader),
) -> Result<(Vec<Dialogue>, Skipped)> {
    let (folder, mut written) =
        (tempfile::tempdir().unwrap(), json!({"format": "auto", "path": name}));
    fs::write(folder.path().join(name), bytes).unwrap();
    written.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    let (source, languages, mut dialogues) = (source(folder.path(), written), en_de(), Vec::new());
    source.check_options().unwrap();
    let mut reader = Reader { keep_incomplete: true, ..Reader::new(&source, Some(&languages)) };
    adjust(&mut reader);
    let skipped = reader.scan(|dialogue| {
        dialogues.push(dialogue);
        Ok(())
    })?;
    Ok((dialogues, skipped))
}

/// Each dialogue as its turns, `speaker/language:text>translation`, with ` | ` between them.
fn show(dialogues: &[Dialogue]) -> Vec<String> {
    let turn = |turn: &mmt_dialogue::Turn| {
        let speaker = turn.speaker.as_ref().map(|name| format!("{name}/")).unwrap_or_default();
        let translation = turn.translation.as_ref().map(|it| format!(">{it}")).unwrap_or_default();
        format!("{speaker}{}:{}{translation}", turn.language, turn.text)
    };
    dialogues.iter().map(|it| Vec::from_iter(it.turns.iter().map(turn)).join(" | ")).collect()
}

/// What an English-German job reads.
fn read(name: &str, bytes: impl AsRef<[u8]>, options: Value) -> Result<Vec<String>> {
    Ok(show(&scan(name, bytes, options, |_| {})?.0))
}

/// What a command reads that is told no languages.
fn read_freely(name: &str, bytes: impl AsRef<[u8]>, options: Value) -> Result<Vec<String>> {
    Ok(show(&scan(name, bytes, options, |reader| reader.languages = None)?.0))
}

#[test]
fn the_same_pairs_come_with_the_same_ids_out_of_every_format() {
    let ids = |dialogues: &[Dialogue]| Vec::from_iter(dialogues.iter().map(|it| it.id.clone()));
    let mut first = None;
    for name in "pairs.tmx pairs.xlf pairs-wmt.xml pairs-translation.jsonl pairs.parquet pairs.tsv.xz pairs.zip".split(' ') {
        let (pairs, _) = scan(name, case(name), json!({}), |it| it.assumed = it.languages).unwrap();
        assert_eq!(show(&pairs), PAIRS, "{name}");
        assert!(pairs.iter().all(Dialogue::is_pair), "{name}");
        assert_eq!(*first.get_or_insert(ids(&pairs)), ids(&pairs), "{name}");
    }
    // Parquet has German first, which must not move a pair into another slice.
    for name in ["pairs.tmx", "pairs-translation.jsonl", "pairs.parquet"] {
        for name_there in [name, "download"] {
            let (pairs, _) =
                scan(name_there, case(name), json!({}), |it| it.languages = None).unwrap();
            assert_eq!(Some(ids(&pairs)), first, "{name}");
        }
    }
}

#[test]
fn a_job_does_not_guess_which_column_is_which_language() {
    let name = "pairs.tsv.xz";
    assert_refused(read(name, case(name), json!({})), "no header tells what its columns hold");
    assert_eq!(read(name, case(name), json!({"columns": ["en", "de"]})).unwrap(), PAIRS);
    assert_refused(read("a.csv", "source,target\na,x", json!({})), "give its `language:`");
    let name = "pairs-semicolon-3col.csv";
    let pairs = ["en:Hello, friend>Hallo Freund", "en:Good morning>Guten Morgen"];
    assert_eq!(read(name, case(name), json!({"columns": ["en", "de"]})).unwrap(), pairs);
}

#[test]
fn a_header_tells_the_format_and_the_columns() {
    let recognized = |contents: &str| {
        let file = tempfile::Builder::new().suffix(".CSV").tempfile().unwrap();
        fs::write(&file, contents).unwrap();
        let (source, job) =
            (source("/".as_ref(), json!({"format": "auto", "path": file.path()})), en_de());
        let found = Reader { assumed: Some(&job), ..Reader::new(&source, Some(&job)) }.recognize();
        found.map(|it| json!([it.format, it.columns, it.language]))
    };
    let export = json!({"dialogue": "Chat ID", "speaker": "Sender", "language": "Locale",
        "text": "Message", "translation": "Translation", "order": "Sent at"});
    let header = "Source,Sent at,Chat ID,Sender,Locale,Message,Translation\n";
    let from_excel = format!("\u{feff}Report of May\r\n\r\n{}", header.replace(',', ";"));
    for contents in [header, &from_excel, &header.replace(',', "\t")] {
        assert_eq!(recognized(contents).unwrap(), json!(["csv", export, null]));
    }
    for (contents, expected) in [
        ("source_language,source,reference,doc_id,sender\n", json!(["wmt-chat", null, null])),
        (
            "ticket,German,English\n",
            json!(["csv", {"dialogue": "ticket", "en": "English", "de": "German"}, null]),
        ),
        (
            "Message,Translation\n",
            json!(["csv", {"text": "Message", "translation": "Translation"}, "en"]),
        ),
        ("id,de,en\n", json!(["csv", ["en", "de"], null])),
        ("Good morning.,Guten Morgen.\n", json!(["csv", ["en", "de"], null])),
    ] {
        assert_eq!(recognized(contents).unwrap(), expected, "{contents}");
    }
    for (header, lack) in [
        ("Chat,Sender,Message,Translation", "the messages' languages"),
        ("Chat,Sender,Locale,Nachricht,Translation", "messages"),
    ] {
        assert_refused(
            recognized(&format!("Title\n{header}\n")),
            format!(":2: no column of {lack} in "),
        );
    }
}

#[test]
fn columns_are_picked_by_number_with_or_without_a_header() {
    let pairs = json!({"columns": {"de": 3, "en": 2}});
    for text in ["3,a,x\n2,b,y\n", "Title\nNo,English,German\n3,a,x\n2,b,y\n"] {
        assert_eq!(read("a.csv", text, pairs.clone()).unwrap(), ["de:x>a", "de:y>b"], "{text}");
    }
    let chats = |header: Value| json!({"columns": {"dialogue": 1, "language": 2, "text": 3}, "header": header});
    let rows = "7;en;Hi\n7;de;Hallo\n";
    for (text, header) in
        [(rows.into(), json!(null)), (format!("Vorgang;Sprache;Inhalt\n{rows}"), json!(true))]
    {
        assert_eq!(read("a.csv", text, chats(header)).unwrap(), ["en:Hi | de:Hallo"]);
    }
    assert_refused(read("a.csv", "7,en\n", chats(json!(null))), "no column \"3\"");
    // Headers that are numbers, as pandas writes them, keep their meaning.
    let named = json!({"columns": {"text": "0", "translation": "1"}, "language": "en"});
    assert_eq!(read("a.csv", "0,1\na,x\n", named).unwrap(), ["en:a>x"]);
}

#[test]
fn a_workbook_is_read_as_a_table() {
    let chat = "customer/de:Wo bleibt die Lampe?>Where is the lamp? | agent/en:It left today.>Sie ging heute raus.";
    assert_eq!(read("chat.xlsx", case("chat.xlsx"), json!({})).unwrap(), [chat]);

    assert_eq!(read("a.xlsx", case("chat-with-notes.xlsx"), json!({})).unwrap(), [chat]);

    let sheets = |options| read("a.xlsx", case("sheets.xlsx"), options);
    assert_refused(sheets(json!({})), r#"the sheets ["Notes", "Chats", "Pairs"]; pick one"#);
    assert_refused(sheets(json!({"sheet": "May"})), "no sheet \"May\"");
    assert_refused(sheets(json!({"sheet": "chats"})), "a.xlsx:7: a spreadsheet has rounded");
    let chat = "de:Wo bleibt die Lampe?>Where is the lamp? | en:Yes, \"two\"\nlamps.";
    assert_eq!(sheets(json!({"sheet": "2", "skip_bad_rows": true})).unwrap(), [chat]);
    for columns in [json!(["en", "de"]), json!({"en": 1, "de": 2})] {
        assert_eq!(sheets(json!({"sheet": "Pairs", "columns": columns})).unwrap(), PAIRS);
    }
}

#[test]
fn a_kind_of_file_that_is_not_read_is_named() {
    let cases: [(&str, &[u8], &str); 9] = [
        ("a.csv", b"%PDF-1.7\n%\xe2\xe3", "this is a PDF document"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1", "this is an old Office file"),
        ("a.ods", b"PK\x03\x04", "this is a spreadsheet other than xlsx"),
        ("a.docx", b"PK\x03\x04", "this is a word processor's document"),
        ("a.arrow", b"ARROW1\0\0", "this is an Arrow file"),
        ("a.po", b"msgid \"a\"", "this is a gettext catalogue"),
        ("a.xml", b"<?xml version=\"1.0\"?>\n<resources>", "XML that starts with <resources>"),
        ("a.sgm", &case("ref.de.sgm"), "whose two sides are read as `files`"),
        ("a.dat", b"a;x", "give `format:`"),
    ];
    for (name, bytes, kind) in cases {
        assert_refused(read(name, bytes, json!({})), kind);
    }
    let as_tsv = json!({"format": "tsv", "columns": ["en", "de"]});
    for (name, kind) in
        [("pairs.parquet", "Parquet"), ("pairs.tsv.xz", "name it .xz"), ("chat.xlsx", "zip")]
    {
        assert_refused(read("a", case(name), as_tsv.clone()), kind);
    }
    assert_refused(
        read("a.csv", "de,en\nx,a", json!({"sheet": "1"})),
        "sheet: not an option of csv",
    );
}

#[test]
fn a_file_with_a_changed_byte_or_cut_short_is_read_or_refused_by_name() {
    let names = "pairs.tmx pairs.xlf pairs-wmt.xml pairs.parquet pairs.tsv.xz pairs.zip chat.xlsx nested.json";
    for name in names.split(' ') {
        let whole = case(name);
        for place in (1..whole.len() - 2).step_by(whole.len() / 60) {
            let mut changed = whole.clone();
            changed[place] ^= 0x15;
            let read = |bytes: &[u8]| scan(name, bytes, json!({}), |it| it.assumed = it.languages);
            assert_refused(read(&whole[..place]), name);
            if let Err(error) = read(&changed) {
                assert_refused::<()>(Err(error), name);
            }
        }
    }
}
