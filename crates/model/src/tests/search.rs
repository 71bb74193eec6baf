//! Beam search against the training pass, which has no cache.

mod constrained;
mod passage;
mod together;

use mmt_ops::MAX_ROW;

use super::*;
use crate::{Ensemble, Goal, Hypothesis, Member, Search, StepSize};

const EOS: u32 = 2;

/// Weights that end sentences after anything from one word to many.
fn talkative_weights(model: &Model, seed: u64, eos_bias: f32) -> Vec<f32> {
    let mut weights = noisy_weights(model, seed);
    weights[model.output.bias.unwrap().range()][EOS as usize] = eos_bias;
    weights
}

/// Scores each token after `prefix`, by the training pass.
fn next_log_probabilities(
    model: &Model,
    engine: &mut dyn Engine,
    row: &Row,
    prefix: &[u32],
) -> Vec<f32> {
    let sample = Translation { row: row.clone(), target: prefix };
    let logits = crate::peer::logits(model, engine, sample).unwrap();
    let logits = &logits[prefix.len() * model.config().output_size()..];
    let log_sum = logits.iter().map(|logit| logit.exp()).sum::<f32>().ln();
    logits.iter().map(|logit| logit - log_sum).collect()
}

/// The tokens that may follow `prefix`.
fn allowed(model: &Model, prefix: &[u32]) -> impl Iterator<Item = u32> + use<> {
    let words = SPECIAL_TOKENS as u32..model.config().vocabulary_size as u32;
    (!prefix.is_empty()).then_some(EOS).into_iter().chain(words)
}

fn limit(row: &Row) -> usize {
    2 * row.utterance.len() + 20
}

fn goals<'a>(rows: &'a [Row], hypotheses: usize) -> Vec<Goal<'a>> {
    rows.iter()
        .map(|row| Goal { row, limit: limit(row), hypotheses, is_wanted: &|| true })
        .collect()
}

fn model(norm: Norm, vocabulary_size: usize) -> Model {
    Model::new(Config { vocabulary_size, ..config(norm) })
}

#[test]
fn cached_scores_equal_those_of_the_training_pass() {
    let flat = NORMS.into_iter().flat_map(|norm| KERNELS.map(|kernels| (config(norm), kernels)));
    for (config, kernels) in flat.chain(configs_with_gates().map(|config| (config, Kernels::Fused)))
    {
        let model = Model::new(Config { vocabulary_size: 40, ..config });
        let mut engine = engine(&model, &talkative_weights(&model, 1, 1.0), kernels);
        let text = Text::new(&model);
        let rows = text.rows(12, 3, 1);
        let found =
            model.translate(&mut *engine, &rows, Search { beam: 4, length_penalty: 2.0 }).unwrap();
        assert!(found.iter().any(|hypothesis| hypothesis.tokens.len() > 4), "the cache is used");
        for (row, Hypothesis { tokens, log_probability: cached, .. }) in rows.iter().zip(found) {
            let mut uncached = log_probability(&model, &mut *engine, row, &tokens);
            if tokens.len() == limit(row) {
                uncached -=
                    next_log_probabilities(&model, &mut *engine, row, &tokens)[EOS as usize];
            }
            assert!(
                (cached / uncached - 1.0).abs() < 1e-4,
                "{cached} and {uncached} for {tokens:?}"
            );
        }
    }
}

#[test]
fn a_beam_of_one_is_greedy() {
    let model = model(Norm::Post, 40);
    let mut engine = engine(&model, &talkative_weights(&model, 1, 2.0), Kernels::Fused);
    let text = Text::new(&model);
    let rows = text.rows(12, 3, 2);
    let found =
        model.translate(&mut *engine, &rows, Search { beam: 1, length_penalty: 0.6 }).unwrap();
    for (row, hypothesis) in rows.iter().zip(found) {
        let mut greedy = Vec::new();
        while greedy.len() < limit(row) {
            let next = next_log_probabilities(&model, &mut *engine, row, &greedy);
            let by_probability = |a: &u32, b: &u32| next[*a as usize].total_cmp(&next[*b as usize]);
            match allowed(&model, &greedy).max_by(by_probability).unwrap() {
                EOS => break,
                word => greedy.push(word),
            }
        }
        assert_eq!(hypothesis.tokens, greedy);
    }
}

/// Has Marian's order of tokens, with the output bias of `tokens` set to `bias`.
fn marian(unk: u32, tokens: Range<usize>, bias: f32) -> (Model, Box<dyn Engine>) {
    let special_tokens =
        mmt_spec::SpecialTokens { pad: 38, bos: 38, eos: EOS, sep: 39, cls: 40, unk: Some(unk) };
    let model = Model::new(Config { special_tokens, ..config(Norm::Post) });
    let mut weights = talkative_weights(&model, 1, 2.0);
    let (_, biases) = model.layout().params().find(|param| param.0 == "output.bias").unwrap();
    weights[biases.range()][tokens].fill(bias);
    let engine = engine(&model, &weights, Kernels::Fused);
    (model, engine)
}

