//! What each token can and cannot see.

use super::*;
use crate::encoder::Encoded;

const WIDTH: usize = 32;

/// The same utterance after two contexts that differ in one word.
fn twin_rows() -> [Row<'static>; 2] {
    [&[5, 6, 7], &[5, 9, 7]]
        .map(|tokens| Row::new(vec![ContextTurn::new(tokens, true)], &[10, 11, 12]))
}

/// Weights with which the first encoder layer's attention adds the same to every token.
fn with_blind_first_layer(model: &Model) -> Vec<f32> {
    let mut weights = noisy_weights(model, 1);
    let mut params = model.layout().params();
    let (_, output) = params.find(|param| param.0 == "encoder.0.attention.output.weight").unwrap();
    weights[output.range()].fill(0.0);
    weights
}

/// The top states of `[cls]`, and those of the utterance.
fn states_for_heads(model: &Model, weights: &[f32], row: &Row) -> (Vec<f32>, Vec<f32>) {
    let mut tape = Tape::without_dropout();
    let Encoded { states, .. } = model.encode_for_heads(&mut tape, [row].into_iter());
    assert_eq!(states.rows, 1 + row.utterance.len() + 1, "no other token is computed");
    tape.export(states);
    let mut cls = engine(model, weights, Kernels::Fused).infer(&tape).unwrap().exports.remove(0);
    let utterance = cls.split_off(WIDTH);
    (cls, utterance)
}

#[test]
fn the_decoder_cannot_see_the_future() {
    for norm in NORMS {
        let model = Model::new(config(norm));
        let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
        let [row, _] = twin_rows();
        let mut states = |target| {
            let mut tape = Tape::without_dropout();
            let states =
                model.target_states(&mut tape, &[Translation { row: row.clone(), target }]);
            tape.export(states);
            engine.infer(&tape).unwrap().exports.remove(0)
        };
        let (one, other) = (states(&[20, 21, 22, 23]), states(&[20, 21, 30, 23]));
        let rows = one.chunks(WIDTH).zip(other.chunks(WIDTH));
        let changed: Vec<_> = rows.map(|(one, other)| one != other).collect();
        assert_eq!(changed, [false, false, false, true, true]);
    }
}

#[test]
fn context_reaches_a_translation_through_the_first_layer_alone() {
    for norm in NORMS {
        let model = Model::new(config(norm));
        let scores = |weights: &[f32]| {
            let mut engine = engine(&model, weights, Kernels::Fused);
            twin_rows().map(|row| log_probability(&model, &mut *engine, &row, &[20, 21]))
        };
        let [one, other] = scores(&noisy_weights(&model, 1));
        assert!((one - other).abs() > 1e-3);
        let [one, other] = scores(&with_blind_first_layer(&model));
        assert_eq!(one, other);
    }
}

#[test]
fn above_the_first_layer_context_and_utterance_see_only_themselves() {
    for norm in NORMS {
        let model = Model::new(config(norm));
        let [row, other_context] = twin_rows();
        let other_utterance = Row { utterance: &[10, 13, 12], ..row.clone() };
        let changes = |weights: &[f32], changed: &Row| {
            let [before, after] = [&row, changed].map(|row| states_for_heads(&model, weights, row));
            (before.0 != after.0, before.1 != after.1)
        };
        let (seeing, blind) = (noisy_weights(&model, 1), with_blind_first_layer(&model));
        assert_eq!(changes(&seeing, &other_context), (true, true));
        assert_eq!(changes(&seeing, &other_utterance), (true, true));
        assert_eq!(changes(&blind, &other_context), (true, false));
        assert_eq!(changes(&blind, &other_utterance), (false, true));
    }
}

#[test]
fn a_model_reads_no_more_turns_than_it_was_trained_with() {
    let turn = ContextTurn::new(&[5, 6], false);
    for (context, turns) in [(None, 0), (Some(Context::default()), 3)] {
        let model = Model::new(Config { context, ..config(Norm::Post) });
        let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
        let [enough, more] = [turns, 20].map(|turns| {
            let row = Row::new(vec![turn; turns], &[10, 11]);
            log_probability(&model, &mut *engine, &row, &[20])
        });
        assert_eq!(enough, more);
    }
}

#[test]
fn packed_samples_do_not_see_each_other() {
    let model = Model::new(config(Norm::Post));
    let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
    let text = Text::new(&model);
    let Shard { translations, discriminations } = text.stage_three(3);
    let mut alone = vec![];
    for sample in &discriminations {
        alone.push(Shard { discriminations: vec![sample.clone()], ..Shard::default() });
    }
    for sample in &translations[0].samples {
        let loss = TranslationLoss { samples: vec![sample.clone()], ..translations[0] };
        alone.push(Shard { translations: vec![loss], ..Shard::default() });
    }
    let [together, apart] = [vec![Shard { translations, discriminations }], alone].map(|shards| {
        let tapes = shards.iter().map(|shard| record(&model, shard, Tape::without_dropout()));
        engine.gradient(&tapes.collect::<Vec<_>>()).unwrap().0
    });
    for (name, param) in model.layout().params() {
        assert!(
            largest_difference(&together[param.range()], &apart[param.range()]) < 1e-5,
            "{name}"
        );
    }
}
