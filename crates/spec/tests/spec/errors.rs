use std::fmt::Write;

use insta::assert_snapshot;

use crate::{Folder, JOB};

fn error_of(text: impl AsRef<[u8]>) -> String {
    Folder::new().with("job.yaml", text).load("job.yaml", &[]).unwrap_err()
}

/// What each single change to [`JOB`] is answered with.
fn errors_after(edits: &[(&str, &str)]) -> String {
    let mut report = String::new();
    for (old, new) in edits {
        assert!(JOB.contains(old), "{old}");
        writeln!(report, "{new:?}\n    {}", error_of(JOB.replacen(old, new, 1))).unwrap();
    }
    report
}

#[test]
fn slips_in_keys_and_types() {
    let errors = errors_after(&[
        ("optimizer:", "optimiser:"),
        ("weight: 0.2", "wieght: 0.2"),
        ("preset: base", "colour: blue"),
        ("task: utterance", "task: uterance"),
        ("steps: 500", "steps: many"),
        ("steps: 500", "steps: -5"),
        ("steps: 500", "steps: 2.5"),
        ("steps: 500", "steps: 500\n    steps: 600"),
        ("steps: 500", "steps: 500\n    skip: yes"),
        ("weight: 0.2", "weight: .nan"),
        ("{tokens: 4096, shards: 4}", "{tokens: 4096}"),
        ("{tokens: 4096, shards: 4}", "[4096, 4]"),
        ("warmup: 200", "betas: [0.9, 0.98, 0.99]"),
        ("[{format: bcontrast, path: train.json}]", "{format: bcontrast, path: train.json}"),
        ("name: finetune", "name: pretrain"),
        ("name: finetune", "nam: finetune"),
        ("name: mmt-en-de", "# no name"),
        ("    steps: 500", "\tsteps: 500"),
        ("{preset: base}", "{preset: base"),
        ("model: {preset: base}", "checkpoint: {every: soon}"),
    ]);
    assert_snapshot!(errors);
}

