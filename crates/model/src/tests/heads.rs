//! The pooled head.

use super::*;
use crate::ContextMixing;

/// Both heads pooled, with context added as to a published model. Then one beside the paper's head.
fn models() -> [Model; 2] {
    let with = |mixing, speaker| {
        let heads = Heads { utterance: Some(Head::Pooled), speaker: Some(speaker) };
        let mut config = Config { heads, ..config(Norm::Pre) };
        config.architecture.context_mixing = mixing;
        // The heads together are wider than the model, as in some sizes of T5.
        (config.architecture.shape.heads, config.architecture.head_size) = (3, Some(16));
        Model::new(config)
    };
    [with(ContextMixing::Added, Head::Pooled), with(ContextMixing::Shared, Head::Linear)]
}

fn loss(model: &Model, weights: &[f32], samples: &[Discrimination]) -> f32 {
    let mut tape = Tape::without_dropout();
    model.discrimination_loss(&mut tape, samples);
    engine(model, weights, Kernels::Fused).infer(&tape).unwrap().readings[SUM.meter].loss
}

fn positive(row: Row, task: Task) -> Discrimination {
    Discrimination { row, task, label: true, term: SUM }
}

fn check_gradients(open: impl Fn(&Model, &[f32]) -> Box<dyn Engine>) {
    for model in models() {
        let (weights, text) = (noisy_weights(&model, 1), Text::new(&model));
        let tape = [record(&model, &text.stage_three(3), Tape::with_dropout(1))];
        let engines = [open(&model, &weights), engine(&model, &weights, Kernels::Candle)];
        let [found, expected] = engines.map(|mut engine| engine.gradient(&tape).unwrap().0);
        let is_upstream = |name: &str| name.starts_with("heads.") || name.starts_with("encoder.");
        for (name, param) in model.layout().params().filter(|(name, _)| is_upstream(name)) {
            let (found, expected) = (&found[param.range()], &expected[param.range()]);
            // A parameter without a gradient gives NaN here, and fails too.
            let error = largest_difference(found, expected) / largest(expected.iter().copied());
            assert!(error < 1e-3, "{name} is off by {error}");
        }
    }
}

#[test]
fn the_cpu_kernels_find_a_pooled_heads_gradients() {
    check_gradients(|model, weights| engine(model, weights, Kernels::Fused));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_cuda_kernels_find_a_pooled_heads_gradients() {
    check_gradients(emulated_engine);
}

#[test]
fn a_samples_loss_does_not_depend_on_its_batch() {
    for model in models() {
        let (weights, text) = (noisy_weights(&model, 1), Text::new(&model));
        // Some rows have no context, some more turns than the model reads, and one no room for any.
        let mut rows = text.rows(8, 4, 1);
        rows[2].utterance = &text.0[..mmt_spec::MAX_ROW_TOKENS];
        let tasks = [Task::Utterance, Task::Speaker].into_iter().cycle();
        let samples: Vec<_> =
            rows.into_iter().zip(tasks).map(|(row, task)| positive(row, task)).collect();
        let apart: f32 = samples.chunks(1).map(|one| loss(&model, &weights, one)).sum();
        let together = loss(&model, &weights, &samples);
        assert!((together / apart - 1.0).abs() < 1e-4, "{together} is not {apart}");
    }
}

#[test]
fn a_pooled_head_reads_the_states_of_the_last_turn_and_the_utterance() {
    let [model, _] = models();
    let (mut weights, text) = (noisy_weights(&model, 1), Text::new(&model));
    // With no attention in the encoder, each state depends on its own token alone.
    let mixes = |name: &str| name.starts_with("encoder.") && name.ends_with(".output.weight");
    for (_, param) in model.layout().params().filter(|(name, _)| mixes(name)) {
        weights[param.range()].fill(0.0);
    }
    let with_words = |[older, last, utterance]: [&'static [u32]; 3]| {
        let mut row = text.rows(3, 2, 1).remove(2);
        (row.context[0].tokens, row.context[1].tokens, row.utterance) = (older, last, utterance);
        loss(&model, &weights, &[positive(row, Task::Utterance)])
    };
    let before = with_words([&[5, 6], &[7, 8], &[9, 10]]);
    assert_eq!(with_words([&[5, 11], &[7, 8], &[9, 10]]), before);
    assert_ne!(with_words([&[5, 6], &[11, 8], &[9, 10]]), before);
    assert_ne!(with_words([&[5, 6], &[7, 8], &[11, 10]]), before);
}

#[test]
fn a_pooled_head_starts_undecided_even_after_a_product_head() {
    let [model, _] = models();
    let heads = Heads { utterance: Some(Head::Product), speaker: None };
    let earlier = Model::new(Config { heads, ..model.config().clone() });
    let (mut weights, text) = (model.initial_weights(1), Text::new(&model));
    model.inherit_weights(&mut weights, &earlier, &noisy_weights(&earlier, 2));
    let sample = positive(text.rows(2, 1, 1).remove(1), Task::Utterance);
    assert!((loss(&model, &weights, &[sample]) - 2_f32.ln()).abs() < 1e-6);
}
