//! UMD's way to train, and what must fit a saved model.

use std::fs;
use std::path::{Path, PathBuf};

use mmt_dialogue::{Dialogue, Turn};
use mmt_spec::{Kernels, Precision, Role, files};
use mmt_train::{TreeCollective, on_cpu};
use mmt_translate::{Result, Search, Translator};

use crate::fixture::{Job, Run, Start};

fn model_of(run: &Run) -> PathBuf {
    run.outcome();
    run.output.path().join(files::MODEL_DIR)
}

fn load(folder: &Path) -> Result<Translator> {
    Translator::load(
        folder,
        on_cpu(Kernels::Fused, Precision::F32, TreeCollective::alone(1)),
        Search { beam: 1, length_penalty: 0.6 },
    )
}

fn valid(job: &Job) -> Vec<Dialogue> {
    mmt_dialogue::read(&job.plan.job().data["valid"][0]).unwrap()
}

#[test]
fn a_plateau_cuts_the_rate_and_a_resumed_stage_cuts_it_alike() {
    // Three sentences are soon learnt by heart, and others then grow less likely.
    let job = Job::tiny(&[
        "data.pairs.0.dialogues=3",
        "optimizer={learning_rate: 0.02, warmup: 0, schedule: {plateau: {factor: 0.5, patience: 2}}}",
        "stages.finetune=null",
        "stages.pretrain={steps: null, epochs: 500}",
        "stages.pretrain.validate={data: valid, every: 2, metric: perplexity, stop_after: 5}",
        "checkpoint.every=1",
    ]);
    let whole = job.run_on_cpus("pretrain", 1, Start::default());
    let best = whole.outcome().validation.as_ref().unwrap().step as usize;
    let rates: Vec<_> = whole.steps().iter().map(|step| step.learning_rate).collect();
    let after_best: Vec<_> = rates[best..].iter().map(|rate| rate / rates[best - 1]).collect();
    assert_eq!(rates[0], 0.02);
    assert_eq!(after_best, [1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.5, 0.5, 0.25, 0.25]);

    // Between two misses, at a cut, and after one.
    for since_best in [3, 4, 7] {
        let (_, folder) = whole.saved()[best + since_best - 1];
        job.run_on_cpus("pretrain", 2, Start { resume: Some(folder), ..Start::default() })
            .assert_same_as(&whole);
    }
}

#[test]
fn a_stage_from_init_is_the_stage_after_that_model() {
    let own_optimizer = "stages.finetune={steps: 3, optimizer: {warmup: 2}}";
    let job = Job::tiny(&[own_optimizer]);
    let first = job.run_on_cpus("pretrain", 1, Start::default());
    let second = job.run_on_cpus("finetune", 1, Start { after: Some(&first), ..Start::default() });

    let init = format!("init={}", model_of(&first).display());
    let from_saved = Job::tiny(&[own_optimizer, &init, "stages.pretrain.skip=true"]);
    from_saved.run_on_cpus("finetune", 1, Start::default()).assert_same_as(&second);
}

#[test]
fn a_model_takes_no_other_vocabulary_of_its_size() {
    let [ours, theirs] =
        ["vocabulary.data=pairs", "vocabulary.data=chat"].map(|it| Job::tiny(&[it]));
    let [our_run, their_run] =
        [&ours, &theirs].map(|job| job.run_on_cpus("pretrain", 1, Start::default()));
    let size = |run| mmt_model::Config::read(&model_of(run)).unwrap().vocabulary_size;
    assert_eq!(size(&our_run), size(&their_run));

    let after_theirs = Start { after: Some(&their_run), ..Start::default() };
    for (task, refusal) in [
        ("finetune", "this model has another vocabulary than the job"),
        ("evaluate", "corpus valid was prepared with another vocabulary"),
    ] {
        let error = ours.run_on_cpus(task, 1, after_theirs).results.remove(0).unwrap_err();
        assert!(error.is_permanent() && error.to_string().contains(refusal), "{error}");
    }

    let (_, inputs) = theirs.task("pretrain");
    let tokenizer = inputs[&Role::Vocabulary].join(files::TOKENIZER);
    fs::copy(tokenizer, model_of(&our_run).join(files::TOKENIZER)).unwrap();
    let error = load(&model_of(&our_run)).err().unwrap().to_string();
    assert!(error.contains("tokenizer.json: is not the vocabulary"), "{error}");
}

#[test]
fn log_probabilities_give_the_validations_perplexity() {
    let validate = "stages.finetune.validate={data: valid, every: 20, metric: perplexity}";
    let job = Job::tiny(&[validate]);
    let run = job.run_on_cpus("finetune", 1, Start::default());
    let mut translator = load(&model_of(&run)).unwrap();
    let corpus = translator.encode("valid", valid(&job)).unwrap();
    let turns = corpus.spoken(translator.context());
    let scores = valid(&job).into_iter().flat_map(|it| translator.score_references(it).unwrap());
    let total: f64 = scores.map(|score| score.log_probability).sum();
    let tokens: usize = turns.iter().map(|turn| turn.target.len() + 1).sum();
    let ratio = (-total / tokens as f64).exp() / run.validations()[0].value;
    assert!((ratio - 1.0).abs() < 1e-4, "{ratio}");
}

#[test]
fn a_reverse_model_fills_only_the_gaps_and_reads_no_reference() {
    let job = Job::tiny(&["stages.finetune.steps=150"]);
    let run = job.run_on_cpus("finetune", 1, Start::default());
    let mut translator = load(&model_of(&run)).unwrap();
    let without = |is_lost: fn(&Turn) -> bool| {
        let mut dialogues = valid(&job);
        let turns = dialogues[1..].iter_mut().flat_map(|dialogue| &mut dialogue.turns);
        turns.filter(|turn| is_lost(turn)).for_each(|turn| turn.translation = None);
        dialogues
    };
    let english = |dialogues: &[Dialogue]| -> Vec<Turn> {
        let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
        turns.filter(|turn| turn.language == "en").cloned().collect()
    };

    let (mut blind, mut with_references) = (without(|_| true), without(|it| it.language == "en"));
    let mut informed = with_references.clone();
    assert_eq!(translator.supply_context(&mut blind).unwrap().len(), english(&blind[1..]).len());
    translator.supply_context(&mut with_references).unwrap();
    translator.complete(&mut informed).unwrap();
    assert_eq!(blind[0], valid(&job)[0]);
    assert_eq!(english(&with_references), english(&blind));
    assert_ne!(english(&informed), english(&blind), "the model would read them if it could");
}
