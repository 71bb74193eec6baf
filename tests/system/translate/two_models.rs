//! `--reverse-model`, with lone turns of the other party and other spellings of the languages.

use serde_json::{Value, json};

use super::lines;
use crate::harness::Workdir;

const LONE_TURN: &str = include_str!("../../cases/lone-turn.jsonl");
const LONE_TURN_TEST: &str = include_str!("../../cases/lone-turn-test.jsonl");
const ONE_TURN_CHAT: &str = include_str!("../../cases/export-one-turn-chat.csv");
const REVERSE: &str = "--reverse-model back/model";

/// `out/model` translates `en` to `de`.
pub fn check(workdir: &Workdir) {
    // Its job spells both languages otherwise.
    let corpus = workdir.ok("data convert --job tiny.yaml --data chat");
    workdir.write("chat.jsonl", corpus);
    let job = "
        name: back
        languages: {source: deu, target: en-GB}
        resources: {device: cpu}
        vocabulary: {size: 500}
        model: {width: 32, ffn: 32, heads: 2, layers: 1}
        optimizer: {learning_rate: 0.005, warmup: 20}
        data: {chat: [{format: jsonl, path: chat.jsonl}]}
        stages:
          - name: only
            steps: 60
            batch: {tokens: 256, shards: 1}
            losses: {sent: {task: translate, data: chat}}";
    workdir.write("back.yaml", job);
    workdir.ok("submit back.yaml --local --output back");

    a_lone_turn_shifts_no_translation(workdir);
    a_chat_of_one_turn_is_no_sentence_pair(workdir);
    an_evaluation_keeps_each_translation_on_its_turn(workdir);
    any_spelling_of_a_language_will_do(workdir);
}

fn a_lone_turn_shifts_no_translation(workdir: &Workdir) {
    let expected = lines(workdir, "--format jsonl", LONE_TURN);
    assert!(expected.len() == 2 && expected[0] != expected[1], "{expected:?}");
    assert_eq!(lines(workdir, &format!("--format jsonl {REVERSE}"), LONE_TURN), expected);

    let filled = lines(workdir, &format!("--format jsonl --fill {REVERSE}"), LONE_TURN);
    let [lone, chat] = [0, 1].map(|at| serde_json::from_str::<Value>(&filled[at]).unwrap());
    assert_eq!(lone, json!({"turns": [{"language": "de", "text": "Hallo"}]}));
    assert_eq!([0, 1].map(|at| chat["turns"][at]["translation"].as_str().unwrap()), *expected);
}

fn a_chat_of_one_turn_is_no_sentence_pair(workdir: &Workdir) {
    let expected = lines(workdir, "", "Hey, does the bicycle arrive on Tuesday?");
    let csv =
        "--format csv --columns dialogue=Chat,language=Locale,text=Message,translation=Translation";
    assert_eq!(lines(workdir, csv, ONE_TURN_CHAT), expected);
    assert_eq!(lines(workdir, &format!("{csv} {REVERSE}"), ONE_TURN_CHAT), expected);
}

fn an_evaluation_keeps_each_translation_on_its_turn(workdir: &Workdir) {
    // The model's own translations are the references, so the right score is 100.
    let filled = lines(workdir, "--format jsonl --fill", LONE_TURN_TEST);
    workdir.write("test.jsonl", filled.join("\n"));
    let job = "
        name: lone
        languages: {source: EN, target: de-DE}
        init: out/model
        resources: {device: cpu}
        data: {test: [{format: jsonl, path: test.jsonl}]}
        evaluate: {data: test, beam: 1, reverse_model: back/model}";
    workdir.write("lone.yaml", job);
    let report = workdir.json("submit lone.yaml --local --output lone");
    let translations = workdir.read("lone/translations/test.txt");
    assert_eq!(
        Vec::from_iter(translations.lines()),
        lines(workdir, "--format jsonl", LONE_TURN_TEST)
    );
    let scores = &report["scores"]["test"];
    assert!(scores["bleu"].as_f64().unwrap() > 99.99, "{scores}");
    assert_eq!(scores["context"], "reverse-model");
    assert!(workdir.read("lone/references/test.jsonl").contains(r#""language":"de-DE""#));
}

fn any_spelling_of_a_language_will_do(workdir: &Workdir) {
    let chat = |german: &str, english: &str| {
        let question = json!({"language": german, "text": "Hey, kommt die Tasche am Freitag?"});
        let answer = json!({"language": english, "text": "Certainly, it arrives on Friday."});
        json!({"turns": [question, answer]}).to_string()
    };
    let options = format!("--format jsonl {REVERSE}");
    let (expected, warnings) = super::translate(workdir, &options, chat("de", "en"), 0);
    assert!(expected.len() == 1 && !warnings.contains("lack part of their context"), "{warnings}");
    for (german, english) in [("de-DE", "en_US"), ("DE", "EN"), ("deu", "eng")] {
        assert_eq!(lines(workdir, &options, chat(german, english)), expected);
        let filled = lines(workdir, &format!("{options} --fill"), chat(german, english));
        let mut whole: Value = serde_json::from_str(&chat(german, english)).unwrap();
        whole["turns"][1]["translation"] = expected[0].clone().into();
        assert_eq!(serde_json::from_str::<Value>(&filled[0]).unwrap(), whole);
    }
}
