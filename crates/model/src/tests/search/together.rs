//! Ensembles, target prefixes, further hypotheses, and rows that are given up.

use std::cell::{Cell, RefCell};

use mmt_spec::ContextEncoder::{Flat, Gate};

use super::*;

const SEARCH: Search = Search { beam: 4, length_penalty: 0.6 };

#[test]
fn an_ensemble_follows_the_mean_of_its_models_log_probabilities() {
    // The first model proposes all of so small a vocabulary.
    let flat = model(Norm::Post, 16);
    let sentence_level = Model::new(plain(Config { vocabulary_size: 16, ..config(Norm::Pre) }));
    let models = [flat, sentence_level];
    let mut engines = [0, 1]
        .map(|at| engine(&models[at], &noisy_weights(&models[at], at as u64), Kernels::Fused));
    let text = Text::new(&models[0]);
    let rows = text.rows(4, 3, 2);
    let members = models.iter().zip(&mut engines);
    let members = members.map(|(model, engine)| Member::new(model, &mut **engine)).collect();
    let found = Ensemble { members, step: StepSize::LARGE }
        .search(&goals(&rows, 1), Search { beam: 1, ..SEARCH })
        .unwrap();
    for (row, found) in rows.iter().zip(found) {
        let (mut greedy, mut total) = (Vec::new(), 0.0);
        while greedy.len() < limit(row) {
            let [first, second] = [0, 1]
                .map(|at| next_log_probabilities(&models[at], &mut *engines[at], row, &greedy));
            let mean = |token: u32| (first[token as usize] + second[token as usize]) / 2.0;
            let best = allowed(&models[0], &greedy).max_by(|&a, &b| mean(a).total_cmp(&mean(b)));
            total += mean(best.unwrap());
            match best.unwrap() {
                EOS => break,
                word => greedy.push(word),
            }
        }
        assert_eq!(found[0].tokens, greedy);
        assert!((found[0].log_probability / total - 1.0).abs() < 1e-4);
    }
}

#[test]
fn the_prompts_are_read_and_are_no_part_of_the_output() {
    let mut config = config(Norm::Pre);
    // As in M2M-100, the decoder starts from `<eos>`.
    config.special_tokens.bos = EOS;
    config.prompt = crate::Prompt::new(vec![9, 8], vec![11, 12]);
    let model = Model::new(config);
    let mut engine = engine(&model, &talkative_weights(&model, 1, 2.0), Kernels::Fused);
    let text = Text::new(&model);
    let rows = text.rows(12, 3, 1);
    let found = model.translate(&mut *engine, &rows, SEARCH).unwrap();
    let ended: Vec<_> = rows.iter().zip(found).filter(|(_, best)| !best.is_cut_off).collect();
    assert!(ended.len() > 3);
    for (row, best) in ended {
        let uncached = log_probability(&model, &mut *engine, row, &best.tokens);
        assert!((best.log_probability / uncached - 1.0).abs() < 1e-4);
    }
}

#[test]
fn further_hypotheses_and_a_row_that_is_given_up_change_no_translation() {
    let model = model(Norm::Post, 40);
    let mut engine = engine(&model, &talkative_weights(&model, 1, 1.0), Kernels::Fused);
    let text = Text::new(&model);
    let rows = text.rows(12, 3, 1);
    let best = model.translate(&mut *engine, &rows, SEARCH).unwrap();

    let asked = Cell::new(0);
    let is_wanted = || asked.replace(asked.get() + 1) < 2;
    let mut goals = goals(&rows, 3);
    goals[0].is_wanted = &is_wanted;
    let mut ensemble = Ensemble::of(&model, &mut *engine);
    let found = ensemble.search(&goals, SEARCH).unwrap();
    assert_eq!(found[0], []);
    for (found, best) in found.iter().zip(best).skip(1) {
        assert_eq!((found.len(), &found[0]), (3, &best));
        assert!(found.is_sorted_by(|a, b| a.score >= b.score && a.tokens != b.tokens));
    }
}

#[test]
fn small_steps_with_other_searches_between_them_change_no_translation() {
    for (encoder, kernels) in
        [(Flat, Kernels::Fused), (Gate, Kernels::Fused), (Flat, Kernels::Candle)]
    {
        let mut config = Config { vocabulary_size: 40, ..config(Norm::Post) };
        config.context.as_mut().unwrap().encoder = encoder;
        config.heads = Default::default();
        let model = Model::new(config);
        let mut engine = engine(&model, &talkative_weights(&model, 1, 2.0), kernels);
        let text = Text::new(&model);
        let rows = text.rows(if kernels == Kernels::Fused { 30 } else { 2 }, 3, 1);
        let tokens = |found: Vec<Vec<Hypothesis>>| -> Vec<_> {
            found.into_iter().map(|mut best| best.remove(0).tokens).collect()
        };
        let mut goals = goals(&rows, 1);
        let expected = tokens(Ensemble::of(&model, &mut *engine).search(&goals, SEARCH).unwrap());

        let (engine, asked, last) = (RefCell::new(engine), Cell::new(0), [goals[rows.len() - 1]]);
        let search = |goals: &[Goal], slot| {
            let members = vec![Member::sharing(&model, &engine, slot)];
            tokens(Ensemble { members, step: StepSize::SMALL }.search(goals, SEARCH).unwrap())
        };
        let interrupt = || {
            if asked.replace(asked.get() + 1) % 3 == 0 && asked.get() < 90 {
                assert_eq!(search(&last, 1).last(), expected.last());
            }
            true
        };
        goals.iter_mut().for_each(|goal| goal.is_wanted = &interrupt);
        assert_eq!(search(&goals, 0), expected);
    }
}
