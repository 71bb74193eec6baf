//! `csv`, `tsv`, `bmeld` and `wmt-chat`.

use mmt_dialogue::Reader;
use serde_json::{Value, json};

use super::{assert_reads, case, format, read_files};
use crate::assert_refused;

pub const EXPORT: &str = "\
Chat ID,Who,Lang,Message,Human,At
7,bo,de-DE,\"x, \"\"y\"\"\",b,10
8,al,en,c,z,1
7,al,en,\"a\n\tb\",,9
";

const DIALOGUES: &[&[&str]] = &[&["al:en:a\n\tb:", "bo:de:x, \"y\":b"], &["al:en:c:z"]];

pub fn export(format: &str) -> Value {
    let columns = json!({
        "dialogue": "Chat ID", "speaker": "Who", "language": "Lang",
        "text": "Message", "translation": "Human", "order": "At",
    });
    json!({"format": format, "path": "a*", "columns": columns, "language_map": {"de-DE": "de"}})
}

#[test]
fn an_export_reads_alike_however_a_spreadsheet_saved_it() {
    let (header, rows) = EXPORT.split_once('\n').unwrap();
    let semicolons = EXPORT.replace(',', ";").replace("x;", "x,");
    for text in [
        EXPORT.to_owned(),
        format!("sep=;\n{semicolons}"),
        semicolons.replace(';', "\t"),
        format!("{}\n{rows}", header.to_uppercase()),
        format!("chat_id , who,\"LANG\",message,human,at,,\n{rows}"),
        format!("Chats of \"March\",,,,,\n\n,,,,,\n{EXPORT},,,,,\n"),
        EXPORT.replace("8,al,en,c,z,1\n", &format!("\n{header}\n 8, al, en, \"c\" , z, 1,,\n")),
    ] {
        assert_reads(export("csv"), &[("a", &text)], DIALOGUES);
    }
}

#[test]
fn quotes_in_a_tsv_export_are_text() {
    let text = "Chat ID\tWho\tLang\tMessage\tHuman\tAt\n1\tal\ten\t\"a\t\t1\n1\tbo\ten\tb\"\t\t2\n";
    assert_reads(export("tsv"), &[("a", text)], &[&["al:en:\"a:", "bo:en:b\":"]]);
    // Unless the header shows that the file quotes its cells.
    let quoted = EXPORT.replace("Who", "\"Who\"").replace(',', "\t").replace("x\t", "x,");
    assert_reads(export("tsv"), &[("a", &quoted)], DIALOGUES);
}

#[test]
fn an_export_may_name_only_some_columns() {
    let columns = json!({"text": "English", "translation": "German"});
    let written = json!({"format": "csv", "path": "a*", "columns": columns, "language": "en"});
    let text = "German,Note,English\nx,,a\n,,lost\ny,,b\n";
    assert_reads(written, &[("a", text)], &[&[":en:a:x"], &[":en:b:y"]]);
}

#[test]
fn turns_are_ordered_by_number_or_by_time() {
    for [early, late] in [
        ["9", "10"],
        ["-1.5", "1e-3"],
        ["1234567890123456788", "1234567890123456789"],
        ["2024-01-31T10:00:00Z", "2024-01-31T10:00:00.5Z"],
        ["2024-01-31 10:30:00+02:00", "2024-01-31T09:00:00Z"],
        ["2024-01-31 9:05", "2024-01-31 10:00:01"],
        ["31.12.2023 23:59", "2024/1/1 00:00:00"],
        ["2023-12-31", "2024-01-01T00:00"],
    ] {
        let text = format!("Chat ID,Who,Lang,Message,Human,At\n1,,en,b,,{late}\n1,,en,a,,{early}");
        assert_reads(export("csv"), &[("a", &text)], &[&[":en:a:", ":en:b:"]]);
    }
}

#[test]
fn a_broken_export_is_refused_with_the_line_and_cause() {
    for (old, new, expected) in [
        ("Message", "Text", "a:1: the header has no column \"Message\"; it reads [\"Chat ID\", "),
        ("At\n", "At,who,WHO\n", "a:2: the row has 6 cells, and the header 8"),
        ("At\n", "At,Who\n", "a:1: the header has more than one column \"Who\""),
        ("en,c,", "en,c, d,", "a:3: the row has 7 cells, and the header 6; a cell that holds ','"),
        ("en,c,", "en,c\nd,", "a:3: the row has 4 cells"),
        (
            "en,c,",
            "en,\"c,",
            "a:3: a cell that starts with a quote has text after its end on line 4",
        ),
        ("en,c,", "en,\"c\" d,", "a:3: a cell that starts with a quote has text after its end"),
        ("b\",,9", "b,,9", "a:4: a cell that starts with a quote is never closed"),
        ("8,al", ",al", "a:3: the row names no dialogue"),
        ("8,al", "1.23457E+18,al", "a:3: a spreadsheet has rounded the dialogue's id"),
        ("z,1", "z,2024-01-31", "a:3: `order` has both numbers and times"),
        ("en,c,", ",c,", "a:3: the row names no language"),
        ("z,1", "z,soon", "a:3: `order` takes numbers, or times such as"),
        ("z,1", "z,01-02-24", "a:3: `order` takes numbers"),
        (EXPORT, "\n", "a: no header row"),
    ] {
        assert_refused(read_files(&export("csv"), &[("a", EXPORT.replace(old, new))]), expected);
    }
}

fn by_order(order: &str) -> Value {
    let columns =
        json!({"dialogue": "Chat", "language": "Locale", "text": "Message", "order": order});
    json!({"format": "csv", "path": "a*", "columns": columns})
}

