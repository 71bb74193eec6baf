//! Jobs that build on derived corpora, saved models and other jobs.

use std::fs;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, ended, hashes, of_stages};

/// `extra` is English dialogues with the German of the first stage's model.
const EN_DE: &str = "
extends: tiny.yaml
data:
  english: [{format: jsonl, path: english.jsonl}]
  extra: [{translate: english, with: pretrain}]
  similar: [{retrieve: pairs, like: chat, limit: 20}]
stages:
  - {name: pretrain, steps: 100}
  - {name: finetune, losses: {nct: {data: [chat, extra, similar]}}}";

const DE_EN: &str = "
extends: en-de.yaml
languages: {source: de, target: en}
data: {extra: [{translate: english, with: {job: en-de.yaml, stage: pretrain}}]}";

fn write_jobs(workdir: &Workdir) {
    let things =
        ["lamp", "chair", "table", "clock", "sofa", "mirror", "bed", "desk", "shelf", "rug"];
    let turn = |speaker, text| json!({"speaker": speaker, "language": "en", "text": text});
    let dialogues = things.map(|thing| {
        let lines = [format!("I bought a {thing}."), format!("Is the {thing} new?")];
        let [first, second] = lines;
        let last = format!("The {thing} is old.");
        json!({"turns": [turn("A", first), turn("B", second), turn("A", last)]}).to_string()
    });
    workdir.write("english.jsonl", dialogues.join("\n"));
    workdir.write("en-de.yaml", EN_DE);
    workdir.write("de-en.yaml", DE_EN);
}

/// The lines of a job's log that begin with the task's name.
fn log_of(workdir: &Workdir, report: &Value, task: &str) -> Vec<String> {
    let log = workdir.ok(&format!("logs {}", report["job"].as_str().unwrap()));
    log.lines().filter(|line| line.contains(&format!("[{task}"))).map(String::from).collect()
}

fn count(lines: &[String], wanted: &str) -> usize {
    lines.iter().filter(|line| line.contains(wanted)).count()
}

#[test]
fn derived_corpora_are_made_once_and_alike_on_any_devices() {
    let alone = Cluster::start(&[1], 1);
    write_jobs(&alone);
    let first = alone.json("submit en-de.yaml --wait");
    assert_eq!(first["data"]["extra"]["turns"], 30, "{first}");
    assert_eq!(count(&log_of(&alone, &first, "translate:extra"), "done in"), 8);

    let cluster = Cluster::start(&[2, 1], 1);
    write_jobs(&cluster);
    let spread = cluster.json("submit en-de.yaml --wait");
    assert_eq!(hashes(&spread), hashes(&first));
    let chunks = log_of(&cluster, &spread, "translate:extra");
    assert!(count(&chunks, "node0") > 0 && count(&chunks, "node1") > 0, "{chunks:#?}");

    let reseeded = cluster.json("submit en-de.yaml --wait --set stages.finetune.seed=2");
    assert_eq!(of_stages(&reseeded, "reused"), [true, true, false]);
    assert_eq!(count(&log_of(&cluster, &reseeded, "translate:extra"), "reused from"), 8);
    assert_eq!(count(&log_of(&cluster, &reseeded, "retrieve:similar"), "reused from"), 1);

    let opposite = cluster.json("submit de-en.yaml --wait");
    assert_eq!(count(&log_of(&cluster, &opposite, "en-de/pretrain"), "reused from"), 1);
    assert_eq!(count(&log_of(&cluster, &opposite, "translate:extra"), "reused from"), 8);
}

#[test]
fn a_wrong_direction_is_refused_before_any_training() {
    let cluster = Cluster::start(&[1], 1);
    write_jobs(&cluster);
    let error = cluster.fails(2, "submit de-en.yaml --wait --set data.extra.0.with=pretrain");
    assert_has(&error, "corpus english needs a model of en to de, not of de to en");
    assert!(!cluster.ok("logs job-1").contains("[pretrain]"));
}

#[test]
fn new_test_data_is_reported_as_a_leak_and_retrains_nothing_before_it_is_used() {
    let cluster = Cluster::start(&[1], 1);
    cluster.write("pairs.tsv", "One.\tEins.\nTwo.\tZwei.\n");
    let job = "
        extends: tiny.yaml
        vocabulary: {data: extra}
        data:
          pairs: [{format: tsv, path: pairs.tsv, columns: [en, de], exclude: test}]";
    cluster.write("job.yaml", job);
    cluster.json("submit job.yaml --wait");
    // The first two of the training chats.
    let leaking = "submit job.yaml --wait --set data.test.0.seed=3";
    let [kept, excluded] =
        ["--set decontaminate=false", ""].map(|more| cluster.json(&format!("{leaking} {more}")));

    let overlap = kept["overlap"].as_array().unwrap();
    let with_chat = overlap.iter().find(|found| found["training"] == "chat").unwrap();
    assert_eq!(with_chat["same_pair"], with_chat["turns"]);
    assert_eq!(excluded["data"]["chat"]["dropped"]["excluded"], with_chat["turns"]);
    for report in [kept, excluded] {
        assert_eq!(of_stages(&report, "reused"), [true, true, false]);
    }
}

