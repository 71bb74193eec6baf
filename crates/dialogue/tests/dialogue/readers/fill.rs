//! Files written back with translations.

use mmt_dialogue::{Dialogue, Filler, Lines, Result};
use mmt_spec::Languages;
use serde_json::{Value, json};

use super::format;
use super::tables::{BMELD, EXPORT, export};
use crate::{assert_refused, source};

/// With a model that puts a text in angle brackets, unless it starts with `=`.
pub fn fill(written: Value, bytes: &[u8], [from, to]: [&str; 2]) -> Result<String> {
    let source = source(".".as_ref(), written);
    let languages = Languages { source: from.into(), target: to.into() };
    let model = |text: &str| if text.starts_with('=') { text.into() } else { format!("<{text}>") };
    let translate = |dialogues: &[Dialogue]| -> Result<_> {
        let spoken = dialogues.iter().flat_map(|dialogue| dialogue.spoken_in(from));
        Ok(spoken.map(|(text, _)| model(text)).collect())
    };
    let mut filled = String::new();
    let write = |text: &str| {
        filled.push_str(text);
        Ok(())
    };
    let lines = Lines::new("a", bytes, source.encoding())?;
    Filler { source: &source, languages: &languages, translate, write }.fill(lines)?;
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
