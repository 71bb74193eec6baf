//! A `concat` model learns what only the German of a chat can tell it, and every command uses that.

use std::fs::File;
use std::path::Path;

use mmt_spec::Overrides;
use serde_json::{Value, json};

use crate::harness::{Workdir, assert_has, ended};
use crate::serve::Server;

const TRAINING: &str = "
name: target-context
languages: {source: en, target: de}
data: {chats: [{format: jsonl, path: train.jsonl}]}
vocabulary: {size: 400}
model: {width: 32, ffn: 64, heads: 2, layers: 2, dropout: 0, norm: pre}
optimizer: {learning_rate: 0.005, warmup: 30, schedule: linear, clip: 1}
resources: {device: cpu}
stages:
  - name: finetune
    steps: 500
    batch: {tokens: 256, shards: 1}
    context: {encoder: concat}
    losses: {chat: {task: translate, data: chats}}
";

const TEST: &str = "
name: test
languages: {source: en, target: de}
init: out/model
resources: {device: cpu}
data: {test: [{format: jsonl, path: test.jsonl}]}
evaluate: {data: test}
";

/// The English is the same whichever word the customer has for a car, and whichever form of address.
fn chat(noun: usize, form: usize) -> Value {
    let (car, it) = [("den Wagen", "ihn"), ("das Auto", "es"), ("die Karre", "sie")][noun];
    let (see, to_you, like) =
        [("Sehen Sie", "Ihnen", "Mögen Sie"), ("Siehst du", "dir", "Magst du")][form];
    let turn = |language, text: String, translation: String| json!({"language": language, "text": text, "translation": translation});
    json!({"turns": [
        turn("de", format!("{see} {car}?"), "Do you see the car?".into()),
        turn("en", "I give it to you.".into(), format!("Ich gebe {it} {to_you}.")),
        turn("en", "Do you like it?".into(), format!("{like} {it}?")),
    ]})
}

fn lines(chats: &[Value]) -> String {
    chats.iter().map(|chat| format!("{chat}\n")).collect()
}

#[test]
fn the_other_partys_words_decide_the_pronoun_and_the_formality() {
    let workdir = Workdir::new();
    let mut chats: Vec<_> = (0..6).map(|at| chat(at / 2, at % 2)).collect();
    let start = |chat: &Value| json!({"turns": chat["turns"].as_array().unwrap()[..2]});
    let starts: Vec<_> = chats.iter().map(start).collect();
    workdir.write("train.jsonl", (lines(&chats) + &lines(&starts)).repeat(40));
    // A model that read these references would go on in their wrong form and gender.
    let reference = |chat: &Value, turn: usize| chat["turns"][turn]["translation"].clone();
    let mut expected: Vec<_> =
        chats.iter().flat_map(|it| [1, 2].map(|at| reference(it, at))).collect();
    let mut misleading = chats[0].clone();
    misleading["turns"][1]["translation"] = reference(&chats[3], 1);
    chats.push(misleading);
    expected.extend_from_within(..2);
    workdir.write("test.jsonl", lines(&chats));
    workdir.write("train.yaml", TRAINING);
    workdir.write("test.yaml", TEST);
    workdir.ok("submit train.yaml --local --output out");

    let report = workdir.json("submit test.yaml --local --output tested");
    let translations = workdir.read("tested/translations/test.txt");
    assert_eq!(Vec::from_iter(translations.lines().map(Value::from)), expected);
    let (deployed, gold) = (&report["scores"]["test"], &report["scores"]["test"]["gold_context"]);
    assert_eq!([&deployed["context"], &gold["context"]], ["own", "gold"]);
    assert!(gold["chrf"].as_f64().unwrap() < deployed["chrf"].as_f64().unwrap(), "{report}");
    assert_eq!(workdir.ok("translate --model out/model --format jsonl test.jsonl"), translations);

    // Each incorrect reference is judged after the correct ones, and not after the other incorrect ones.
    workdir.write("correct.jsonl", lines(&chats[..1]));
    workdir.write("incorrect", "Ich gebe es dir.\nMagst du es?\n");
    let contrast =
        workdir.json("contrast out --ref correct.jsonl --format jsonl --incorrect incorrect");
    assert_eq!(contrast["systems"][0]["prefers_correct"], 2);

    the_caller_can_fix_the_formality(&workdir);

    let export = "export out/model exported --to ctranslate2";
    assert_has(&workdir.fails(2, export), "It would keep all its weights");
    workdir.ok(&format!("{export} --drop-context"));
    assert_has(&workdir.read("exported/README.md"), "trained to continue from earlier turns");
}

fn the_caller_can_fix_the_formality(workdir: &Workdir) {
    workdir.write("typed", "Do you see the car?\nI give it to you.\n");
    for (formality, first, second) in
        [("formal", "Sehen Sie", "Ihnen"), ("informal", "Siehst du", "dir")]
    {
        let options = format!("--model out/model --formality {formality}");
        let translated = workdir.ok(&format!("translate {options} --dialogue typed"));
        assert!(translated.starts_with(first) && translated.contains(second), "{translated}");
        let mut chat = workdir.mmtctl(&format!("chat {options}"));
        let output = chat.stdin(File::open(workdir.path("typed")).unwrap()).output().unwrap();
        assert_eq!(ended(output, 0).0, translated);
    }
    let server = Server::start(workdir, "--model out/model --formality formal");
    for (formality, start) in [(json!(null), "Sehen Sie"), (json!("informal"), "Siehst du")] {
        let answer = server.ok(json!({"text": "Do you see the car?", "formality": formality}));
        assert_has(answer["translation"].as_str().unwrap(), start);
    }
    let flat = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/trained");
    let refusal = workdir.fails(2, &format!("translate --model {flat} --formality formal typed"));
    assert_has(&refusal, "cannot be told the formality");
}

#[test]
fn init_writes_the_published_sentence_recipe_for_chats_and_for_pairs() {
    let workdir = Workdir::new();
    let chats = (0..40).map(|id| json!({"id": id, "turns": chat(id % 3, id % 2)["turns"]}));
    workdir.write("chats.jsonl", lines(&Vec::from_iter(chats)));
    workdir.write("pairs.tsv", String::from_iter((0..40).map(|n| format!("No. {n}\tNr. {n}\n"))));
    let settings = |path: &Path| {
        let overrides = Overrides { data_dir: Some(workdir.path("")), ..Overrides::default() };
        let job = mmt_spec::load(path, &overrides).unwrap().job().clone();
        let stage = job.stages[0].clone();
        let rest = (stage.batch, stage.dropout, job.optimizer.learning_rate, job.augment);
        (stage.context, rest)
    };
    let published = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs/published");
    for (file, folder) in [("chats.jsonl", "chats"), ("pairs.tsv", "pairs")] {
        let notes = workdir.fails(0, &format!("init {folder} --from {file} --languages en,de"));
        assert_has(&notes, "learns de to en from your turns alone");
        let written = settings(&workdir.path(&format!("{folder}/job.yaml")));
        assert_eq!(written, settings(&published.join("t5-small-bcontrast.yaml")));
    }
}
