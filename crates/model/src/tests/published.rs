//! The architectures of the published families, with each context encoder, on every back end.

use mmt_spec::Activation;

use super::*;
use crate::{
    Architecture, AttentionScale, Biases, ContextMixing, EmbeddingScale, Positions, Prompt, Search,
};

const ENCODERS: [ContextEncoder; 4] =
    [ContextEncoder::Flat, ContextEncoder::Gate, ContextEncoder::Dia, ContextEncoder::MultiEncoder];

/// Flan-T5, T5, M2M-100, mBART and Marian, in that order.
pub(super) fn families() -> [Config; 5] {
    let family = |norm, target: &[u32], choose: &dyn Fn(&mut Architecture)| {
        let mut config = plain(config(norm));
        config.prompt = Prompt::new(vec![7, 8], target.to_vec());
        let Architecture { shape, context_mixing, .. } = &mut config.architecture;
        (shape.layers, shape.decoder_layers, *context_mixing) = (2, 1, ContextMixing::Added);
        choose(&mut config.architecture);
        config
    };
    let t5 = |it: &mut Architecture| {
        (it.embedding_scale, it.attention_scale) = (EmbeddingScale::One, AttentionScale::One);
        it.positions = Positions::Relative { buckets: 8, max_distance: 12 };
        it.biases = Biases { attention: false, feed_forward: false, norm: false };
        (it.centred_norm, it.shape.output_bias) = (false, false);
    };
    [
        family(Norm::Pre, &[], &|it| {
            t5(it);
            (it.shape.heads, it.head_size, it.shape.activation) = (3, Some(16), Activation::Gelu);
            (it.gated_ffn, it.tanh_gelu) = (true, true);
        }),
        family(Norm::Pre, &[], &|it| {
            t5(it);
            (it.shape.tie_output, it.scaled_output) = (true, true);
        }),
        family(Norm::Pre, &[9], &|it| it.positions = Positions::FairseqSinusoids),
        family(Norm::Pre, &[9], &|it| {
            (it.positions, it.embedding_norm) = (Positions::Learnt { rows: 20 }, true);
        }),
        family(Norm::Post, &[], &|it| it.positions = Positions::ConcatenatedSinusoids),
    ]
}

/// The flat encoder comes with both heads.
fn with_encoder(family: &Config, encoder: ContextEncoder) -> Model {
    let heads =
        if encoder == ContextEncoder::Flat { config(Norm::Pre).heads } else { Heads::default() };
    Model::new(Config { context: Some(Context::new(encoder, 3)), heads, ..family.clone() })
}

fn all_models() -> impl Iterator<Item = Model> {
    families().into_iter().flat_map(|it| ENCODERS.map(|encoder| with_encoder(&it, encoder)))
}

fn tape(model: &Model) -> Tape {
    let (text, has_heads) = (Text::new(model), model.config().heads != Heads::default());
    let shard = if has_heads { text.stage_three(3) } else { text.chats() };
    record(model, &shard, Tape::with_dropout(1))
}

fn check_against_the_reference(model: &Model, open: impl Fn(&Model, &[f32]) -> Box<dyn Engine>) {
    let (weights, text, tape) = (noisy_weights(model, 1), Text::new(model), [tape(model)]);
    let engines = [open(model, &weights), engine(model, &weights, Kernels::Candle)];
    let [found, expected] = engines.map(|mut engine| {
        let search = Search { beam: 2, length_penalty: 0.6 };
        let best = model.translate_within(&mut *engine, &text.rows(2, 1, 1), search, |_| 4);
        let tokens: Vec<_> = best.unwrap().into_iter().map(|it| it.tokens).collect();
        (engine.gradient(&tape).unwrap().0, tokens)
    });
    assert_eq!(found.1, expected.1);
    for (name, param) in model.layout().params() {
        let (found, expected) = (&found.0[param.range()], &expected.0[param.range()]);
        // A parameter without a gradient gives NaN here, and fails too.
        let error = largest_difference(found, expected) / largest(expected.iter().copied());
        assert!(error < 2e-4, "{name} is off by {error} in {:?}", model.config());
    }
}

#[test]
fn the_cpu_kernels_run_each_family_with_each_encoder() {
    for model in all_models() {
        check_against_the_reference(&model, |model, weights| {
            engine(model, weights, Kernels::Fused)
        });
    }
}

