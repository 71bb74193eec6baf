//! Checkpoints, and steps that go wrong.

use std::fs;

use mmt_ops::Part;
use mmt_spec::files;
use mmt_train::{Error, Event};

use crate::fixture::{Job, Run, Start};
use crate::spy::spy;

#[test]
fn every_checkpoint_resumes_to_the_same_result_on_other_ranks() {
    // It overfits and stops early, so checkpoints fall before, on and after the best step.
    let job = Job::tiny(&[
        "data.chat.0.dialogues=2",
        "data.valid.0.dialogues=4",
        "optimizer.learning_rate=0.02",
        "stages.finetune.steps=200",
        "stages.finetune.batch.shards=3",
        "stages.finetune.validate={data: valid, every: 4, metric: perplexity, stop_after: 2}",
        "checkpoint.every=2",
    ]);
    let before = job.run_on_cpus("pretrain", 1, Start::default());
    let start = Start { after: Some(&before), ..Start::default() };
    let whole = job.run_on_cpus("finetune", 2, start);
    let steps = whole.outcome().steps;
    assert_eq!(steps, whole.outcome().validation.as_ref().unwrap().step + 8);

    let saved = whole.saved();
    assert!(saved.iter().map(|(step, _)| *step).eq((2..steps).step_by(2)));
    let around_best = saved[saved.len() - 5..].iter().chain(&saved[..1]);
    for (&(step, folder), ranks) in around_best.zip([1, 3].into_iter().cycle()) {
        let resumed = job.run_on_cpus("finetune", ranks, Start { resume: Some(folder), ..start });
        assert!(resumed.events.contains(&Event::Progress { done: step, total: 200 }));
        resumed.assert_same_as(&whole);
    }
}

#[test]
fn late_reports_change_nothing() {
    let job = Job::tiny(&["checkpoint.every=7"]);
    let prompt = job.run_on_cpus("finetune", 1, Start::default());
    let engine = spy(job.cpus("finetune", 1).remove(0), |_, _, _| {});
    let late = job.run("finetune", vec![engine], Start::default());
    late.assert_same_as(&prompt);
    let resume = Start { resume: Some(late.saved()[0].1), ..Start::default() };
    job.run_on_cpus("finetune", 1, resume).assert_same_as(&prompt);
}

fn assert_fails_for_good(run: &Run, message: &str) {
    for result in &run.results {
        let error: &Error = result.as_ref().unwrap_err();
        assert!(error.is_permanent() && error.to_string().contains(message), "{error}");
    }
    assert_eq!(fs::read_dir(run.output.path()).unwrap().count(), 0);
}

#[test]
fn a_nan_on_one_rank_fails_all_and_is_not_saved() {
    let job = Job::tiny(&["checkpoint.every=2"]);
    let mut engines = job.cpus("finetune", 2);
    let spoilt = spy(engines.remove(1), |step, _, engine| {
        if step == 4 {
            let mut weights = engine.save(Part::Weights).unwrap();
            // The buffer ends with the output's bias, which only translation uses.
            let last = weights.iter().rposition(|&weight| weight != 0.0).unwrap();
            weights[last] = f32::NAN;
            engine.load(Part::Weights, &weights).unwrap();
        }
    });
    engines.push(spoilt);
    let mut run = job.run("finetune", engines, Start::default());
    // Rank 1 hears of the step late, by when its peer has gone.
    assert!(run.results.pop().unwrap().is_err());
    assert_fails_for_good(&run, "stage finetune diverged at step 4: loss nct is NaN;");
    assert_eq!(run.saved().iter().map(|(step, _)| *step).collect::<Vec<_>>(), [2]);
    assert_eq!(fs::read_dir(run.checkpoints.path()).unwrap().count(), 1);
}

#[test]
fn weights_that_the_last_update_spoils_are_not_saved() {
    let job = Job::tiny(&[]);
    let engine = spy(job.cpus("pretrain", 1).remove(0), |step, _, engine| {
        if step == 6 {
            let size = engine.save(Part::FirstMoments).unwrap().len();
            engine.load(Part::FirstMoments, &vec![f32::INFINITY; size]).unwrap();
        }
    });
    let run = job.run("pretrain", vec![engine], Start::default());
    assert_fails_for_good(&run, "diverged at step 6: the weights are not finite");
}

#[test]
fn a_checkpoint_that_is_not_this_stages_is_refused() {
    let job = Job::tiny(&["checkpoint.every=3"]);
    let run = job.run_on_cpus("pretrain", 1, Start::default());
    let folder = run.saved()[0].1;
    let resume =
        |stage| job.run_on_cpus(stage, 1, Start { resume: Some(folder), ..Start::default() });
    assert_fails_for_good(&resume("finetune"), "this checkpoint is of another model");

    fs::write(folder.join(files::OPTIMIZER), "cut short").unwrap();
    assert_fails_for_good(&resume("pretrain"), "optimizer.safetensors: damaged");

    fs::write(folder.join("progress.json"), r#"{"format_version": 2}"#).unwrap();
    assert_fails_for_good(&resume("pretrain"), "progress.json: has format version 2");
}

#[test]
fn a_checkpoint_that_cannot_be_written_costs_only_a_warning() {
    let job = Job::tiny(&["checkpoint.every=3"]);
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    let start = Start { checkpoints: Some(not_a_folder.path()), ..Start::default() };
    let run = job.run_on_cpus("pretrain", 1, start);
    let is_warning = |event: &Event| matches!(event, Event::Log(line) if line.starts_with("warning: no checkpoint at step 3"));
    assert!(run.saved().is_empty() && run.events.iter().any(is_warning), "{:?}", run.events);
    run.assert_same_as(&job.run_on_cpus("pretrain", 1, Start::default()));
}
