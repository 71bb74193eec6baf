//! What a stage computes, and what it hands to the next.

use std::collections::HashSet;
use std::sync::mpsc;

use mmt_corpus::Corpus;
use mmt_model::Model;
use mmt_ops::Update;
use mmt_spec::{ContextOrigin, Evaluation, Role, TaskKind, files};
use mmt_train::Bench;

use crate::fixture::{Job, Run, Start};
use crate::spy::spy;

#[test]
fn ranks_and_threads_change_no_bit() {
    let job = Job::tiny(&[
        "stages.finetune.steps=4",
        "stages.finetune.batch.shards=8",
        "stages.finetune.validate={data: valid, every: 4}",
    ]);
    let alone = job.run_on_cpus("finetune", 1, Start { threads: 1, ..Start::default() });
    assert_eq!(alone.validations()[0].accuracies.len(), 4);
    for (ranks, threads) in [(1, 2), (2, 1), (3, 2), (8, 1)] {
        job.run_on_cpus("finetune", ranks, Start { threads, ..Start::default() })
            .assert_same_as(&alone);
    }
}

#[test]
fn bf16_follows_f32_and_has_the_same_bits_on_any_number_of_ranks() {
    let job = |precision| {
        Job::tiny(&["stages.finetune.steps=4", "stages.finetune.batch.shards=4", precision])
    };
    let [exact, rounded] = ["precision=f32", "precision=bf16"]
        .map(|it| job(it).run_on_cpus("finetune", 1, Start::default()));
    job("precision=bf16").run_on_cpus("finetune", 3, Start::default()).assert_same_as(&rounded);
    let [exact, rounded] = [exact, rounded].map(|run| run.steps()[3].loss);
    assert!(exact != rounded && (exact - rounded).abs() < 0.01 * exact, "{exact} and {rounded}");
}

#[test]
fn some_ranks_may_have_no_examples() {
    let job = Job::tiny(&["data.pairs.0.dialogues=3", "stages.pretrain.batch.shards=8"]);
    let alone = job.run_on_cpus("pretrain", 1, Start::default());
    job.run_on_cpus("pretrain", 8, Start::default()).assert_same_as(&alone);
}

#[test]
fn a_loss_is_a_mean_over_the_whole_update() {
    let first_step = |shards: &str| {
        let set =
            ["data.pairs.0.dialogues=7", "model.dropout=0", "stages.pretrain.batch.tokens=512"];
        let job = Job::tiny(&[&set[..], &[shards]].concat());
        job.run_on_cpus("pretrain", 1, Start::default()).steps().remove(0)
    };
    let whole = first_step("stages.pretrain.batch.shards=1");
    let split = first_step("stages.pretrain.batch.shards=3");
    assert_eq!(whole.target_tokens, split.target_tokens);
    assert!((whole.loss - split.loss).abs() < 1e-4, "{whole:?} and {split:?}");
}

#[test]
fn each_step_has_its_own_dropout() {
    // With one example and weights that all but stand still, only dropout can change the loss.
    let losses = |dropout| {
        let job =
            Job::tiny(&["data.pairs.0.dialogues=1", "optimizer.learning_rate=1e-20", dropout]);
        let steps = job.run_on_cpus("pretrain", 1, Start::default()).steps();
        steps.iter().map(|metrics| metrics.loss.to_bits()).collect::<HashSet<_>>().len()
    };
    assert_eq!([losses("model.dropout=0"), losses("model.dropout=0.1")], [1, 6]);
}

#[test]
fn epochs_visit_every_token_equally_often() {
    let tokens = |epochs| {
        let job = Job::tiny(&[
            "data.pairs.0.clean.deduplicate=false",
            "stages.pretrain.steps=null",
            epochs,
        ]);
        let steps = job.run_on_cpus("pretrain", 1, Start::default()).steps();
        let (_, inputs) = job.task("pretrain");
        let corpus = Corpus::open(&inputs[&Role::Corpus("pairs".into())]).unwrap();
        let all: usize = corpus.spoken(0).iter().map(|turn| turn.target.len() + 1).sum();
        steps.iter().map(|metrics| metrics.target_tokens).sum::<u64>() as f64 / all as f64
    };
    assert_eq!(["stages.pretrain.epochs=1", "stages.pretrain.epochs=2"].map(tokens), [1.0, 2.0]);
}