#[test]
fn init_evaluates_trains_on_and_refuses_what_does_not_fit() {
    let cluster = Cluster::start(&[1], 1);
    write_jobs(&cluster);
    let trained = cluster.json("submit tiny.yaml --output out");
    let only_evaluate = "submit tiny.yaml --set init=out/model --set stages=null";
    let evaluated = cluster.json(&format!("{only_evaluate} --output again"));
    // A job that trains nothing cannot tell which turns the model has seen.
    let mut scores = trained["scores"].clone();
    scores["test"].as_object_mut().unwrap().remove("unseen").unwrap();
    assert_eq!((&evaluated["scores"], &evaluated["stages"]), (&scores, &json!([])));
    for file in ["translations/test.txt", "model/config.json"] {
        assert_eq!(cluster.read(&format!("again/{file}")), cluster.read(&format!("out/{file}")));
    }

    let saved = "--set init=out/model --set stages.pretrain.skip=true \
                 --set data.extra.0.with={\"model\":\"out/model\"}";
    let carried_on = cluster.json(&format!("submit en-de.yaml --wait {saved}"));
    assert_eq!(of_stages(&carried_on, "name"), ["intermediate", "finetune"]);

    let refused = |settings| cluster.fails(2, &format!("{only_evaluate} --wait {settings}"));
    let other_vocabulary = "--set vocabulary.size=500 --set vocabulary.data=chat";
    assert_has(&refused(other_vocabulary), "out/model: this model has another vocabulary");
    assert_has(&refused("--set model.preset=base"), "out/model: this model has `width: 32`");
    let opposite = "--set languages.source=de --set languages.target=en";
    assert_has(&refused(opposite), "that model translates en to de, and this needs de to en");
    assert_has(&refused("--set init=out"), "out/config.json");

    cluster.json(&format!("submit tiny.yaml --output other {other_vocabulary}"));
    let [ours, theirs] = ["out", "other"].map(|it| cluster.path(it).join("model/tokenizer.json"));
    fs::copy(theirs, ours).unwrap();
    assert_has(&refused(""), "out/model/tokenizer.json: is not the vocabulary");
}

#[test]
fn a_reverse_model_supplies_the_context_of_a_blind_file() {
    let cluster = Cluster::start(&[2], 1);
    let longer = "--set stages.finetune.steps=150 --set data.test.0.dialogues=10";
    let gold = cluster.json(&format!("submit tiny.yaml --output en-de {longer}"));
    let opposite = "--set languages.source=de --set languages.target=en";
    cluster.json(&format!("submit tiny.yaml --output de-en {longer} {opposite}"));
    assert_eq!(gold["scores"]["test"]["context"], "gold");

    // `half` keeps the references, and lacks only the other party's translations.
    for (name, lost) in [("blind", &["en", "de"][..]), ("half", &["de"])] {
        let strip = |line| {
            let mut dialogue: Value = serde_json::from_str(line).unwrap();
            let turns = dialogue["turns"].as_array_mut().unwrap().iter_mut();
            for turn in turns.filter(|turn| lost.iter().any(|it| turn["language"] == *it)) {
                turn.as_object_mut().unwrap().remove("translation");
            }
            dialogue.to_string() + "\n"
        };
        let whole = cluster.read("en-de/references/test.jsonl");
        cluster.write(&format!("{name}.jsonl"), whole.lines().map(strip).collect::<String>());
    }
    let job = "
        name: blind
        languages: {source: en, target: de}
        init: en-de/model
        resources: {device: cpu}
        data:
          blind: [{format: jsonl, path: blind.jsonl}]
          half: [{format: jsonl, path: half.jsonl}]
        evaluate: {data: [blind, half], beam: 2, reverse_model: de-en/model}";
    cluster.write("blind.yaml", job);

    let supplied = cluster.json("submit blind.yaml --output supplied");
    let lines = cluster.read("supplied/translations/blind.txt");
    let turns = cluster.read("en-de/translations/test.txt").lines().count();
    assert_eq!(
        supplied["unscored"],
        json!({"blind": {"turns": turns, "context": "reverse-model"}})
    );
    assert_eq!(supplied["scores"]["half"]["context"], "reverse-model");
    assert_eq!(lines, cluster.read("supplied/translations/half.txt"));
    assert_eq!(
        cluster.read("supplied/references/half.jsonl").matches("\"translation\"").count(),
        turns
    );

    let lacking =
        cluster.json("submit blind.yaml --output lacking --set evaluate.reverse_model=null");
    assert_eq!(lacking["unscored"]["blind"]["context"], "incomplete");
    assert_ne!(cluster.read("lacking/translations/blind.txt"), lines);

    let translate =
        "translate blind.jsonl --format jsonl --beam 2 --device cpu --model en-de/model";
    let mut command = cluster.mmtctl(&format!("{translate} --reverse-model de-en/model"));
    assert_eq!(ended(command.output().unwrap(), 0), (lines, String::new()));
    let error = cluster.fails(2, &format!("{translate} --reverse-model en-de/model"));
    assert_has(&error, "de to en");
}
