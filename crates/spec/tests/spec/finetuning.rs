//! Jobs that start from a published model.

use insta::assert_snapshot;
use mmt_spec::{Plan, TaskKind, TrainTask};

use crate::{Folder, key, outline, place};

const JOB: &str = "
name: desk
languages: {source: en, target: de}
init: hf:google-t5/t5-small
data:
  chat: [{format: bcontrast, path: train.json}]
  test: [{format: bcontrast, path: dev.json}]
stages:
  - name: finetune
    steps: 10
    batch: {tokens: 512, shards: 1}
    losses:
      nct: {task: translate, data: chat}
    validate: {data: test, every: 5}
evaluate: {data: test}";

fn load(set: &[&str]) -> Result<Plan, String> {
    Folder::new().with("job.yaml", JOB).load("job.yaml", set)
}

fn stage<'a>(plan: &'a Plan, name: &str) -> &'a TrainTask {
    let TaskKind::Train(task) = &plan.tasks()[place(plan, name)].kind else { panic!("{name}") };
    task
}

#[test]
fn a_published_model_is_no_path_and_is_scored_before_training() {
    let folder = Folder::new().with("job.yaml", JOB);
    let plan = folder.load("job.yaml", &[]).unwrap();
    assert!(plan.saved_models().eq(["hf:google-t5/t5-small"]));
    assert!(plan.tasks()[place(&plan, "fingerprint:init")].kind.paths().is_empty());
    assert_eq!(plan.evaluation_before(), Some(place(&plan, "evaluate:init")));
    assert!(outline(&plan).contains("evaluate:init <- init held-out:test\n"));
    assert_eq!(load(&["evaluate.before=false"]).unwrap().evaluation_before(), None);

    // Jobs that differ only in their training share the scores before it.
    let longer = folder.load("job.yaml", &["stages.finetune.steps=20"]).unwrap();
    assert_eq!(key(&longer, "evaluate:init"), key(&plan, "evaluate:init"));
}

#[test]
fn both_directions_train_validate_and_score_the_reversed_corpora() {
    let plan = load(&["both_directions=true", "augment={}"]).unwrap();
    let task = stage(&plan, "finetune");
    let losses = task.losses.iter().map(|loss| (loss.name.as_str(), loss.data.join(" ")));
    assert!(losses.eq([("nct", "chat".into()), ("nct.de-en", "chat.de-en".into())]));
    assert_eq!(task.validate.as_ref().unwrap().data, ["test", "test.de-en"]);
    let outline = outline(&plan);
    for line in [
        "augment:chat <- init corpus:chat\n",
        "augment:chat.de-en <- init corpus:chat\n",
        "held-out:test.de-en <- init held-out:test\n",
        "evaluate <- finetune held-out:test held-out:test.de-en ",
    ] {
        assert!(outline.contains(line), "{line} is not in\n{outline}");
    }
}

#[test]
fn a_stage_that_trains_other_weights_starts_with_new_moments() {
    let restarts = |first: &str, second: &str| {
        let text = format!(
            "extends: job.yaml
stages:
  - {{name: finetune, {first}}}
  - {{name: more, steps: 1, batch: {{tokens: 64, shards: 1}}, losses: {{nct: {{task: translate, data: chat}}}}, {second}}}"
        );
        let folder = Folder::new().with("job.yaml", JOB).with("two.yaml", text);
        stage(&folder.load("two.yaml", &[]).unwrap(), "more").restart_optimizer
    };
    assert!(!restarts("freeze: [encoder]", "freeze: [encoder]"));
    assert!(restarts("freeze: [encoder]", "freeze: []"));
    assert!(restarts("lora: {}", "freeze: []"));
    assert!(restarts("freeze: []", "lora: {}"));
}

#[test]
fn settings_that_cannot_work_are_refused() {
    let errors = [
        &["init=hf:../x"][..],
        &["init=null", "trim_vocabulary=true"],
        &["init=null", "stages.finetune.lora={}"],
        &["init=null", "stages.finetune.freeze=[encoder]"],
        &["stages.finetune.freeze=[embeddings, encoder, decoder]"],
        &["stages.finetune.freeze=[encodr]"],
        &["stages.finetune.lora={rank: 0}"],
        &["stages.finetune.validate.average=0"],
        &["augment={noise: 5}"],
    ];
    assert_snapshot!(errors.map(|set| load(set).unwrap_err()).join("\n"));
}