/// The emulator is slow, so each family and each encoder is taken once, and the flat one twice.
#[test]
#[ignore = "needs a C++ compiler"]
fn the_cuda_kernels_run_each_family_and_each_encoder() {
    for (family, encoder) in families().iter().zip(ENCODERS.into_iter().cycle()) {
        check_against_the_reference(&with_encoder(family, encoder), emulated_engine);
    }
}

#[test]
fn cached_scores_equal_those_of_the_training_pass_after_a_prompt() {
    for model in all_models() {
        let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
        let (text, search) = (Text::new(&model), Search { beam: 3, length_penalty: 2.0 });
        let rows = text.rows(4, 3, 1);
        let found = model.translate_within(&mut *engine, &rows, search, |_| 24).unwrap();
        assert!(found.iter().any(|it| it.tokens.len() > 12), "no distance is beyond the buckets");
        for (row, best) in rows.iter().zip(found) {
            let sample = Translation { row: row.clone(), target: &best.tokens };
            let logits = crate::peer::logits(&model, &mut *engine, sample).unwrap();
            let end = (best.tokens.len() < 24).then_some(model.config().special_tokens.eos);
            let score = |(logits, token): (&[f32], u32)| {
                logits[token as usize] - logits.iter().map(|it| it.exp()).sum::<f32>().ln()
            };
            let steps = logits.chunks(model.config().output_size());
            let uncached: f32 = steps.zip(best.tokens.iter().copied().chain(end)).map(score).sum();
            let error = (best.log_probability - uncached).abs();
            assert!(error < 1e-3, "off by {error} in {:?}", model.config());
        }
    }
}

#[test]
fn added_context_changes_nothing_until_it_has_trained() {
    for later in all_models() {
        let earlier = Model::new(plain(later.config().clone()));
        let (trained, mut weights) = (noisy_weights(&earlier, 1), later.initial_weights(2));
        later.inherit_weights(&mut weights, &earlier, &trained);
        let logits = |model, weights: &[f32], tokens, other_speaker| {
            let row = Row::new(vec![ContextTurn::new(tokens, other_speaker)], &[10]);
            let sample = Translation { row, target: &[20, 21, 22] };
            let mut engine = engine(model, weights, Kernels::Fused);
            crate::peer::logits(model, &mut *engine, sample).unwrap()
        };
        let before = logits(&earlier, &trained, &[5, 6], true);
        let change = largest_difference(&logits(&later, &weights, &[5, 6], true), &before);
        assert!(change < 1e-5, "{change} in {:?}", later.config());

        // One step down the gradient, of the new parameters alone, lets the history in.
        let mut engine = engine(&later, &weights, Kernels::Fused);
        let gradient = engine.gradient(&[tape(&later)]).unwrap().0;
        for (_, param) in later.layout().params().filter(|(name, _)| name.contains(".context.")) {
            param.range().for_each(|place| weights[place] -= gradient[place]);
        }
        let one = logits(&later, &weights, &[5, 6], true);
        assert!(largest_difference(&one, &logits(&later, &weights, &[5, 9], true)) > 1e-4);
        let is_flat = later.config().encoder() == Some(ContextEncoder::Flat);
        assert_eq!(one != logits(&later, &weights, &[5, 6], false), is_flat, "who spoke");
    }
}

#[test]
fn each_direction_has_its_own_prompt_and_a_later_stage_keeps_them() {
    let reverse_prompt = Prompt::new(vec![11], vec![12]);
    let one_way = Config { reverse_prompt, ..families()[2].clone() };
    let back = Languages { source: "deu".into(), target: "EN".into() };
    assert!(Model::new(one_way.clone()).towards(&back).is_none());

    let model = Model::new(one_way.clone().with_both_directions(true));
    let dir = tempfile::tempdir().unwrap();
    model.save(dir.path(), &model.initial_weights(1)).unwrap();
    let (loaded, _) = Model::load(dir.path()).unwrap();
    assert_eq!(loaded.config(), model.config());
    let turned = loaded.towards(&back).unwrap();
    assert_eq!(turned.config().decoder_start(), [one_way.special_tokens.bos, 12]);
    assert_eq!(turned.towards(&one_way.languages).unwrap().config(), model.config());

    let stage = Config { languages: back, ..config(Norm::Pre) }.continuing(&one_way);
    assert_eq!((stage.prompt, stage.reverse_prompt), (one_way.reverse_prompt, one_way.prompt));
}
