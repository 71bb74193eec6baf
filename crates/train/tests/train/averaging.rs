//! The mean of the best validations' weights, and the checkpoints that carry them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use mmt_spec::Validation;
use mmt_train::Event;

use crate::fixture::{Job, Run, Start, model_in};
use crate::spy::watch;

/// At this rate the weights soon jump about, so a stage stops early, and a mean beats its parts.
const RATE: &str = "optimizer.learning_rate=0.04";

fn noisy(average: usize) -> Job {
    Job::tiny(&[
        "data.valid.0.dialogues=4",
        RATE,
        "stages.pretrain.steps=100",
        "checkpoint.every=1",
        &format!(
            "stages.pretrain.validate={{data: valid, every: 1, metric: perplexity, stop_after: 5, average: {average}}}"
        ),
    ])
}

fn kept(run: &Run) -> &Validation {
    run.outcome().validation.as_ref().unwrap()
}

fn checkpoint(run: &Run, step: u64) -> &Path {
    run.saved().into_iter().find(|&(saved, _)| saved == step).unwrap().1
}

#[test]
fn the_result_is_the_mean_of_the_best_and_survives_any_kill() {
    let job = noisy(3);
    let whole = job.run_on_cpus("pretrain", 2, Start::default());
    let mut ranked = whole.validations();
    ranked.sort_by(|one, other| one.rank_against(other));
    let mut steps: Vec<_> = ranked[..3].iter().map(|it| it.step).collect();
    steps.sort_unstable();
    assert_eq!(kept(&whole).averaged, steps, "{:?}", whole.events.last());
    assert!(kept(&whole).value < ranked[0].value);

    // A stage writes no checkpoint at its last step, so the parts come from one that goes on.
    let longer = format!("stages.pretrain.steps={}", steps[2] + 1);
    let plain = Job::tiny(&[RATE, "checkpoint.every=1", &longer]);
    let plain = plain.run_on_cpus("pretrain", 1, Start::default());
    let parts: Vec<_> = steps.iter().map(|&step| model_in(checkpoint(&plain, step)).1).collect();
    for (at, weight) in model_in(whole.output.path()).1.into_iter().enumerate() {
        let mean = parts.iter().map(|part| part[at]).sum::<f32>() / 3.0;
        assert!((weight - mean).abs() < 1e-6, "{weight} and {mean}");
    }

    let moments = [1, steps[0], steps[1], whole.saved().last().unwrap().0];
    for (step, ranks) in moments.into_iter().zip([1, 2].into_iter().cycle()) {
        let resume = Start { resume: Some(checkpoint(&whole, step)), ..Start::default() };
        job.run_on_cpus("pretrain", ranks, resume).assert_same_as(&whole);
    }
}

#[test]
fn a_mean_that_validates_worse_is_not_kept() {
    // Early in training every validation is much better than the one before.
    let train = |average| {
        let validate = format!(
            "stages.pretrain.validate={{data: valid, every: 2, metric: perplexity{average}}}"
        );
        Job::tiny(&["data.valid.0.dialogues=4", &validate]).run_on_cpus(
            "pretrain",
            1,
            Start::default(),
        )
    };
    let run = train(", average: 5");
    run.assert_same_as(&train(""));
    let is_verdict = |event: &Event| {
        matches!(event, Event::Log(line)
            if line.starts_with("the average of steps 2, 4, 6 has") && line.ends_with("keeping step 6"))
    };
    assert!(run.events.iter().any(is_verdict), "{:?}", run.events);
}

#[test]
fn the_best_weights_are_written_once_and_outlive_their_checkpoint() {
    let job = noisy(2);
    let whole = job.run_on_cpus("pretrain", 1, Start::default());
    let (last, folder) = *whole.saved().last().unwrap();
    let best = whole.validations().into_iter().rfind(|it| it.best).unwrap().step;
    let inode = |path: &Path| fs::metadata(path.join("model/model.safetensors")).unwrap().ino();
    assert_eq!(inode(&folder.join("best")), inode(checkpoint(&whole, best)));

    // Here the checkpoint before the last is gone by then, so there is nothing to link.
    let place = tempfile::tempdir().unwrap();
    let path = place.path().to_owned();
    let engine = watch(job.cpus("pretrain", 1).remove(0), move |step, _, _| {
        let before = path.join(format!("step-{}", step - 1));
        while step == last && !before.join("progress.json").exists() {
            std::thread::yield_now();
        }
        if step == last {
            fs::remove_dir_all(before).unwrap();
        }
    });
    let start = Start { checkpoints: Some(place.path()), ..Start::default() };
    let cleared = job.run("pretrain", vec![engine], start);
    let resume = Start { resume: Some(checkpoint(&cleared, last)), ..Start::default() };
    job.run_on_cpus("pretrain", 1, resume).assert_same_as(&whole);
}
