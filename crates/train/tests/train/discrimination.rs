//! UD and SD learn from real dialogues, and need their contexts' words to do so.

use std::env;

use mmt_corpus::{Batch, Corpus, Sampler, Sampling, held_out};
use mmt_model::{Discrimination, Model, Task};
use mmt_ops::{Meter, ParamGroup, Part, Tape, Term, Update};
use mmt_spec::{ContextTurn, Role, Row, TaskKind, files};

use crate::fixture::{Job, Run, Start};

const STAGE: &str = "heads";
/// In the order of the stage's losses.
const TASKS: [Task; 2] = [Task::Utterance, Task::Speaker];
/// What is left of every context turn in the control.
const BLANK: [u32; 4] = [5; 4];

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn both_heads_learn_bcontrast_but_not_with_blank_contexts() {
    let data = env::var_os("MMT_TEST_DATA").expect("MMT_TEST_DATA names the public corpora");
    let job = Job::load("bcontrast.yaml", Some(data.into()), &[]);
    let run = job.run_on_cpus(STAGE, 1, Start::default());
    let accuracies = &run.outcome().validation.as_ref().unwrap().accuracies;
    let control = control_accuracies(&job, &run);
    println!("on dev: {accuracies:?}; with blank contexts: {control:?}");
    assert!(accuracies["ud"] >= 0.60 && accuracies["sd"] >= 0.60);
    assert!(control.iter().all(|&accuracy| accuracy < 0.55));
}

/// Repeats `run` with the same first weights, samples and rates, and every context blanked.
fn control_accuracies(job: &Job, run: &Run) -> [f32; 2] {
    let (task, inputs) = job.task(STAGE);
    let TaskKind::Train(task) = &task.kind else { panic!("not a stage") };
    let [chat, valid] = [Role::Corpus("chat".into()), Role::HeldOut("valid".into())]
        .map(|role| [Corpus::open(&inputs[&role]).unwrap()]);
    let samplers =
        [0, 1].map(|loss| Sampler::new(&Sampling::new(task, &task.losses[loss]), &chat).unwrap());
    let (model, _) = Model::load(&run.output.path().join(files::MODEL_DIR)).unwrap();
    let mut engine = job.cpus(STAGE, 1).remove(0)(model.layout()).unwrap();
    engine.load(Part::Weights, &model.initial_weights(task.seed)).unwrap();

    for metrics in run.steps() {
        let samples = [0, 1].map(|loss| match samplers[loss].batch(metrics.step, 0) {
            Batch::Discrimination(samples) => blanked(&samples, loss),
            Batch::Translation(_) => panic!("not a discrimination"),
        });
        let mut tape = Tape::with_dropout(metrics.step);
        model.discrimination_loss(&mut tape, &samples.concat());
        let (_, first) = model.layout().params().next().unwrap();
        let all =
            ParamGroup { range: first.range().start..model.layout().size(), steps: metrics.step };
        let update = Update {
            rate: metrics.learning_rate as f32,
            betas: task.optimizer.betas.map(|beta| beta as f32),
            epsilon: 1e-9,
            clip: None,
            ranges: vec![all],
        };
        let reports = engine.step(&[vec![tape]], &update).unwrap();
        assert!(reports[0].gradient_norm.is_finite());
    }
    [0, 1].map(|loss| {
        let samples = held_out(&valid, task.losses[loss].objective, model.config().context_turns());
        let mut tape = Tape::without_dropout();
        model.discrimination_loss(&mut tape, &blanked(&samples, loss));
        engine.infer(&tape).unwrap().readings[Meter(loss)].detail
    })
}

/// The number of turns, their speakers and the utterance stay, for a leak to show in.
fn blanked<'a>(samples: &[mmt_corpus::Discrimination<'a>], loss: usize) -> Vec<Discrimination<'a>> {
    let term = Term { share: 1.0 / samples.len() as f32, weight: 1.0, meter: Meter(loss) };
    let blank = |turn: &ContextTurn| ContextTurn::new(&BLANK, turn.other_speaker);
    (samples.iter())
        .map(|mmt_corpus::Discrimination { row, positive, .. }| Discrimination {
            row: Row::new(row.context.iter().map(blank).collect(), row.utterance),
            task: TASKS[loss],
            label: *positive,
            term,
        })
        .collect()
}
