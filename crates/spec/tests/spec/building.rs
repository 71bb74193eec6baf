//! Jobs that build on other corpora, saved models and other jobs.

use std::path::Path;

use insta::assert_snapshot;
use mmt_spec::{Overrides, Plan, Role};

use crate::{Folder, key, outline, place};

const EN_DE: &str = "
    extends: job.yaml
    data:
      daily: [{format: dailydialog, path: daily.txt, language: en, exclude: test}]
      mono: [{translate: daily, with: pretrain}]
      similar: [{retrieve: news, like: chat, limit: 100}]
    stages: [{name: finetune, losses: {nct: {data: [chat, similar]}}}]
    evaluate: {reverse_model: {job: de/de-en.yaml, stage: finetune}}";

const DE_EN: &str = "
    extends: ../en-de.yaml
    languages: {source: de, target: en}
    data: {mono: [{translate: daily, with: {job: ../en-de.yaml, stage: pretrain}}]}
    evaluate: {reverse_model: null}";

fn both_directions() -> Folder {
    Folder::new().with("en-de.yaml", EN_DE).with("de/de-en.yaml", DE_EN)
}

#[test]
fn derived_corpora_are_tasks_between_the_stages() {
    let plan = both_directions().load("en-de.yaml", &["evaluate.reverse_model=saved/de-en"]);
    assert_snapshot!(outline(&plan.unwrap()));
}

#[test]
fn another_jobs_stage_has_the_key_that_it_has_there() {
    let folder = both_directions();
    let en_de = folder.load("en-de.yaml", &[]).unwrap();
    let de_en = folder.load("de/de-en.yaml", &[]).unwrap();
    assert_eq!(key(&de_en, "en-de/pretrain"), key(&en_de, "pretrain"));
    assert_eq!(key(&en_de, "de-en/finetune"), key(&de_en, "finetune"));
    assert!(de_en.tasks().iter().all(|task| task.name != "en-de/finetune"));

    let reseeded = folder.load("de/de-en.yaml", &["seed=2"]).unwrap();
    assert_eq!(key(&reseeded, "en-de/pretrain"), key(&en_de, "pretrain"));
}

#[test]
fn a_job_carries_the_others_that_it_needs() {
    let plan = both_directions().load("de/de-en.yaml", &[]).unwrap();
    let sent = serde_json::from_str(&serde_json::to_string(plan.job()).unwrap()).unwrap();
    assert_eq!(Plan::new(sent).unwrap().tasks(), plan.tasks());
    let elsewhere = Folder::new().with("job.yaml", plan.result().to_yaml());
    assert_eq!(elsewhere.load("job.yaml", &[]).unwrap().tasks(), plan.tasks());
}

#[test]
fn a_wrong_direction_and_a_fault_in_the_other_job_are_named() {
    let wrong = "data.mono=[{translate: daily, with: pretrain}]";
    let folder = both_directions();
    let of_direction = folder.load("de/de-en.yaml", &[wrong]).unwrap_err();
    let folder = folder.with("de/de-en.yaml", format!("{DE_EN}\n    optimizer: {{clip: 0}}"));
    assert_snapshot!([of_direction, folder.load("en-de.yaml", &[]).unwrap_err()].join("\n"));
}

#[test]
fn a_corpus_that_nothing_uses_needs_no_model() {
    let set = ["stages.pretrain.skip=true", "stages.finetune.losses.ud=null", "evaluate=null"];
    let plan = both_directions().load("en-de.yaml", &set).unwrap();
    assert!(!outline(&plan).contains("daily"));
    let error = both_directions().load("en-de.yaml", &set[..1]).unwrap_err();
    assert_eq!(error, "en-de.yaml:5: data.mono.0.with: stage `pretrain` is skipped");
}

#[test]
fn init_supplies_the_model_and_the_vocabulary() {
    let text = "extends: job.yaml\ninit: out/model\nstages: [{name: pretrain, skip: true}]";
    let folder = Folder::new().with("init.yaml", text);
    let overrides = Overrides { data_dir: Some("/data".into()), set: Vec::new() };
    let plan = mmt_spec::load(&folder.0.path().join("init.yaml"), &overrides).unwrap();
    assert_eq!((&plan.job().model, &plan.job().vocabulary), (&None, &None));
    assert!(plan.saved_models().eq([folder.0.path().join("out/model")]));

    let parents = &plan.tasks()[place(&plan, "finetune")].parents;
    let from_init = parents.iter().filter(|parent| parent.task == place(&plan, "init"));
    assert!(from_init.map(|parent| &parent.role).eq(&[Role::Vocabulary, Role::Model]));
    let paths = plan.tasks()[place(&plan, "init")].kind.paths();
    assert!(paths.iter().any(|path| path.ends_with(Path::new("out/model/model.safetensors"))));
}

#[test]
fn with_no_stages_a_job_only_evaluates() {
    let plan = Folder::new().load("job.yaml", &["init=/saved", "stages=null"]).unwrap();
    assert_eq!(plan.model(), Some(place(&plan, "init")));
    assert_snapshot!(outline(&plan), @r"
    fingerprint:init <-
    fingerprint:test <-
    init <- fingerprint:init
    held-out:test <- fingerprint:test init
    evaluate <- init held-out:test
    ");
}
