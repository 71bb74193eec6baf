//! The options that say what a translation must keep, how it is chosen, and what is told of it.

use serde_json::{Value, json};

use super::{CHAT, as_jsonl, lines, translate};
use crate::harness::{Workdir, assert_has, ended};

/// `out/model` translates `en` to `de`, and `back/model` the other way.
pub fn check(workdir: &Workdir) {
    line_breaks_stay_where_the_output_can_hold_them(workdir);
    terms_and_patterns_come_through(workdir);
    details_tell_of_each_translation(workdir);
    either_direction_can_be_asked_for(workdir);
}

fn parsed(line: &str) -> Value {
    serde_json::from_str(line).unwrap()
}

fn line_breaks_stay_where_the_output_can_hold_them(workdir: &Workdir) {
    let turn = "Thank you.\n\n- Yes, it does.";
    let [plain, json] = ["", "--json"]
        .map(|flag| lines(workdir, &format!("--format jsonl {flag}"), as_jsonl(&[turn])));
    let json = parsed(&json[0]);
    let translation = json.as_str().unwrap();
    assert_has(translation, "\n\n- ");
    assert_eq!(plain, [translation.replace("\n\n", " ")]);

    let filled = lines(workdir, "--format jsonl --fill", as_jsonl(&[turn]));
    assert_eq!(parsed(&filled[0])["turns"][0]["translation"], translation);
    let options = "--format csv --columns dialogue=Chat,text=Text --fill";
    let filled = lines(workdir, options, format!("Chat,Text\n1,\"{turn}\"\n")).join("\n");
    let row = csv::Reader::from_reader(filled.as_bytes()).into_records().next().unwrap().unwrap();
    assert_eq!(&row[2], translation);
}

fn terms_and_patterns_come_through(workdir: &Workdir) {
    let text = "Does the bag arrive with §fragile§ from https://example.org/a?";
    let kept = |options| {
        let translation = lines(workdir, options, text).remove(0);
        ["Rucksack", "§fragile§", "https://example.org/a"].map(|it| translation.matches(it).count())
    };
    workdir.write("terms.csv", "\u{feff}German;English\r\nRucksack;bag\r\n");
    assert_eq!(kept("--no-protect"), [0, 0, 0]);
    assert_eq!(kept(""), [0, 0, 1]);
    assert_eq!(kept("--precision int8 --glossary terms.csv"), [1, 0, 1]);
    assert_eq!(kept("--glossary terms.csv --pattern §[a-z]+§"), [1, 1, 1]);
    assert_eq!(
        kept("--glossary terms.csv --pattern §[a-z]+§ --mbr --ensemble out/model"),
        [1, 1, 1]
    );

    workdir.write("french.csv", "en,fr\nbag,sac\n");
    for (options, problem) in [
        ("--glossary french.csv", "french.csv"),
        ("--pattern (", "--pattern"),
        ("--precision int4", "f32, bf16, int8"),
        ("--no-protect --glossary terms.csv", "cannot be used with"),
        ("--ensemble back/model", "back/model"),
    ] {
        assert_has(&translate(workdir, options, text, 2).1, problem);
    }
}

fn details_tell_of_each_translation(workdir: &Workdir) {
    let mut chat = parsed(&as_jsonl(&CHAT));
    chat["id"] = "ticket-7".into();
    workdir.write("input", chat.to_string());
    let run = |flag| {
        let command =
            format!("translate --model out/model --device cpu --format jsonl input {flag}");
        Vec::from_iter(ended(workdir.mmtctl(&command).output().unwrap(), 0).0.lines().map(parsed))
    };
    let (translations, details) = (run("--json"), run("--details"));
    assert_eq!(details.len(), CHAT.len());
    for (turn, line) in details.iter().enumerate() {
        let found = ["dialogue", "turn", "text", "translation", "context"].map(|key| &line[key]);
        let expected = json!(["ticket-7", turn, CHAT[turn], translations[turn], CHAT[..turn]]);
        assert_eq!(json!(found), expected);
        let confidence = line["confidence"].as_f64().unwrap();
        assert!(0.0 < confidence && confidence < 1.0, "{line}");
        let other = line["alternatives"][0]["text"].as_str().unwrap();
        assert_ne!(line["translation"], other);
    }
}

fn either_direction_can_be_asked_for(workdir: &Workdir) {
    let german = "Hey, kommt die Tasche am Freitag?";
    workdir.write("input", german);
    let expected = workdir.ok("translate --model back/model --device cpu --beam 1 input");
    let back = "--reverse-model back/model --languages de,en";
    let pair = json!({"turns": [{"language": "en", "text": "Hi", "translation": german}]});
    let chat =
        json!({"turns": [{"language": "de", "text": german}, {"language": "en", "text": "Hi"}]});
    assert_eq!(lines(workdir, back, german), [expected.trim_end()]);
    let both = lines(workdir, &format!("{back} --format jsonl"), format!("{pair}\n{chat}"));
    assert_eq!(both, [expected.trim_end(); 2]);
    let (_, error) = translate(workdir, "--languages de,en", german, 2);
    assert_has(&error, "that model translates en to de, and this needs de to en");
}
