//! Files written back with translations.

use mmt_dialogue::{Dialogue, Result, TurnId};
use mmt_spec::Languages;
use serde_json::{Value, json};

use super::tables::{BMELD, EXPORT, export};
use super::{case, format};
use crate::{assert_refused, source};

/// With a model that puts a text in angle brackets, unless it starts with `=`.
pub fn fill(written: Value, bytes: &[u8], [from, to]: [&str; 2]) -> Result<String> {
    let source = source(".".as_ref(), written);
    let languages = Languages { source: from.into(), target: to.into() };
    let model = |text: &str| if text.starts_with('=') { text.into() } else { format!("<{text}>") };
    let translate = |dialogues: &[Dialogue]| -> Result<_> {
        let spoken = dialogues.iter().enumerate().flat_map(|(dialogue, chat)| {
            let answer =
                move |turn: usize| (TurnId { dialogue, turn }, model(&chat.turns[turn].text));
            chat.spoken_turns(from).map(answer)
        });
        // The order of the answers must not matter.
        Ok(Vec::from_iter(spoken).into_iter().rev().collect())
    };
    let mut filled = String::new();
    let write = |text: &str| {
        filled.push_str(text);
        Ok(())
    };
    mmt_dialogue::fill(&source, &languages, Some(("a", bytes)), translate, write)?;
    Ok(filled)
}

fn en_de(written: Value, text: &str) -> String {
    fill(written, text.as_bytes(), ["en", "de"]).unwrap()
}

