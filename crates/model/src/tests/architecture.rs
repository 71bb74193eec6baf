//! Each choice of an architecture, on every back end.

use super::*;
use crate::{Architecture, AttentionScale, Biases, EmbeddingScale, Positions, Search};

/// Each departs from the original Transformer in one way.
const CHOICES: [fn(&mut Architecture); 6] = [
    |it| it.embedding_scale = EmbeddingScale::One,
    |it| it.positions = Positions::ConcatenatedSinusoids,
    |it| it.attention_scale = AttentionScale::One,
    |it| it.biases.attention = false,
    |it| it.biases.feed_forward = false,
    |it| it.biases.norm = false,
];

fn with_choices(choices: &[fn(&mut Architecture)], norm: Norm) -> Model {
    let mut config = config(norm);
    (config.architecture.shape.layers, config.architecture.shape.decoder_layers) = (2, 1);
    choices.iter().for_each(|choose| choose(&mut config.architecture));
    Model::new(config)
}

fn logits(model: &Model, weights: &[f32], kernels: Kernels) -> Vec<f32> {
    let context = vec![ContextTurn::new(&[5, 6], true)];
    let sample = Translation { row: Row::new(context, &[10, 11, 12]), target: &[20, 21] };
    crate::peer::logits(model, &mut *engine(model, weights, kernels), sample).unwrap()
}

/// Rewrites the weights of `model` for the original Transformer, so that it computes the same.
fn as_original(model: &Model, weights: &[f32], original: &Model) -> Vec<f32> {
    const WIDTH: usize = 32;
    let architecture = &model.config().architecture;
    // A bias that `model` lacks stays zero.
    let mut flat = vec![0.0; original.layout().size()];
    original.inherit(&mut flat, model, weights);
    for (name, param) in original.layout().params() {
        let values = &mut flat[param.range()];
        let is = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        if architecture.embedding_scale == EmbeddingScale::One && is(&["embedding.words"]) {
            values.iter_mut().for_each(|value| *value /= (WIDTH as f32).sqrt());
        }
        if architecture.attention_scale == AttentionScale::One && is(&[".qkv.", ".query."]) {
            let queries = if param.rows == 1 { WIDTH } else { WIDTH * WIDTH };
            values[..queries].iter_mut().for_each(|value| *value *= 4.0);
        }
        if architecture.positions == Positions::ConcatenatedSinusoids {
            // The two halves of a state's columns take turns, wherever it is read or written.
            let (old, source) = (values.to_vec(), |at: usize| at / 2 + at % 2 * WIDTH / 2);
            let writes = is(&["attention.output.", ".contract.", ".norm."]);
            for (at, value) in values.iter_mut().enumerate() {
                let (row, column) = (at / param.columns, at % param.columns);
                *value = match (writes, param.rows > 1) {
                    (true, true) => old[source(row) * param.columns + column],
                    (true, false) | (false, true) => old[row * param.columns + source(column)],
                    (false, false) => old[at],
                };
            }
        }
    }
    flat
}

#[test]
fn each_choice_computes_what_its_formula_says() {
    let original = with_choices(&[], Norm::Post);
    for (choice, kernels) in CHOICES.into_iter().flat_map(|it| KERNELS.map(|each| (it, each))) {
        let model = with_choices(&[choice], Norm::Post);
        let weights = noisy_weights(&model, 1);
        let expected =
            logits(&original, &as_original(&model, &weights, &original), Kernels::Candle);
        let error = largest_difference(&logits(&model, &weights, kernels), &expected);
        assert!(error < 2e-4, "{kernels:?} is off by {error} in {:?}", model.config());
    }
}

#[test]
fn each_kind_of_bias_can_be_left_out() {
    let all = with_choices(&[], Norm::Post);
    let names = |model: &Model| -> Vec<String> {
        model.layout().params().map(|(name, _)| name.to_owned()).collect()
    };
    // There are three self-attentions, one cross-attention, and three feed-forward blocks.
    for (choice, part, count) in [(3, "attention.", 9), (4, "ffn.", 6), (5, "norm.", 7)] {
        let kept = names(&with_choices(&CHOICES[choice..=choice], Norm::Post));
        let lost: Vec<_> = names(&all).into_iter().filter(|name| !kept.contains(name)).collect();
        assert_eq!(lost.len(), count, "{lost:?}");
        assert!(lost.iter().all(|name| name.contains(part) && name.ends_with(".bias")), "{lost:?}");
    }
}

/// Makes every choice at once, in a vocabulary whose last tokens stay out of the softmax.
fn check_against_the_reference(open: impl Fn(&Model, &[f32]) -> Box<dyn Engine>) {
    for norm in NORMS {
        let mut config = with_choices(&CHOICES, norm).config().clone();
        let text = Text::new(&Model::new(Config { vocabulary_size: 38, ..config.clone() }));
        config.special_tokens =
            mmt_spec::SpecialTokens { pad: 38, bos: 38, eos: 0, sep: 39, cls: 40, unk: Some(1) };
        let model = Model::new(config);
        let weights = noisy_weights(&model, 1);
        let tape = [record(&model, &text.stage_three(3), Tape::with_dropout(1))];
        let engines = [open(&model, &weights), engine(&model, &weights, Kernels::Candle)];
        let [found, expected] = engines.map(|mut engine| {
            let search = Search { beam: 2, length_penalty: 0.6 };
            let best = model.translate(&mut *engine, &text.rows(1, 0, 1), search).unwrap();
            (engine.gradient(&tape).unwrap().0, best[0].tokens.clone())
        });
        assert_eq!(found.1, expected.1);
        for (name, param) in model.layout().params() {
            let (found, expected) = (&found.0[param.range()], &expected.0[param.range()]);
            let error = largest_difference(found, expected) / largest(expected.iter().copied());
            assert!(error < 1e-4, "{name} is off by {error} with {norm:?}");
        }
    }
}

#[test]
fn the_cpu_kernels_follow_the_architecture() {
    check_against_the_reference(|model, weights| engine(model, weights, Kernels::Fused));
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_cuda_kernels_follow_the_architecture() {
    check_against_the_reference(emulated_engine);
}

#[test]
fn the_choices_are_saved_and_outlast_a_new_shape() {
    let model = with_choices(&CHOICES, Norm::Pre);
    let dir = tempfile::tempdir().unwrap();
    model.save(dir.path(), &model.initial_weights(1)).unwrap();
    let saved = Config::read(dir.path()).unwrap().architecture;
    assert_eq!(saved, model.config().architecture);
    let biases = Biases { attention: false, feed_forward: false, norm: false };
    assert_eq!(saved.with_shape(Default::default()).biases, biases);
}