#[test]
fn metrics_show_the_ramped_objective_falling() {
    let steps = Job::tiny(&[]).run_on_cpus("finetune", 1, Start::default()).steps();
    assert!(steps.iter().map(|metrics| metrics.step).eq(1..=20));
    for metrics in &steps {
        let (lambda, of) = (metrics.step as f64 / 20.0, &metrics.losses);
        let expected = of["nct"]
            + lambda * (0.2 * of["ud"] + 0.6 * of["sd"])
            + (1.0 - lambda) * (of["ud_mono"] + 0.2 * of["sd_mono"]);
        assert!((metrics.loss - expected).abs() < 1e-9, "{metrics:?}");
        assert!(metrics.accuracies.keys().eq(["ud", "sd", "ud_mono", "sd_mono"]));
    }
    let untrained = steps.iter().map(|metrics| metrics.accuracies["ud"]).sum::<f64>() / 20.0;
    assert!((0.35..0.65).contains(&untrained), "{untrained}");
    assert!(steps[19].losses["nct"] < steps[0].losses["nct"] - 0.5, "{steps:?}");
}

/// The first update of `finetune` after `pretrain`, and the age in it of some parameters.
fn first_update<const N: usize>(set: &[&str], names: [&str; N]) -> (Update, [Option<u64>; N]) {
    let job = Job::tiny(set);
    let before = job.run_on_cpus("pretrain", 1, Start::default());
    let (sender, updates) = mpsc::channel();
    let engine = spy(job.cpus("finetune", 1).remove(0), move |_, update, _| {
        sender.send(update.clone()).unwrap();
    });
    let run = job.run("finetune", vec![engine], Start { after: Some(&before), ..Start::default() });
    let (model, _) = Model::load(&run.output.path().join(files::MODEL_DIR)).unwrap();
    let update = updates.recv().unwrap();
    let ages = names.map(|prefix| {
        let (_, param) =
            model.layout().params().find(|(name, _)| name.starts_with(prefix)).unwrap();
        let group = update.ranges.iter().find(|group| group.range.contains(&param.range().start));
        group.map(|group| group.steps)
    });
    (update, ages)
}

#[test]
fn the_schedule_carries_on_and_new_parameters_start_their_own_correction() {
    let (update, ages) = first_update(&[], ["encoder.", "heads.speaker", "decoder."]);
    assert_eq!(ages, [Some(7), Some(1), Some(7)]);
    assert_eq!(update.rate, (0.005 * (5.0_f64 / 7.0).sqrt()) as f32);
}

#[test]
fn a_stages_own_optimizer_starts_anew() {
    let (update, ages) = first_update(&["stages.finetune.optimizer={warmup: 10}"], ["encoder."]);
    assert_eq!((update.rate, ages), (0.0005, [Some(1)]));
}

#[test]
fn a_stage_without_translation_leaves_the_decoder_alone() {
    let set = ["stages.finetune.losses.nct.weight=0"];
    assert_eq!(first_update(&set, ["encoder.", "decoder.", "output."]).1, [Some(7), None, None]);
}

#[test]
fn two_stages_train_as_one_does() {
    // With one example and no dropout, every step has the same batch.
    let run = |steps: &str, after: Option<&Run>| {
        let job = Job::tiny(&[
            "data.pairs.0.dialogues=1",
            "model.dropout=0",
            "stages.finetune.context=null",
            "stages.finetune.losses={nct: {data: pairs}, ud: null, sd: null, ud_mono: null, sd_mono: null}",
            "stages.finetune.steps=4",
            steps,
        ]);
        let stage = if after.is_some() { "finetune" } else { "pretrain" };
        job.run_on_cpus(stage, 1, Start { after, ..Start::default() })
    };
    let whole = run("stages.pretrain.steps=7", None);
    let second = run("stages.pretrain.steps=3", Some(&run("stages.pretrain.steps=3", None)));
    assert_eq!(second.outcome().weights_sha256, whole.outcome().weights_sha256);
    assert!(second.read(files::OPTIMIZER) == whole.read(files::OPTIMIZER));
}