#[test]
fn jsonl_keeps_its_own_keys_and_the_other_party() {
    let pair = r#"{"turns":[{"language":"de","text":"x","translation":"gold"}]}"#;
    let chat =
        r#"{"topic":[1],"turns":[{"language":"de","text":"y"},{"text":"a","language":"en"}]}"#;
    let filled = chat.replace(r#""en"}"#, r#""en","translation":"<a>"}"#);
    let many = |chat| format!("{pair}\n{chat}\n").repeat(700);
    assert_eq!(en_de(format("jsonl"), &many(chat)), many(&filled));
}

#[test]
fn every_other_value_stays_as_it_was_written() {
    let big = case("fill-big-id.jsonl");
    assert_eq!(
        en_de(format("jsonl"), &big),
        big.replace("\"Hey\"", r#""Hey","translation":"<Hey>""#)
    );

    let jsonl = "\r\n{ \"n\": 1E400, \"turns\": [ {\"translation\": null, \"language\": \"EN-us\", \
        \"text\": \"\\u0061\"} ] }\r\n";
    assert_eq!(en_de(format("jsonl"), jsonl), jsonl.replace("null", "\"<a>\""));

    let json = "{\"z\": [\n\t{\"n\": 123456789012345678901, \"speaker\": \"agent\",\n\
        \"source\": \"a\", \"target\": null, \"p\": 19.90}]}\n";
    assert_eq!(en_de(format("bcontrast"), json), json.replace("null", "\"<a>\""));

    let header = "\"Chat ID\",Who,Lang,Message,Human,At\r\n";
    let csv = format!(
        "\n{header}\"007\", al,eng,a,old,1,,\r\n,,,,,\n\n{header}007,bo,DE,\"x\r\ny\",\"\",2\r\n"
    );
    assert_eq!(en_de(export("csv"), &csv), csv.replace("old", "<a>"));
}

#[test]
fn a_translation_that_is_missing_or_misplaced_is_an_error() {
    let (source, languages) = (source(".".as_ref(), format("jsonl")), crate::en_de());
    for answered in [&[(1, 0)][..], &[(0, 0), (1, 0)], &[(1, 0), (1, 0)]] {
        let text = case("lone-turn.jsonl");
        let stream = Some(("a", text.as_bytes()));
        let answer = |&(dialogue, turn)| (TurnId { dialogue, turn }, "x".to_owned());
        let translate = |_: &[Dialogue]| Ok(answered.iter().map(answer).collect());
        let filled = mmt_dialogue::fill(&source, &languages, stream, translate, |_| Ok(()));
        assert_refused(filled, "not of this file's turns");
    }
}

#[test]
fn bcontrast_changes_only_in_its_targets() {
    let file = |target| {
        let turn = |speaker, target| json!({"utteranceID": 0, "speaker": speaker, "source": "ä", "target": target});
        json!({"z": [turn("customer", ""), turn("agent", target)], "y": [turn("agent", target)]})
    };
    let filled = en_de(format("bcontrast"), &file("").to_string());
    assert_eq!(
        serde_json::from_str::<Value>(&filled).unwrap().to_string(),
        file("<ä>").to_string()
    );
}

#[test]
fn a_table_keeps_its_rows_title_delimiter_and_line_ends() {
    let filled = EXPORT.replace(",z,", ",<c>,").replace(",,9", ",\"<a\n\tb>\",9");
    assert_eq!(en_de(export("csv"), EXPORT), filled);

    let columns = json!({"dialogue": "chat", "text": "text"});
    let written = json!({"format": "csv", "columns": columns, "language": "en"});
    assert_eq!(
        en_de(written, "\u{feff}March\r\nchat;text\r\n1;a, b\r\n1;=1+1\r\n"),
        "\u{feff}March\r\nchat;text;translation\r\n1;a, b;<a, b>\r\n1;=1+1; =1+1\r\n"
    );

    let blind = "source_language,source,doc_id,sender\nen,a,d,agent\nde,x,d,customer\n";
    let filled =
        "source_language,source,doc_id,sender,reference\nen,a,d,agent,<a>\nde,x,d,customer,\n";
    assert_eq!(en_de(format("wmt-chat"), blind), filled);
}

#[test]
fn the_column_that_translation_names_is_added() {
    let columns = json!({"dialogue": "Chat", "language": "Locale", "text": "Message", "translation": "MT, new"});
    assert_eq!(
        en_de(json!({"format": "csv", "columns": columns}), &case("fill-no-column.csv")),
        "Chat,Locale,Message,\"MT, new\"\n1,en,\"Hey, does the bag arrive on Thursday?\",\"<Hey, does the bag arrive on Thursday?>\"\n"
    );
    let numbered =
        json!({"format": "csv", "columns": {"dialogue": 1, "text": 2}, "language": "en"});
    assert_eq!(en_de(numbered, "7,a\n7,b\n"), "7,a,<a>\n7,b,<b>\n");
}

#[test]
fn rows_that_are_left_out_stay_as_they_are() {
    let text = "Chat,Lang,Text,Translation\n1,en,a,\n1,,left,\n2,en,b,\n2,fr,q,\n";
    assert_refused(fill(json!({"format": "csv"}), text.as_bytes(), ["en", "de"]), "2 bad rows");
    assert_eq!(
        en_de(json!({"format": "csv", "skip_bad_rows": true}), text),
        text.replace("a,", "a,<a>")
    );

    let line =
        r#"{"turns":[{"speaker":"bot","language":"en","text":"a"},{"language":"en","text":"b"}]}"#;
    let no_bot = json!({"format": "jsonl", "where": {"speaker": {"not": "bot"}}});
    assert_eq!(en_de(no_bot, line), line.replace(r#""b"}"#, r#""b","translation":"<b>"}"#) + "\n");
}

#[test]
fn a_line_break_stays_in_a_tsv_file() {
    let columns = json!({"dialogue": "chat", "text": "text"});
    let written = json!({"format": "tsv", "columns": columns, "language": "en"});
    assert_eq!(
        en_de(written, "chat\ttext\n1\t\"a\nb\"\n1\tc\n"),
        "chat\ttext\ttranslation\n1\t\"a\nb\"\t\"<a\nb>\"\n1\tc\t<c>\n"
    );
}

#[test]
fn bmeld_is_filled_in_the_column_of_the_target_language() {
    let fill =
        |languages| fill(format("bmeld"), &encoding_rs::GBK.encode(BMELD).0, languages).unwrap();
    assert_eq!(fill(["en", "zh"]), format!("\u{feff}{}", BMELD.replace("是", "<Yes>")));
    let english = BMELD.replace("\"Well, is it?\"", "<好，吗？>").replace("No,", "<不>,");
    assert_eq!(fill(["zh", "en"]), format!("\u{feff}{english}"));
}

#[test]
fn a_format_with_no_place_for_translations_is_refused() {
    assert_refused(fill(format("dailydialog"), b"a __eou__", ["en", "de"]), "mmtctl data convert");
}