#[test]
fn jobs_that_cannot_run() {
    let errors = errors_after(&[
        ("name: mmt-en-de", r#"name: "a\e[2J""#),
        ("  mono:", "  ../up:"),
        ("name: finetune", "name: vocabulary"),
        ("target: de", "target: en"),
        ("target: de", "target: fr"),
        ("columns: [en, de]", "columns: [en]"),
        (", columns: [en, de]", ", header: true"),
        ("target: de", "target: eng"),
        ("language: en", "language: fr"),
        ("path: train.json", "path: train.json, language: en"),
        ("path: train.json", "path: train.json, slice: [0.5, 0.5]"),
        ("path: train.json", "path: ''"),
        ("[{format: bcontrast, path: train.json}]", "[]"),
        ("model: {preset: base}", "vocabulary: {size: 100}"),
        ("preset: base", "heads: 7"),
        ("preset: base", "width: 48, heads: 4"),
        ("{preset: base}", "{width: 48, heads: 2}\nresources: {device: cuda}"),
        ("preset: base", "dropout: 1"),
        ("warmup: 200", "learning_rate: 0"),
        ("steps: 500", "steps: 0"),
        ("steps: 500", "steps: 500\n    epochs: 2"),
        ("steps: 500", "seed: 2"),
        ("turns: 3", "turns: 16"),
        ("data: news", "data: new"),
        ("data: news", "data: mono"),
        ("data: news", "data: news, weight: 0"),
        ("data: news", "data: news, sides: both"),
        ("task: translate, data: news", "task: speaker, data: chat"),
        ("task: translate, data: chat", "task: utterance, data: chat, head: product"),
        ("[chat, mono]", "[chat, news]"),
        ("[chat, mono]", "[chat, chat]"),
        ("data: [test]", "data: [test], beam: 0"),
        ("model: {preset: base}", "resources: {min: 4, max: 2}"),
    ]);
    assert_snapshot!(errors);
}

#[test]
fn recipes_that_cannot_run() {
    let errors = errors_after(&[
        ("warmup: 200", "schedule: plateau"),
        ("warmup: 200", "schedule: {plateau: {factor: 0.7}}"),
        ("warmup: 200", "schedule: {plateau: {factor: 1, patience: 8}}"),
        ("warmup: 200", "schedule: {plateau: {factor: 0.7, patience: 0}}"),
        ("warmup: 200", "schedule: {plateau: {factor: 0.7, patience: 8}}"),
        ("warmup: 200", "warmup: 0"),
        ("steps: 500", "steps: 500\n    optimizer: {betas: [0.9, 1]}"),
        ("encoder: flat", "encoder: gate"),
        ("encoder: flat", "encoder: multi"),
        ("model: {preset: base}", "init: ''"),
        ("data: [test]", "data: [test], reverse_model: {job: job.yaml, stage: finetune}"),
        ("data: [test]", "data: [test], reverse_model: {job: job.yaml}"),
    ]);
    assert_snapshot!(errors);
}

#[test]
fn corpora_that_cannot_be_derived() {
    let chat = "{format: bcontrast, path: train.json}";
    let test = "{format: synthetic, dialogues: 10}";
    let errors = errors_after(&[
        (chat, "{translate: moon, with: pretrain}"),
        (chat, "{translate: mono, with: pretrian}"),
        (chat, "{translate: mono, with: finetune}"),
        (test, "{translate: test, with: pretrain}"),
        (chat, "{translate: news, with: pretrain}"),
        (test, "{translate: news, with: pretrain}"),
        (chat, "{translate: mono, with: {job: nowhere.yaml, stage: pretrain}}"),
        (chat, "{translate: mono, with: {job: job.yaml, stage: finetune}}"),
        (chat, "{translate: mono, with: {model: a, stage: b}}"),
        (chat, "{retrieve: news, like: chats}"),
        (test, "{retrieve: news, like: test}"),
        ("path: train.json", "path: train.json, exclude: [tset]"),
        ("path: train.json", "path: train.json, exclude: chat"),
    ]);
    assert_snapshot!(errors);
}

#[test]
fn sweeps_that_cannot_run() {
    let eleven = "values: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";
    let too_many = ["seed", "optimizer.clip", "optimizer.warmup"]
        .map(|key| format!("{{set: {key}, {eleven}}}"))
        .join(", ");
    let rounds = [
        ("finetun", "{set: seed, values: [1, 2]}"),
        ("finetune", ""),
        ("finetune", "{set: seed, values: []}"),
        ("finetune", "{set: seed, values: [1, 1]}"),
        ("finetune", "{set: seed, values: [1]}, {set: seed, values: [2]}"),
        ("finetune", "{set: precision, values: [f32, bf16]}"),
        ("finetune", "{set: stages.finetune.losses.ud.wieght, values: [0, 1]}"),
        ("finetune", "{set: stages.finetune.losses.ud.weight, values: [1, -1]}"),
        ("pretrain", "{set: stages.finetune.losses.ud.weight, values: [0, 1]}"),
        ("finetune", "{set: model.preset, values: [base, big]}"),
        ("finetune", &too_many),
    ];
    let errors = rounds.map(|(stage, grid)| {
        let first = "{stage: pretrain, validate: {data: test}, grid: [{set: seed, values: [1]}]}";
        let second = format!("stage: {stage}\n    validate: {{data: test}}\n    grid: [{grid}]");
        error_of(format!("{JOB}sweep:\n  - {first}\n  - {second}"))
    });
    assert_snapshot!(errors.join("\n"));
}

#[test]
fn the_file_or_setting_at_fault_is_named() {
    let folder = Folder::new()
        .with("base/bad.yaml", JOB.replace("turns: 3", "turns: 0"))
        .with("inherits.yaml", "extends: base/bad.yaml\nstages: [{name: finetune, steps: 9}]")
        .with("own.yaml", "extends: job.yaml\nstages:\n  - name: finetune\n    step: 9")
        .with("slip.yaml", "extends: job.yaml\nstages:\n  - {name: finetune, losses: {udd: null}}")
        .with("lost.yaml", "name: x\nextends: nowhere.yaml")
        .with("circle.yaml", "extends: circle.yaml");
    let files =
        ["inherits.yaml", "own.yaml", "slip.yaml", "lost.yaml", "circle.yaml", "absent.yaml"];
    let settings = [
        "stages.finetune.losses.ud.wieght=1",
        "stages.finetun.steps=1",
        "stages.finetune.batch={shards: 0}",
        "stages.finetune.losses.du=null",
        "stages.finetune.batch.shards=null",
        "data.news.2.path=more.tsv",
        "model.heads=7",
        "name.first=x",
        "seed",
        "seed=",
    ];
    let of_files = files.map(|name| folder.load(name, &[]).unwrap_err());
    let of_settings = settings.map(|text| folder.load("job.yaml", &[text]).unwrap_err());
    assert_snapshot!([of_files.join("\n"), of_settings.join("\n")].join("\n\n"));
}

#[test]
fn files_past_the_limits_or_not_jobs() {
    let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..20 {
        let aliases = vec![format!("*a{}", level - 1); 9].join(", ");
        writeln!(bomb, "a{level}: &a{level} [{aliases}]").unwrap();
    }
    let errors = [
        error_of("#".repeat(300_000)),
        error_of(format!("a: {}{}", "[".repeat(40), "]".repeat(40))),
        error_of("[".repeat(100_000)),
        error_of(bomb),
        error_of(format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a,".repeat(10_000))),
        error_of(b"name: x\n# Gr\xfc\xdfe\n"),
        error_of(""),
        error_of("- a list"),
        error_of(format!("{JOB}---\n{JOB}")),
    ];
    assert_snapshot!(errors.join("\n"));
}
