//! The encoders that read the history apart, through gates.

use super::*;
use crate::Search;

fn turn(tokens: &[u32]) -> ContextTurn<'_> {
    ContextTurn::new(tokens, true)
}

#[test]
fn fused_gradients_equal_those_of_the_reference() {
    for config in configs_with_gates() {
        let model = Model::new(config);
        let weights = noisy_weights(&model, 1);
        let tape = [record(&model, &Text::new(&model).chats(), Tape::with_dropout(1))];
        let [expected, found] =
            KERNELS.map(|kernels| engine(&model, &weights, kernels).gradient(&tape).unwrap().0);
        for (name, param) in model.layout().params() {
            let (found, expected) = (&found[param.range()], &expected[param.range()]);
            let error = largest_difference(found, expected) / largest(expected.iter().copied());
            assert!(error < 1e-4, "{name} is off by {error} in {:?}", model.config());
        }
    }
}

#[test]
fn each_turn_that_is_read_counts_and_no_older_one() {
    for config in configs_with_gates() {
        let model = Model::new(config);
        let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
        let mut score = |changed: Option<usize>| {
            let mut context = vec![turn(&[5, 6]); 4];
            changed.into_iter().for_each(|place| context[place] = turn(&[5, 9]));
            log_probability(&model, &mut *engine, &Row::new(context, &[10, 11]), &[20, 21])
        };
        let unchanged = score(None);
        let counts = [0, 1, 2, 3].map(|place| score(Some(place)) != unchanged);
        assert_eq!(counts, [false, true, true, true], "{:?}", model.config());
    }
}

#[test]
fn a_turn_translates_the_same_alone_and_beside_other_histories() {
    for config in configs_with_gates() {
        let model = Model::new(config);
        let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
        let text = Text::new(&model);
        let rows = text.rows(5, 3, 1);
        let mut translate = |rows: &[Row]| {
            model.translate(&mut *engine, rows, Search { beam: 3, length_penalty: 0.6 }).unwrap()
        };
        let apart: Vec<_> = rows.chunks(1).flat_map(&mut translate).collect();
        assert!(rows[0].context.is_empty() && !apart[0].tokens.is_empty());
        assert_eq!(apart, translate(&rows));
    }
}

#[test]
fn a_new_encoder_keeps_what_the_stage_before_learnt() {
    for config in configs_with_gates() {
        let (earlier, later) = (Model::new(plain(config.clone())), Model::new(config));
        let (trained, mut weights) = (noisy_weights(&earlier, 1), later.initial_weights(2));
        let inherited = later.inherit(&mut weights, &earlier, &trained);
        assert!(inherited.into_iter().eq(earlier.layout().params().map(|(name, _)| name)));

        let mut open = weights.clone();
        for (_, bias) in later.layout().params().filter(|param| param.0.ends_with("gate.own.bias"))
        {
            open[bias.range()].fill(0.0);
        }
        let logits = |model, weights| {
            let row = Row::new(vec![turn(&[5, 6, 7])], &[10, 11, 12]);
            let sample = Translation { row, target: &[20, 21, 22] };
            crate::peer::logits(model, &mut *engine(model, weights, Kernels::Fused), sample)
                .unwrap()
        };
        let before = logits(&earlier, &trained);
        let [shut, open] = [&weights, &open].map(|weights| {
            largest_difference(&logits(&later, weights), &before) / largest(before.iter().copied())
        });
        assert!(shut < 0.2 && shut < open / 5.0, "{shut} and {open} in {:?}", later.config());
    }
}