#[test]
fn turns_with_equal_times_follow_the_direction_of_the_file() {
    let tied = "2,agent,en,b,31.01.2024 09:00\n2,agent,en,a,31.01.2024 09:00\n";
    let newest_first = case("export-newest-first.csv") + tied;
    let (long, short): (&[_], &[_]) =
        (&[":en:first:", ":en:second:", ":en:third:"], &[":en:a:", ":en:b:"]);
    assert_reads(by_order("Sent at"), &[("a", &newest_first)], &[long, short]);
    let mut lines: Vec<_> = newest_first.lines().collect();
    lines[1..].reverse();
    assert_reads(by_order("Sent at"), &[("a", &lines.join("\n"))], &[short, long]);
}

#[test]
fn a_mark_in_a_number_is_read_as_the_column_uses_it_or_refused() {
    let text = case("export-order-thousands.csv");
    for text in [text.clone(), text.replace('.', ",")] {
        assert_refused(read_files(&by_order("Nr"), &[("a", text)]), "a:3: `order` is ambiguous");
    }
    for (other, expected) in [("1.000.000", ["first", "second"]), ("0.5", ["second", "first"])] {
        let read = read_files(&by_order("Nr"), &[("a", format!("{text}2;en;x;{other}"))]).unwrap();
        assert!(read[0].turns.iter().map(|turn| &turn.text).eq(expected), "{other}");
    }
    for [early, late] in [["1.000", "2.000"], ["999", "1 000"], ["1,5", "10"]] {
        let text = format!("Chat;Locale;Message;Nr\n1;en;b;{late}\n1;en;a;{early}");
        assert_reads(by_order("Nr"), &[("a", &text)], &[&[":en:a:", ":en:b:"]]);
    }
}

#[test]
fn a_chat_of_one_turn_is_no_sentence_pair() {
    let columns = json!({
        "dialogue": "Chat", "language": "Locale", "text": "Message", "translation": "Translation",
    });
    let written = json!({"format": "csv", "path": "a*", "columns": columns});
    let chats = read_files(&written, &[("a", case("export-one-turn-chat.csv"))]).unwrap();
    assert_eq!(chats.iter().flat_map(|chat| chat.spoken_in("en")).count(), 1);
}

#[test]
fn a_tsv_export_from_a_spreadsheet_loses_its_quoting() {
    let text = EXPORT.replace(',', "\t").replace("x\t", "x,").replace("a\n\tb", "a\nb");
    let expected: &[&[&str]] = &[&["al:en:a\nb:", "bo:de:x, \"y\":b"], DIALOGUES[1]];
    assert_reads(export("tsv"), &[("a", &text)], expected);
}

#[test]
fn a_wmt_row_is_translated_into_the_other_language_and_no_third() {
    let text = "source_language,target_language,source,reference,doc_id,sender\n\
        en,DE,a,x,d,agent\nde-DE,en,y,b,d,customer\nen,fr,c,z,e,agent\n";
    let (source, job) = (crate::source(".".as_ref(), format("wmt-chat")), crate::en_de());
    for languages in [Some(&job), None] {
        let read = Reader::new(&source, languages).scan_stream("a", text.as_bytes(), |_| Ok(()));
        assert_refused(read, "a:4: the row translates en into fr");
    }
}

pub const BMELD: &str = "\
Sr No .,Utterance,Speaker,Dialogue_ID,Utterance_ID,Target,,
1,\"Well, is it?\",Ross,0,0,好，吗？,,1
2,Yes,Ross and Joey,0,1,是,,
3,No,Rachel,4,0,不,,
";

#[test]
fn bmeld_is_in_gb18030_unless_it_has_a_bom() {
    let expected: [&[_]; 2] =
        [&["Ross:zh:好，吗？:Well, is it?", "Ross and Joey:en:Yes:是"], &["Rachel:zh:不:No"]];
    let expected = expected.map(|turns| crate::dialogue(turns).turns);
    let with_bom = format!("\u{feff}{BMELD}");
    for bytes in [&encoding_rs::GBK.encode(BMELD).0, with_bom.as_bytes()] {
        let dialogues = read_files(&format("bmeld"), &[("a", bytes)]).unwrap();
        assert!(dialogues.iter().map(|dialogue| &dialogue.turns).eq(&expected), "{dialogues:?}");
    }
    assert_refused(read_files(&format("bmeld"), &[("a", BMELD)]), "not gb18030 text");
}

#[test]
fn a_wmt_dialogue_is_a_run_of_rows() {
    let of_2022 = "doc_id,source_language,target_language,source_segment,pe_segment,\
        translation_direction\nd,de,en,x,a,customer\nd,en,de,b,y,customer\ne,en,de,c,z,agent\n\
        d,en,de,d,w,agent\n";
    let of_2024 = "source_language,target_language,source,reference,doc_id,client_id,sender\n\
        de,en,x,a,d,k,customer\nen,de,b,y,d,k,customer\nen,de,c,z,e,k,agent\nen,de,d,w,d,k,agent\n";
    let expected: [&[_]; 3] =
        [&["customer:de:x:a", "customer:en:b:y"], &["agent:en:c:z"], &["agent:en:d:w"]];
    for text in [of_2022, of_2024] {
        assert_reads(format("wmt-chat"), &[("a", text)], &expected);
    }
    let blind = "source_language,source,doc_id,sender\nde,x,d,customer\n";
    assert_reads(format("wmt-chat"), &[("a", blind)], &[&["customer:de:x:"]]);
}
