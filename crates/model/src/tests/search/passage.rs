//! A `concat` model's rows, and the search that continues from the earlier turns.

use mmt_spec::{Formality, MAX_PASSAGE_TOKENS};

use super::*;
use crate::FormalityTags;
use crate::row::{Cls, Frame, Packed};
use crate::tests::published::families;

const SEARCH: Search = Search { beam: 3, length_penalty: 0.6 };

fn concat(mut config: Config) -> Config {
    config.prompt.formality = Some(FormalityTags { formal: vec![30], informal: vec![31, 32] });
    Config { context: Some(Context::new(ContextEncoder::Concat, 2)), ..plain(config) }
}

fn turn<'a>(tokens: &'a [u32], target: &'a [u32]) -> ContextTurn<'a> {
    ContextTurn { target, ..ContextTurn::new(tokens, false) }
}

/// They have from no history to more than the model reads, with a turn that has no source.
fn rows() -> Vec<Row<'static>> {
    let turns = [turn(&[5, 6], &[15; 9]), turn(&[], &[16, 17]), turn(&[12, 13, 14], &[18])];
    let forms = [None, Some(Formality::Formal), None, Some(Formality::Informal)];
    let row =
        |(count, formality)| Row { formality, ..Row::new(turns[..count].to_vec(), &[10, 11]) };
    forms.into_iter().enumerate().map(row).collect()
}

#[test]
fn each_turn_has_its_own_source_and_only_the_learnt_ones_have_labels() {
    let config = concat(families()[2].clone());
    let learnt = ContextTurn { is_learnt: true, ..turn(&[12], &[18, 19]) };
    let context = vec![turn(&[5], &[15]), turn(&[], &[16, 17]), learnt];
    let row = Row { formality: Some(Formality::Formal), ..Row::new(context, &[10]) };
    let sources = Packed::new([&row].into_iter(), Frame::new(&config), Cls::WithContext);
    assert_eq!(sources.ids.words, [30, 7, 8, EOS, 30, 7, 8, 12, EOS, 30, 7, 8, 10, EOS]);
    assert_eq!(Vec::from_iter(sources.extents.iter().map(|it| it.utterance)), [0, 4, 9]);
    let (prefix, bos) = (config.target_prefix(&row), config.special_tokens.bos);
    assert_eq!(prefix.words, [bos, 9, 16, 17, bos, 9, 18, 19, bos, 9]);
    assert_eq!(prefix.turns(), [4, 4, 2]);
    assert_eq!(prefix.labels[..5], [None; 5]);
    assert_eq!(prefix.labels[5..], [Some(18), Some(19), Some(EOS), None]);

    let long = [5; MAX_PASSAGE_TOKENS];
    let kept = |tokens| Row { utterance: &long[..tokens], ..row.clone() }.passage(2).len();
    assert_eq!([6, 5, 3, 2].map(|spare| kept(MAX_PASSAGE_TOKENS - spare)), [2, 1, 1, 0]);
}

/// Compares each row's search with the training pass, and with a search of that row alone.
fn check_search(family: &Config, open: impl Fn(&Model, &[f32]) -> Box<dyn Engine>, is_exact: bool) {
    let (model, rows) = (Model::new(concat(family.clone())), rows());
    let weights = noisy_weights(&model, 1);
    let (mut searching, mut scoring) =
        (open(&model, &weights), engine(&model, &weights, Kernels::Fused));
    let found = model.translate_within(&mut *searching, &rows, SEARCH, |_| 3).unwrap();
    for (row, best) in rows.iter().zip(&found) {
        let written = best.tokens.iter().copied().chain((!best.is_cut_off).then_some(EOS));
        let expected: f32 = (written.enumerate())
            .map(|(at, token)| {
                next_log_probabilities(&model, &mut *scoring, row, &best.tokens[..at])
                    [token as usize]
            })
            .sum();
        assert!((best.log_probability / expected - 1.0).abs() < 1e-3, "{best:?} and {expected}");
        if is_exact {
            let row = std::slice::from_ref(row);
            assert_eq!(
                &model.translate_within(&mut *searching, row, SEARCH, |_| 3).unwrap()[0],
                best
            );
        }
    }
    assert!(found.windows(2).all(|pair| pair[0].log_probability != pair[1].log_probability));
}

#[test]
fn each_family_continues_from_the_earlier_turns_as_it_does_in_training() {
    for family in families() {
        for kernels in KERNELS {
            let open = |model: &Model, weights: &[f32]| engine(model, weights, kernels);
            check_search(&family, open, kernels == Kernels::Fused);
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn the_cuda_kernels_continue_from_the_earlier_turns() {
    check_search(&families()[1], emulated_engine, false);
}

#[test]
fn a_learnt_turn_adds_its_own_tokens_to_the_loss() {
    let model = Model::new(concat(config(Norm::Pre)));
    let mut engine = engine(&model, &noisy_weights(&model, 1), Kernels::Fused);
    let [given, learnt] = [false, true].map(|is_learnt| {
        let row = Row::new(vec![ContextTurn { is_learnt, ..turn(&[5], &[15, 16]) }], &[10]);
        crate::peer::logits(&model, &mut *engine, Translation { row, target: &[20] }).unwrap()
    });
    let size = model.config().output_size();
    assert_eq!((given.len(), learnt.len()), (2 * size, 5 * size));
    assert_eq!(given, learnt[3 * size..]);
    // No turn sees a later one, so each is learnt just as it will be translated.
    let first = Translation { row: Row::new(Vec::new(), &[5]), target: &[15, 16] };
    let alone = crate::peer::logits(&model, &mut *engine, first).unwrap();
    assert!(largest_difference(&alone, &learnt[..3 * size]) < 1e-4);
}

#[test]
fn it_searches_together_with_a_sentence_model_in_small_steps() {
    let models = [concat(config(Norm::Post)), plain(config(Norm::Pre))].map(Model::new);
    let mut engines = [0, 1].map(|at| {
        engine(&models[at], &talkative_weights(&models[at], at as u64, 3.0), Kernels::Fused)
    });
    let rows: Vec<_> = rows().into_iter().cycle().take(24).collect();
    let members = models.iter().zip(&mut engines);
    let members = members.map(|(model, engine)| Member::new(model, &mut **engine)).collect();
    let found =
        Ensemble { members, step: StepSize::SMALL }.search(&goals(&rows, 1), SEARCH).unwrap();
    let ended: Vec<_> = rows.iter().zip(found).filter(|(_, best)| !best[0].is_cut_off).collect();
    assert!(ended.len() > 12);
    for (row, best) in ended {
        let [first, second] =
            [0, 1].map(|at| log_probability(&models[at], &mut *engines[at], row, &best[0].tokens));
        assert!((2.0 * best[0].log_probability / (first + second) - 1.0).abs() < 1e-4);
    }
}
