//! Which checkpoint a stage keeps, and how a sweep's points are scored.

use std::fs;

use mmt_spec::{Validation, files};
use serde_json::Value;

use crate::fixture::{Job, Run, Start};

const VALIDATE: &str = "stages.pretrain.validate={data: valid, every: 20}";

/// English to Japanese, which has no spaces between its words.
fn japanese(set: &[&str]) -> Job {
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/train");
    Job::load("japanese.yaml", Some(data.into()), &[&[VALIDATE], set].concat())
}

fn train(job: &Job) -> Run {
    job.run_on_cpus("pretrain", 1, Start::default())
}

fn kept(run: &Run) -> &Validation {
    run.outcome().validation.as_ref().unwrap()
}

fn after(job: &Job, task: &str, stage: &Run) -> Run {
    job.run_on_cpus(task, 1, Start { after: Some(stage), ..Start::default() })
}

#[test]
fn a_job_into_japanese_keeps_its_best_checkpoint() {
    let job = japanese(&[]);
    let stage = train(&job);
    let first = stage.validations()[0];
    assert!(kept(&stage).value > first.value + 20.0, "{:?}", stage.validations());
    assert_eq!(kept(&stage).value, after(&job, "evaluate", &stage).outcome().scores["valid"].bleu);
}

#[test]
fn validation_takes_the_jobs_tokenizer_and_breaks_ties_by_the_loss() {
    // Split at spaces, every sentence is one word, and BLEU is always 0.
    let job = japanese(&["evaluate.bleu_tokenizer=none", "checkpoint.every=30"]);
    let stage = train(&job);
    let validations = stage.validations();
    assert!(validations.iter().all(|validation| validation.value == 0.0), "{validations:?}");
    let lowest = validations.iter().map(|it| it.loss.unwrap()).min_by(f64::total_cmp);
    assert_eq!(kept(&stage).loss, lowest);
    assert!(kept(&stage).step > validations[0].step, "{validations:?}");

    // Version 0.1 stored no loss with its best validation.
    let (_, folder) = stage.saved()[0];
    let path = folder.join("progress.json");
    let mut progress: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    progress["best"].as_object_mut().unwrap().remove("loss").unwrap();
    fs::write(&path, progress.to_string()).unwrap();
    let resumed =
        job.run_on_cpus("pretrain", 1, Start { resume: Some(folder), ..Start::default() });
    assert_eq!(resumed.outcome().weights_sha256, stage.outcome().weights_sha256);
}

#[test]
fn a_sweep_ranks_with_the_jobs_tokenizer() {
    let sweep =
        "sweep=[{stage: pretrain, validate: {data: valid}, grid: [{set: seed, values: [1]}]}]";
    let [own, by_spaces] =
        ["seed=1", "evaluate.bleu_tokenizer=none"].map(|it| japanese(&[sweep, it]));
    let stage = train(&own);
    let [own, by_spaces] = [own, by_spaces].map(|job| after(&job, "validate:pretrain", &stage));
    assert_eq!((kept(&own).value, kept(&own).loss), (kept(&stage).value, kept(&stage).loss));
    assert!(kept(&own).value > 0.0 && kept(&by_spaces).value == 0.0);
}

#[test]
fn a_translation_far_longer_than_its_source_is_not_cut() {
    const LONG: &str = "本日はお問い合わせいただき、誠にありがとうございます。";
    let job = japanese(&["stages.pretrain.validate=null", "stages.pretrain.steps=150"]);
    let stage = train(&job);
    let model = mmt_translate::SavedModel::load(&stage.output.path().join(files::MODEL_DIR));
    let tokenizer = model.unwrap().tokenizer;
    let tokens = |text, side| tokenizer.encode(text, side).unwrap().len();
    let first_limit = 2 * tokens("Hi.", mmt_dialogue::Side::Source) + 20;
    assert!(tokens(LONG, mmt_dialogue::Side::Target) > 2 * first_limit);

    let translations = after(&job, "evaluate", &stage).read(&files::translations("valid"));
    let first = String::from_utf8(translations).unwrap().lines().next().unwrap().to_owned();
    assert!(first.starts_with("本日は") && first.ends_with("ます。"), "{first}");
    assert_eq!(first.chars().count(), LONG.chars().count(), "{first}");
}
