//! Checkpoints, and steps that go wrong.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mmt_ops::{Part, Precision};
use mmt_spec::files;
use mmt_train::{Error, Event, OpenEngine};

use crate::emulated::gpus;
use crate::fixture::{Job, Run, Start};
use crate::spy::{spy, watch};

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
fn checkpoints_write_each_line_of_the_metrics_once() {
    let job = Job::tiny(&["checkpoint.every=1"]);
    let whole = job.run_on_cpus("pretrain", 1, Start::default());
    let resume =
        |folder| job.run_on_cpus("pretrain", 1, Start { resume: Some(folder), ..Start::default() });
    let shared = whole.checkpoints.path().join(files::METRICS);
    let lines = fs::read_to_string(&shared).unwrap();
    assert_eq!(lines.lines().count(), 5);
    assert!(whole.saved().iter().all(|(_, folder)| !folder.join(files::METRICS).exists()));

    // A second interruption needs nothing of the first attempt.
    let second = resume(whole.saved()[1].1);
    fs::remove_file(&shared).unwrap();
    resume(second.saved()[0].1).assert_same_as(&whole);

    fs::write(&shared, lines.replacen('{', "?", 1)).unwrap();
    let scarred = resume(whole.saved()[2].1);
    assert_eq!(scarred.steps(), whole.steps()[1..]);
    assert_eq!(scarred.outcome().weights_sha256, whole.outcome().weights_sha256);
    let is_warning =
        |event: &Event| matches!(event, Event::Log(line) if line.contains("is damaged"));
    assert!(scarred.events.iter().any(is_warning));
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

/// Asks the last of `engines` to stop during step 1, and gives the step at which all did.
fn stop_and_resume(job: &Job, engines: impl Fn() -> Vec<OpenEngine<'static>>) -> u64 {
    let whole = job.run("pretrain", engines(), Start::default());
    let stop = Arc::new(AtomicBool::new(false));
    let (mut asked, flag) = (engines(), stop.clone());
    let last = asked.pop().unwrap();
    asked.push(watch(last, move |_, _, _| flag.store(true, Ordering::Relaxed)));
    let stopped = job.run("pretrain", asked, Start { stop: Some(&stop), ..Start::default() });
    assert!(stopped.results.iter().all(|result| matches!(result, Err(Error::Stopped))));

    let [(step, folder)] = stopped.saved()[..] else { panic!("{:?}", stopped.events) };
    let last_step = stopped.events.iter().rev().find_map(|event| match event {
        Event::Step(metrics) => Some(metrics.step),
        _ => None,
    });
    assert_eq!(last_step, Some(step));
    let resume = Start { resume: Some(folder), ..Start::default() };
    job.run("pretrain", engines(), resume).assert_same_as(&whole);
    step
}

#[test]
fn one_rank_stops_all_at_the_next_step() {
    for kernels in ["kernels=fused", "kernels=candle"] {
        let job = Job::tiny(&[kernels]);
        assert_eq!(stop_and_resume(&job, || job.cpus("pretrain", 2)), 2);
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn gpus_stop_two_steps_later_as_their_host_runs_ahead() {
    let job = Job::tiny(&["stages.pretrain.steps=5"]);
    assert_eq!(stop_and_resume(&job, || gpus(2, Precision::Bf16, true)), 4);
}

#[test]
fn checkpoints_by_the_clock_change_nothing_even_when_votes_come_late() {
    let job = Job::tiny(&["checkpoint.every=1ms"]);
    let late = job.cpus("finetune", 2).into_iter().map(|open| spy(open, |_, _, _| {}));
    let run = job.run("finetune", late.collect(), Start::default());
    let resume = Start { resume: Some(run.saved()[0].1), ..Start::default() };
    job.run_on_cpus("finetune", 1, resume).assert_same_as(&run);
}

#[test]
fn drift_is_found_before_a_checkpoint_a_validation_or_the_output() {
    let validate = "stages.finetune.validate={data: valid, every: 5, metric: perplexity}";
    for (setting, part, step) in [
        ("checkpoint.every=2", Part::Weights, 4),
        ("checkpoint.every=3", Part::SecondMoments, 3),
        (validate, Part::FirstMoments, 5),
        ("checkpoint.every=100", Part::Weights, 20),
    ] {
        let job = Job::tiny(&[setting]);
        let mut engines = job.cpus("finetune", 2);
        let drifting = watch(engines.remove(0), move |step, _, engine| {
            if step == 3 {
                let mut values = engine.save(part).unwrap();
                *values.iter_mut().rfind(|value| **value != 0.0).unwrap() *= 1.001;
                engine.load(part, &values).unwrap();
            }
        });
        engines.insert(0, drifting);
        let run = job.run("finetune", engines, Start::default());
        assert_fails_for_good(&run, &format!("drifted apart at step {step}, with loss nct "));
        assert!(run.saved().iter().all(|&(saved, _)| saved < 3) && run.validations().is_empty());
    }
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
    assert!(!run.checkpoints.path().join("step-4").exists());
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
fn a_checkpoint_that_does_not_load_is_damaged_unless_another_version_wrote_it() {
    let job = Job::tiny(&["checkpoint.every=3"]);
    let run = job.run_on_cpus("pretrain", 1, Start::default());
    let folder = run.saved()[0].1;
    let resume =
        |stage| job.run_on_cpus(stage, 1, Start { resume: Some(folder), ..Start::default() });
    let assert_damaged = |run: Run, message| match &run.results[0] {
        Err(Error::DamagedCheckpoint(why)) => assert!(why.to_string().contains(message), "{why}"),
        other => panic!("{other:?}"),
    };
    assert_damaged(resume("finetune"), "this checkpoint is of another model");

    fs::write(folder.join(files::OPTIMIZER), "cut short").unwrap();
    assert_damaged(resume("pretrain"), "optimizer.safetensors: damaged");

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
