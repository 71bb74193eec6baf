//! A team's work around a cluster whose workers see none of its files.

mod erasing;
mod history;
mod people;
mod retraining;
mod uploads;

use std::fs;

use mmt_spec::{Format, Source, SyntheticKind};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::harness::Workdir;

/// Its vocabulary and its first stage's validation both use the export.
const DESK: &str = "
extends: tiny.yaml
name: desk
data:
  pairs: [{path: data/pairs.jsonl}]
  chat: [{path: data/export.jsonl, slice: [0, 0.7]}]
  test: [{path: data/export.jsonl, slice: [0.7, 1]}]
vocabulary: {data: [pairs, chat]}
stages:
  - {name: pretrain, validate: {data: test, every: 2, metric: perplexity}}
  - {name: intermediate, skip: true}
evaluate: {beam: 1}";

/// Words that only the dialogue `chat-NUMBER` has.
fn address(number: usize) -> String {
    format!("Example Street {number:04}")
}

/// A longer export starts with the dialogues of a shorter one.
fn write_export(workdir: &Workdir, dialogues: usize) {
    let source = Source { dialogues: Some(60), seed: Some(3), ..Source::new(Format::Synthetic) };
    let chats = mmt_dialogue::read(&source).unwrap().into_iter().take(dialogues).enumerate();
    let lines = chats.map(|(number, mut chat)| {
        chat.id = format!("chat-{number}");
        chat.turns.truncate(4);
        chat.turns.iter_mut().for_each(|turn| turn.text += &format!(" {}", address(number)));
        serde_json::to_string(&chat).unwrap() + "\n"
    });
    workdir.write("data/export.jsonl", String::from_iter(lines));
}

/// Writes `desk.yaml` and its data, which has 20 chats.
fn write_desk(workdir: &Workdir) {
    for folder in ["data", "cluster-data"] {
        fs::create_dir(workdir.path(folder)).unwrap();
    }
    workdir.write("desk.yaml", DESK);
    write_export(workdir, 20);
    let kind = Some(SyntheticKind::Pairs);
    let source = Source { dialogues: Some(200), kind, ..Source::new(Format::Synthetic) };
    let pairs = mmt_dialogue::read(&source).unwrap();
    let lines = pairs.iter().map(|pair| serde_json::to_string(pair).unwrap() + "\n");
    workdir.write("data/pairs.jsonl", String::from_iter(lines));
}

/// Its one worker may read only `cluster-data`.
fn start(workdir: Workdir, coordinator_options: &str) -> Cluster {
    write_desk(&workdir);
    let worker_options = "--data-root cluster-data --cache cache";
    let mut cluster = Cluster::start_with(workdir, coordinator_options, worker_options);
    cluster.add_worker(1, 1);
    cluster
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
