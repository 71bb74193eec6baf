//! Stages that train only part of a model: `freeze` and `lora`.

use std::fs;
use std::path::Path;

use mmt_ops::Param;
use mmt_spec::files;
use mmt_train::Error;

use crate::fixture::{Job, Run, Start, model_in};

/// `finetune` only translates, with no context, so it has just the parameters of `pretrain`.
fn job(set: &[&str]) -> Job {
    let common = [
        "data.valid.0.dialogues=4",
        "checkpoint.every=2",
        "stages.finetune.steps=7",
        "stages.finetune.context=null",
        "stages.finetune.losses={ud: null, sd: null, ud_mono: null, sd_mono: null}",
        "stages.finetune.validate={data: valid, every: 3, metric: perplexity}",
    ];
    Job::tiny(&[&common, set].concat())
}

/// Runs both stages, and checks that each checkpoint of the second resumes to the same result.
fn train(job: &Job) -> [Run; 2] {
    let before = job.run_on_cpus("pretrain", 1, Start::default());
    let start = Start { after: Some(&before), ..Start::default() };
    let whole = job.run_on_cpus("finetune", 1, start);
    assert_eq!(whole.saved().len(), 3, "{:?}", whole.results);
    for (_, folder) in whole.saved() {
        job.run_on_cpus("finetune", 2, Start { resume: Some(folder), ..start })
            .assert_same_as(&whole);
    }
    [before, whole]
}

/// Each parameter's name and shape, and what the second run added to it.
fn changes([before, after]: &[Run; 2]) -> Vec<(String, Param, Vec<f32>)> {
    let [(earlier, old), (model, new)] = [before, after].map(|run| model_in(run.output.path()));
    assert_eq!(model.layout(), earlier.layout());
    let change = |(name, param): (&str, Param)| {
        (name.to_owned(), param, param.range().map(|at| new[at] - old[at]).collect())
    };
    model.layout().params().map(change).collect()
}

/// The bytes of a folder's own files.
fn size(folder: &Path) -> u64 {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    files.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
}

#[test]
fn frozen_parts_keep_their_bits_and_are_not_in_checkpoints() {
    let runs = train(&job(&["stages.finetune.freeze=[embeddings, encoder]"]));
    let mut trained_bytes = 0;
    for (name, _, change) in changes(&runs) {
        let is_trained = name.starts_with("decoder.");
        assert_eq!(change.iter().any(|&it| it != 0.0), is_trained, "{name}");
        trained_bytes += if is_trained { 4 * change.len() as u64 } else { 0 };
    }
    let checkpoint = runs[1].saved()[0].1;
    assert!(!checkpoint.join(files::MODEL_DIR).exists());
    assert!((3 * trained_bytes..3 * trained_bytes + 20_000).contains(&size(checkpoint)));
}

#[test]
fn lora_saves_a_plain_model_that_differs_by_matrices_of_its_rank() {
    let sweep = "sweep=[{stage: finetune, validate: {data: valid, metric: perplexity}, grid: [{set: seed, values: [1]}]}]";
    let job = job(&["stages.finetune.lora={rank: 1, alpha: 2}", sweep]);
    let runs = train(&job);
    let changed: Vec<_> = changes(&runs)
        .into_iter()
        .filter(|(.., change)| change.iter().any(|&it| it != 0.0))
        .collect();
    assert!(changed.len() > 10);
    for (name, Param { rows, columns, .. }, change) in changed {
        assert!(rows > 1 && !name.starts_with("embedding"), "{name}");
        // A matrix has rank 1 if every row is a multiple of the one with the largest element.
        let top =
            (0..change.len()).max_by(|&a, &b| change[a].abs().total_cmp(&change[b].abs())).unwrap();
        let (top_row, top_column) = (top / columns * columns, top % columns);
        for (at, value) in change.iter().enumerate() {
            let factor = change[at / columns * columns + top_column] / change[top];
            assert!((value - factor * change[top_row + at % columns]).abs() < 1e-6, "{name}");
        }
    }

    let [before, stage] = &runs;
    assert!(size(stage.saved()[0].1) * 4 < size(&before.output.path().join(files::MODEL_DIR)));
    let saved =
        job.run_on_cpus("validate:finetune", 1, Start { after: Some(stage), ..Start::default() });
    let value = |run: &Run| run.outcome().validation.as_ref().unwrap().value;
    assert_eq!(value(&saved), value(stage));
}

#[test]
fn lora_averages_learns_context_and_hands_on_to_the_next_stage() {
    let job = Job::tiny(&[
        "data.valid.0.dialogues=4",
        "stages.finetune.lora={rank: 4}",
        "stages.finetune.steps=7",
        "stages.finetune.validate={data: valid, every: 1, metric: perplexity, average: 2}",
        "checkpoint.every=2",
    ]);
    let [_, stage] = train(&job);
    let (model, weights) = model_in(stage.output.path());
    let first = model.initial_weights(job.plan.job().seed);
    let (_, head) = model.layout().params().find(|(name, _)| name.starts_with("heads.")).unwrap();
    assert_ne!(weights[head.range()], first[head.range()]);

    let next = job.run_on_cpus("finetune", 1, Start { after: Some(&stage), ..Start::default() });
    let first_loss = |run: &Run| run.steps()[0].losses["nct"];
    assert!(first_loss(&next) < first_loss(&stage));
}

#[test]
fn trained_weights_are_never_put_on_another_model() {
    let job = job(&["stages.finetune.lora={rank: 2}"]);
    let before = job.run_on_cpus("pretrain", 1, Start::default());
    let stage = job.run_on_cpus("finetune", 1, Start { after: Some(&before), ..Start::default() });
    let start = Start { after: Some(&stage), resume: Some(stage.saved()[0].1), ..Start::default() };
    match &job.run_on_cpus("finetune", 1, start).results[0] {
        Err(Error::DamagedCheckpoint(why)) => {
            assert!(why.to_string().contains("another model"), "{why}")
        }
        other => panic!("{other:?}"),
    }
}