#[test]
fn a_stage_stops_without_gain_and_keeps_its_best_state() {
    // Three sentences are soon learnt by heart, and others then grow less likely.
    let overfit = |set: &[&str]| {
        let common = ["data.pairs.0.dialogues=3", "optimizer.learning_rate=0.02"];
        Job::tiny(&[&common, set].concat()).run_on_cpus("pretrain", 2, Start::default())
    };
    let stopped = overfit(&[
        "stages.pretrain.steps=500",
        "stages.pretrain.validate={data: valid, every: 3, metric: perplexity, stop_after: 2}",
    ]);
    let best = stopped.outcome().validation.as_ref().unwrap();
    assert_eq!(stopped.outcome().steps, best.step + 6);
    assert!(stopped.validations().iter().all(|validation| validation.value >= best.value));

    let until_best = overfit(&[&format!("stages.pretrain.steps={}", best.step)]);
    assert_eq!(stopped.outcome().weights_sha256, until_best.outcome().weights_sha256);
    assert!(stopped.read(files::OPTIMIZER) == until_best.read(files::OPTIMIZER));
}

#[test]
fn an_evaluation_scores_what_validation_did() {
    let job = Job::tiny(&[
        "stages.finetune.steps=60",
        "stages.finetune.validate={data: valid, every: 60, beam: 2}",
    ]);
    let stage = job.run_on_cpus("finetune", 2, Start::default());
    let run = job.run_on_cpus("evaluate", 1, Start { after: Some(&stage), ..Start::default() });
    let scores = &run.outcome().scores["valid"];
    assert!(scores.bleu > 0.0);
    assert_eq!(scores.bleu, stage.validations()[0].value);
    assert_eq!(scores.context, Some(ContextOrigin::Gold));
    let stored: Evaluation = serde_json::from_slice(&run.read(files::SCORES)).unwrap();
    assert_eq!(stored, run.outcome().scores);

    let dialogues = mmt_dialogue::read(&job.plan.job().data["valid"][0]).unwrap();
    let sources = || dialogues.iter().flat_map(|dialogue| dialogue.spoken_in("en"));
    let text = String::from_utf8(run.read(&files::translations("valid"))).unwrap();
    assert_eq!(text.lines().count(), sources().count());
    assert_eq!(scores.samples.len(), 3);
    for sample in &scores.samples {
        let expected = ((&*sample.source, Some(&*sample.reference)), &*sample.translation);
        assert!(sources().zip(text.lines()).any(|line| line == expected), "{sample:?}");
    }
}

#[test]
fn a_benchmark_takes_the_stages_own_steps() {
    let job = Job::tiny(&[]);
    let steps = job.run_on_cpus("finetune", 1, Start::default()).steps();
    let (task, inputs) = job.task("finetune");
    let TaskKind::Train(task) = &task.kind else { panic!("not a stage") };
    let bench = Bench { warmup: 2, steps: 3, validate: false, dump: None, trace: None };
    let measured = bench.run(task, &inputs, job.cpus("finetune", 1).remove(0)).unwrap();
    assert_eq!(measured.losses, steps[..5].iter().map(|step| step.loss).collect::<Vec<_>>());
    let tokens: u64 = steps[2..5].iter().map(|step| step.target_tokens).sum();
    assert_eq!(measured.target_tokens_per_step, tokens as f64 / 3.0);
}

#[test]
fn a_running_sum_repeats_on_the_same_ranks_and_differs_only_by_rounding() {
    let batch = |sum| format!("stages.pretrain.batch={{tokens: 64, shards: 6, sum: {sum}}}");
    let [tree, running] =
        ["tree", "running"].map(|sum| Job::tiny(&[&batch(sum), "checkpoint.every=3"]));
    let [tree, whole] =
        [&tree, &running].map(|job| job.run_on_cpus("pretrain", 2, Start::default()));
    let resume = Start { resume: Some(whole.saved()[0].1), ..Start::default() };
    running.run_on_cpus("pretrain", 2, resume).assert_same_as(&whole);
    assert_ne!(tree.outcome().weights_sha256, whole.outcome().weights_sha256);
    for (tree, running) in tree.steps().iter().zip(whole.steps()) {
        assert!((tree.loss / running.loss - 1.0).abs() < 1e-3, "{tree:?} {running:?}");
    }
}
