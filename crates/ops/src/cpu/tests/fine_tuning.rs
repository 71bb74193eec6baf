//! What freezing and adapters save, and what they must leave as it is.

use super::{Toy, bits, sentences};
use crate::program::{Call, Form, Pass, Program};
use crate::{Alone, Meter, Param, ParamGroup, Part, Precision, Tape, Term, Update, cpu};

fn tape(toy: &Toy) -> Tape {
    let (mut tape, sentences) = (Tape::without_dropout(), sentences(5, 1..12));
    let states = toy.encode(&mut tape, &sentences, true);
    let term = Term { share: 1.0 / states.rows as f32, weight: 1.0, meter: Meter(0) };
    tape.cross_entropy(states, toy.output(), sentences.concat(), 0.1, term);
    tape
}

fn frozen_where(is_frozen: impl Fn(&Toy, Param) -> bool) -> Toy {
    let mut toy = Toy::new();
    for (_, param) in toy.layout.clone().params() {
        if is_frozen(&toy, param) {
            toy.layout.freeze(param);
        }
    }
    toy
}

fn adapted() -> Toy {
    let mut toy = frozen_where(|_, _| true);
    for projection in toy.projections {
        toy.layout.adapt("adapter", projection.weight, 4, 2.0);
    }
    toy
}

fn calls(toy: &Toy) -> Vec<Call> {
    Program::lower(&tape(toy), &toy.layout, Pass::ForwardAndBackward, cpu::TARGET).calls
}

/// Counts the multiply-adds in the products of some forms.
fn work(toy: &Toy, forms: &[Form]) -> usize {
    let size = |call: &Call| match call {
        Call::Product(it) if forms.contains(&it.form) => {
            let columns = if it.form == Form::Forward { it.right.rows } else { it.right.columns };
            it.left.rows * it.left.columns * columns
        }
        _ => 0,
    };
    calls(toy).iter().map(size).sum()
}

#[test]
fn the_backward_pass_ends_at_the_lowest_parameter_that_trains() {
    let toy = frozen_where(|toy, param| param != toy.projections[2].weight);
    let (rows, last) = (66, toy.projections[2].weight);
    assert_eq!(work(&toy, &[Form::WeightGradient]), rows * last.range().len());
    assert_eq!(work(&toy, &[Form::InputGradient]), rows * toy.tokens.range().len());
    let is_lower = |call: &Call| matches!(call, Call::AttendBackward(..) | Call::EmbedBackward(_));
    assert!(!calls(&toy).iter().any(is_lower));

    let [(found, _), (whole, _)] =
        [toy, Toy::new()].map(|toy| toy.open().gradient(&[tape(&toy)]).unwrap());
    assert_eq!(bits(&found[last.range()]), bits(&whole[last.range()]));
    let mut others = found[Meter::FLOATS..last.offset].iter().chain(&found[last.range().end..]);
    assert!(others.all(|&slope| slope == 0.0));
}

#[test]
fn adapters_save_a_third_of_the_products() {
    let all = [Form::Forward, Form::InputGradient, Form::WeightGradient];
    assert!(work(&adapted(), &all) * 100 < work(&Toy::new(), &all) * 68);
}

#[test]
fn only_adapters_learn_and_merging_them_keeps_what_they_learnt() {
    let (toy, base) = (adapted(), Toy::new());
    let (mut engine, size) = (toy.open(), base.layout.size());
    let before = engine.save(Part::Weights).unwrap();
    let first = engine.infer(&tape(&toy)).unwrap().readings[Meter(0)].loss;
    for steps in 1..6 {
        let ranges = vec![ParamGroup { range: toy.tokens.offset..toy.layout.size(), steps }];
        let update = Update { rate: 0.01, betas: [0.9, 0.98], epsilon: 1e-9, clip: None, ranges };
        engine.step(&[vec![tape(&toy)]], &update).unwrap();
    }
    let after = engine.save(Part::Weights).unwrap();
    assert_eq!(bits(&after[..size]), bits(&before[..size]));
    let learnt = engine.infer(&tape(&toy)).unwrap().readings[Meter(0)].loss;
    assert!(learnt < first - 0.01, "from {first} to {learnt}");

    let merged = toy.layout.merged(&after);
    for toy in [toy, base] {
        let mut engine = cpu::open(&toy.layout, Precision::F32, Box::<Alone>::default()).unwrap();
        engine.load(Part::Weights, &merged[..toy.layout.size()]).unwrap();
        let loss = engine.infer(&tape(&toy)).unwrap().readings[Meter(0)].loss;
        assert!((loss - learnt).abs() < 1e-5, "{loss} is not {learnt}");
    }
}
