//! Frozen parts, LoRA, and a change of vocabulary.

use mmt_spec::{Frozen, Lora};

use super::*;

/// Names the parameters that get a gradient.
fn learning(model: &Model) -> Vec<&str> {
    let tape = record(model, &Text::new(model).stage_three(3), Tape::without_dropout());
    let mut engine = engine(model, &noisy_weights(model, 1), Kernels::Fused);
    let gradient = engine.gradient(&[tape]).unwrap().0;
    let learns = |param: mmt_ops::Param| gradient[param.range()].iter().any(|&slope| slope != 0.0);
    model.layout().params().filter(|(_, param)| learns(*param)).map(|(name, _)| name).collect()
}

#[test]
fn a_frozen_part_gets_no_gradient_and_all_else_does() {
    let model = Model::new(config(Norm::Pre));
    for (part, prefixes) in [
        (Frozen::Embeddings, &["embedding.words", "output"][..]),
        (Frozen::Encoder, &["encoder"]),
        (Frozen::Decoder, &["decoder"]),
    ] {
        let mut expected = learning(&model);
        expected.retain(|name| !prefixes.iter().any(|prefix| name.starts_with(prefix)));
        assert_eq!(learning(&model.tuned(&[part], None)), expected);
    }
}

#[test]
fn lora_starts_as_the_model_was_and_is_merged_on_saving() {
    let plain = Model::new(config(Norm::Pre));
    let tuned = plain.tuned(&[Frozen::Encoder], Some(Lora { rank: 4, alpha: 6.0 }));
    let (adapters, others): (Vec<_>, Vec<_>) =
        learning(&tuned).into_iter().partition(|name| name.starts_with("decoder"));
    // Each of three layers has seven matrices.
    assert_eq!(adapters.len(), 3 * 7 * 2);
    assert!(adapters.iter().all(|name| name.ends_with(".down") || name.ends_with(".up")));
    let is_new = |name: &&str| ["heads", "speakers", "turns"].iter().any(|it| name.contains(it));
    assert!(others.len() == 6 && others.iter().all(is_new), "{others:?}");

    let score = |model: &Model, weights: &[f32]| {
        let row = Row::new(Vec::new(), &[7, 8, 9]);
        log_probability(model, &mut *engine(model, weights, Kernels::Fused), &row, &[10, 11])
    };
    let untrained = score(&plain, &plain.initial_weights(1));
    assert_eq!(score(&tuned, &tuned.initial_weights(1)), untrained);

    let (dir, weights) = (tempfile::tempdir().unwrap(), noisy_weights(&tuned, 1));
    tuned.save(dir.path(), &weights).unwrap();
    let (saved, merged) = Model::load(dir.path()).unwrap();
    assert_eq!(saved.layout(), plain.layout());
    let (with_adapters, without) =
        (score(&tuned, &weights), score(&plain, &weights[..merged.len()]));
    assert!((score(&saved, &merged) - with_adapters).abs() < 1e-4);
    assert!((without - with_adapters).abs() > 1e-2);
}

#[test]
fn tokens_keep_their_logits_in_a_new_vocabulary_and_new_ones_differ() {
    let earlier = Model::new(plain(config(Norm::Post)));
    let trained = noisy_weights(&earlier, 1);
    let old_ids: Vec<_> = (0..10).map(Some).chain([None, None, Some(30), Some(40)]).collect();
    let later = Model::new(Config { vocabulary_size: old_ids.len(), ..earlier.config().clone() });
    let weights = later.with_tokens_of(&earlier, &trained, &old_ids);
    let logits = |model, weights: &[f32], utterance| {
        let sample = Translation { row: Row::new(Vec::new(), utterance), target: &[] };
        crate::peer::logits(model, &mut *engine(model, weights, Kernels::Fused), sample).unwrap()
    };
    let (before, after) =
        (logits(&earlier, &trained, &[7, 40]), logits(&later, &weights, &[7, 13]));
    for (logit, old_id) in after.iter().zip(old_ids) {
        match old_id {
            Some(id) => assert!((logit - before[id as usize]).abs() < 1e-5),
            None => assert!(logit.abs() < largest(before.iter().copied())),
        }
    }
    assert_ne!(logits(&later, &weights, &[10]), logits(&later, &weights, &[11]));
}