#[test]
fn appended_special_tokens_take_no_part_in_training_scoring_or_search() {
    let row = Row::new(Vec::new(), &[7, 8, 9]);
    let [tempted, deterred] = [20.0, -20.0].map(|bias| {
        let (model, mut engine) = marian(1, 38..41, bias);
        let search = Search { beam: 3, length_penalty: 0.6 };
        let found = model.translate(&mut *engine, std::slice::from_ref(&row), search).unwrap();
        let score = log_probability(&model, &mut *engine, &row, &[10, 11]);
        let mut tape = Tape::without_dropout();
        let sample = Translation { row: row.clone(), target: &[10, 11] };
        model.translation_loss(&mut tape, &[sample], 0.1, SUM);
        (found, score, engine.gradient(&[tape]).unwrap())
    });
    assert!(!deterred.0[0].tokens.is_empty());
    assert!(tempted == deterred);
}

#[test]
fn the_unknown_token_keeps_its_probability_and_is_never_generated() {
    let rows = [Row::new(Vec::new(), &[7, 8, 9])];
    // The kernels ban the first of these, and the beam the second.
    for unk in [1, 35] {
        let [tempted, deterred] = [20.0, -20.0].map(|bias| {
            let (model, mut engine) = marian(unk as u32, unk..unk + 1, bias);
            let search = Search { beam: 1, length_penalty: 0.0 };
            model.translate(&mut *engine, &rows, search).unwrap().remove(0)
        });
        assert!(!deterred.tokens.is_empty());
        assert_eq!(tempted.tokens, deterred.tokens);
        assert!(tempted.log_probability < deterred.log_probability - 10.0);
    }
}

#[test]
fn a_wide_beam_finds_what_exhaustive_search_does() {
    const LIMIT: usize = 4;
    // Three words make 3 + 9 + 27 sentences that end, and 81 that are cut.
    let model = model(Norm::Pre, SPECIAL_TOKENS + 3);
    let text = Text::new(&model);
    let mut winning_lengths = Vec::new();
    for (row, seed) in text.rows(6, 3, 3).into_iter().zip(0..) {
        let mut engine = engine(&model, &noisy_weights(&model, seed), Kernels::Fused);
        let (mut open, mut ended) = (vec![(Vec::new(), 0.0)], Vec::new());
        while let Some((prefix, so_far)) = open.pop() {
            let next = next_log_probabilities(&model, &mut *engine, &row, &prefix);
            for token in allowed(&model, &prefix) {
                let longer = ([&prefix[..], &[token]].concat(), so_far + next[token as usize]);
                if token == EOS || longer.0.len() == LIMIT { &mut ended } else { &mut open }
                    .push(longer);
            }
        }
        assert_eq!(ended.len(), 120);
        for length_penalty in [0.0, 0.6, 1.0, 3.0] {
            let score = |(tokens, total): &&(Vec<u32>, f32)| {
                total / ((5.0 + tokens.len() as f32) / 6.0).powf(length_penalty)
            };
            let (best, _) = ended.iter().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap();
            let search = Search { beam: ended.len(), length_penalty };
            let found =
                model.translate_within(&mut *engine, std::slice::from_ref(&row), search, |_| LIMIT);
            assert_eq!(found.unwrap()[0].tokens, best.strip_suffix(&[EOS]).unwrap_or(best));
            winning_lengths.push(best.len());
        }
    }
    assert!(
        winning_lengths.contains(&2) && winning_lengths.contains(&LIMIT),
        "{winning_lengths:?}"
    );
}

#[test]
fn a_sentence_translates_the_same_alone_and_in_any_batch() {
    let mut config = config(Norm::Post);
    (config.architecture.shape.width, config.architecture.shape.ffn) = (128, 512);
    (config.architecture.shape.layers, config.architecture.shape.decoder_layers) = (2, 2);
    let model = Model::new(config);
    let mut engine = engine(&model, &talkative_weights(&model, 1, 3.0), Kernels::Fused);
    let text = Text::new(&model);
    // With a beam of 4, more than one batch holds.
    let rows = text.rows(140, 3, 4);
    for beam in [1, 4] {
        let mut translate = |rows: &[Row]| {
            model.translate(&mut *engine, rows, Search { beam, length_penalty: 0.6 }).unwrap()
        };
        let together = translate(&rows);
        for size in [1, 3, 17] {
            let apart: Vec<_> = rows[..34].chunks(size).flat_map(&mut translate).collect();
            assert_eq!(apart, together[..34], "a beam of {beam} in batches of {size}");
        }
    }
}

#[test]
fn empty_and_overlong_input_is_translated_within_the_limits() {
    let mut config = config(Norm::Pre);
    (config.architecture.shape.layers, config.architecture.shape.decoder_layers) = (1, 1);
    let model = Model::new(config);
    let mut engine = engine(&model, &talkative_weights(&model, 1, -50.0), Kernels::Fused);
    let long = &Text::new(&model).0[..3 * MAX_ROW];
    let context = vec![ContextTurn::new(long, true); 20];
    let rows = [long, &[], &long[..5]].map(|utterance| Row::new(context.clone(), utterance));
    let search = Search { beam: 2, length_penalty: 0.6 };
    let found = model.translate(&mut *engine, &rows, search).unwrap();
    assert!(found.iter().map(|hypothesis| hypothesis.tokens.len()).eq([MAX_ROW, 0, 30]));
    assert_eq!(model.translate(&mut *engine, &[], search).unwrap(), []);
}
