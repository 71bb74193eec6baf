//! Which parameters there are, how they start, and that all of them learn.

use super::*;

fn values<'a>(model: &Model, flat: &'a [f32], name: &str) -> &'a [f32] {
    &flat[model.layout().params().find(|param| param.0 == name).unwrap().1.range()]
}

#[test]
fn counts_match_the_papers() {
    let count = |shape: mmt_spec::Model, vocabulary_size| {
        Model::new(Config {
            architecture: shape.into(),
            vocabulary_size,
            ..plain(config(Norm::Post))
        })
        .parameter_count()
    };
    let base = mmt_spec::Model { tie_output: true, output_bias: false, ..Default::default() };
    let big = mmt_spec::Model { width: 1024, ffn: 4096, heads: 16, ..base.clone() };
    // Bao et al.'s PRIMARY has 63M and their multi-encoder 83M, in their Table 2.
    let shape = mmt_spec::Model { norm: Norm::Pre, ..base.clone() };
    let primary =
        Config { architecture: shape.into(), vocabulary_size: 36_628, ..plain(config(Norm::Pre)) };
    let context = Some(Context::new(ContextEncoder::MultiEncoder, 1));
    let millions = |config| (Model::new(config).parameter_count() as f64 / 1e6).round();
    assert_eq!([primary.clone(), Config { context, ..primary }].map(millions), [63.0, 83.0]);
    // Six encoder and six decoder layers, each sized as PyTorch's nn.Transformer layers are.
    assert_eq!(count(base, 32_000), 6 * (3_152_384 + 4_204_032) + 32_000 * 512);
    assert_eq!(count(big, 32_000), 6 * (12_596_224 + 16_796_672) + 32_000 * 1024);
    // W_o and b_o of Eq. 4.
    assert_eq!(count(Default::default(), 32_000), 44_138_496 + 32_000 * (2 * 512 + 1));
}

#[test]
fn every_parameter_gets_a_gradient() {
    let configs = NORMS.map(config).into_iter().chain(configs_with_gates());
    for (config, kernels) in
        configs.flat_map(|config| KERNELS.map(|kernels| (config.clone(), kernels)))
    {
        let (model, which) =
            (Model::new(config.clone()), (config.context, config.architecture.shape.norm));
        let text = Text::new(&model);
        let shard =
            if config.heads == Heads::default() { text.chats() } else { text.stage_three(3) };
        let tape = record(&model, &shard, Tape::with_dropout(1));
        let (flat, _) =
            engine(&model, &model.initial_weights(1), kernels).gradient(&[tape]).unwrap();
        for (name, param) in model.layout().params() {
            // Row by row, so that queries, keys and values each count.
            let rows = flat[param.range()].chunks(param.columns);
            let learning = rows.filter(|row| largest(row.iter().copied()) > 1e-6).count();
            let idle_rows = match name {
                "embedding.turns.weight" => 12..=12,
                // That of <pad>, and of one word that only the heads' samples hold.
                "embedding.words.weight" if shard.discriminations.is_empty() => 2..=2,
                "embedding.words.weight" => 1..=1,
                // A few ReLUs are off for every token of so small a batch.
                _ if name.ends_with("expand.weight") => 0..=3,
                _ => 0..=0,
            };
            let idle = param.rows - learning;
            assert!(
                idle_rows.contains(&idle),
                "{idle} idle rows in {name}: {which:?}, {kernels:?}"
            );
        }
    }
}

#[test]
fn each_dropout_rate_acts_in_training_only() {
    let loss = |[dropout, attention_dropout, relu_dropout]: [f32; 3], tape| {
        let mut config = config(Norm::Post);
        config.architecture.shape = mmt_spec::Model {
            dropout,
            attention_dropout,
            relu_dropout,
            ..config.architecture.shape
        };
        let model = Model::new(config);
        let tape = record(&model, &Text::new(&model).stage_three(3), tape);
        let mut engine = engine(&model, &model.initial_weights(1), Kernels::Fused);
        engine.gradient(&[tape]).unwrap().1[SUM.meter].loss
    };
    let undisturbed = loss([0.0; 3], Tape::with_dropout(1));
    for rates in [[0.3, 0.0, 0.0], [0.0, 0.3, 0.0], [0.0, 0.0, 0.3]] {
        assert_ne!(loss(rates, Tape::with_dropout(1)), undisturbed);
        assert_eq!(loss(rates, Tape::without_dropout()), undisturbed);
    }
}

#[test]
fn initial_weights_have_the_stated_spread() {
    let mut config = config(Norm::Post);
    (config.architecture.shape.width, config.architecture.shape.ffn, config.vocabulary_size) =
        (64, 256, 300);
    let model = Model::new(config);
    let weights = model.initial_weights(1);
    let glorot = (2.0f32 / (64.0 + 256.0)).sqrt();
    for (name, expected) in
        [("embedding.words.weight", 0.125), ("decoder.1.ffn.expand.weight", glorot)]
    {
        let values = values(&model, &weights, name);
        let mean =
            |power| values.iter().map(|value| value.powi(power)).sum::<f32>() / values.len() as f32;
        assert!(mean(1).abs() < 0.03 * expected, "the mean of {name}");
        assert!((mean(2).sqrt() / expected - 1.0).abs() < 0.02, "the deviation of {name}");
    }
    assert_eq!(values(&model, &weights, "encoder.0.ffn.norm.weight"), [1.0; 64]);
    assert_eq!(values(&model, &weights, "embedding.speakers.weight"), [0.0; 128]);
}

#[test]
fn initial_weights_depend_on_the_seed_and_the_name_alone() {
    let draw = |config, seed, name| {
        let model = Model::new(config);
        values(&model, &model.initial_weights(seed), name).to_vec()
    };
    let (name, twin) = ("decoder.0.ffn.expand.weight", "decoder.1.ffn.expand.weight");
    let drawn = draw(config(Norm::Post), 1, name);
    assert_eq!(drawn, draw(plain(config(Norm::Pre)), 1, name));
    assert_ne!(drawn, draw(config(Norm::Post), 2, name));
    assert_ne!(drawn, draw(config(Norm::Post), 1, twin));
}

#[test]
fn a_later_stage_translates_sentences_as_the_one_before() {
    let (earlier, later) = (Model::new(plain(config(Norm::Post))), Model::new(config(Norm::Post)));
    let (trained, mut weights) = (noisy_weights(&earlier, 1), later.initial_weights(2));
    let inherited = later.inherit(&mut weights, &earlier, &trained);
    assert!(inherited.into_iter().eq(earlier.layout().params().map(|(name, _)| name)));

    let row = Row::new(Vec::new(), &[7, 8, 9]);
    let [before, after] = [(earlier, trained), (later, weights)].map(|(model, weights)| {
        log_probability(&model, &mut *engine(&model, &weights, Kernels::Fused), &row, &[10, 11])
    });
    assert_eq!(before, after);
}

#[test]
fn a_head_that_changes_its_kind_starts_afresh() {
    let earlier = Model::new(config(Norm::Post));
    let heads = Heads { utterance: Some(Head::Product), speaker: Some(Head::Product) };
    let later = Model::new(Config { heads, ..config(Norm::Post) });
    let inherited =
        later.inherit(&mut later.initial_weights(1), &earlier, &noisy_weights(&earlier, 1));
    assert!(inherited.contains(&"heads.speaker.weight"));
    assert!(!inherited.contains(&"heads.utterance.weight"));
}
