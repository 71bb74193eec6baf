//! A comparison must be able to fail: each fault here is caught, and blamed on its own operation.

use super::*;
use crate::mask::Mask;
use crate::tape::Op;
use crate::{Inference, Memory, Reading, Readings, Report, Update, cpu};

/// What a [`Faulty`] engine does to its work before it runs it, or to the gradient after.
#[derive(Clone, Copy)]
enum Fault {
    Op(fn(&mut Op)),
    Update(fn(&mut Update)),
    Gradient(fn(&mut [f32])),
}

struct Faulty(Box<dyn Engine>, Fault);

impl Faulty {
    fn spoil(&self, tapes: &[Tape]) -> Vec<Tape> {
        let mut tapes = tapes.to_vec();
        if let Fault::Op(spoil) = self.1 {
            tapes.iter_mut().flat_map(|tape| &mut tape.ops).for_each(spoil);
        }
        tapes
    }
}

impl Engine for Faulty {
    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        self.0.load(part, values)
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        self.0.save(part)
    }

    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        let mut update = update.clone();
        if let Fault::Update(spoil) = self.1 {
            spoil(&mut update);
        }
        let shards: Vec<_> = shards.iter().map(|shard| self.spoil(shard)).collect();
        self.0.step(&shards, &update)
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.0.vote(votes)
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        self.0.flush()
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        let (mut gradient, readings) = self.0.gradient(&self.spoil(shard))?;
        if let Fault::Gradient(spoil) = self.1 {
            spoil(&mut gradient);
        }
        Ok((gradient, readings))
    }

    fn reserve(&mut self, memory: &Memory) -> Result<()> {
        self.0.reserve(memory)
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        self.0.infer(&self.spoil(std::slice::from_ref(tape))[0])
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        self.0.sum_values(values)
    }
}

/// Checks, at the looser tolerance, that `fault` fails `caught` and leaves `spared` alone.
#[track_caller]
fn check(fault: Fault, caught: &str, spared: &str) {
    let comparison = Comparison {
        seed: 1,
        heads: 2,
        head_size: 16,
        longest_row: 20,
        precision: Precision::Bf16,
    };
    let open = |layout: &Layout| -> Result<Box<dyn Engine>> {
        Ok(Box::new(Faulty(cpu::open(layout, Precision::F32, Box::<Alone>::default())?, fault)))
    };
    let differences = comparison.run(open).unwrap();
    let passes = |name: &str| differences.iter().find(|f| f.operation == name).unwrap().passes();
    assert!(!passes(caught) && passes(spared), "{differences:#?}");
}

#[test]
fn another_dropout_mask_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::Attend { mask: Some(Mask { keys, .. }), .. } = op {
            keys[0] ^= 1;
        }
    });
    check(fault, "causal attention", "linear");
}

#[test]
fn missing_smoothing_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::CrossEntropy { smoothing, .. } = op {
            *smoothing = 0.0;
        }
    });
    check(fault, "cross-entropy", "discrimination");
}

#[test]
fn another_epsilon_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::AddNorm { norm, .. } = op {
            norm.epsilon = 1e-6;
        }
    });
    check(fault, "add and norm, post-norm", "linear");
}

#[test]
fn a_kernel_that_assumes_the_usual_scales_is_caught() {
    let embedding = Fault::Op(|op| {
        if let Op::Embed { embedding, .. } = op {
            embedding.scale = 32f32.sqrt();
        }
    });
    let attention = Fault::Op(|op| {
        if let Op::Attend { attention, .. } = op {
            attention.temperature = 4.0;
        }
    });
    for fault in [embedding, attention] {
        check(fault, "other scales, and a norm without bias", "self-attention");
    }
}

#[test]
fn a_norm_that_always_centres_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::AddNorm { norm, .. } = op {
            norm.centred = true;
        }
    });
    check(fault, "RMS norm, add and scale", "add and norm, pre-norm");
}

#[test]
fn a_missing_position_bias_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::Attend { bias, .. } = op {
            *bias = None;
        }
    });
    check(fault, "relative positions", "self-attention");
    check(fault, "attention over a cache", "top-k");
}

#[test]
fn an_answer_for_another_token_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::TopK { asked, .. } = op {
            asked.iter_mut().for_each(|tokens| tokens.reverse());
        }
    });
    check(fault, "top-k", "attention over a cache");
}

#[test]
fn a_gate_that_loses_its_bias_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::Score { projection, .. } = op {
            projection.bias = None;
        }
    });
    check(fault, "gate by token", "gate by element");
}

#[test]
fn a_banned_token_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::TopK { banned, .. } = op {
            *banned &= !(1 << 31);
        }
    });
    check(fault, "top-k", "attention over a cache");
}

#[test]
fn a_misplaced_store_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::Store { first_row, .. } = op {
            *first_row = 0;
        }
    });
    check(fault, "attention over a cache", "top-k");
}

#[test]
fn wrong_updates_are_caught() {
    check(Fault::Update(|update| update.clip = None), "Adam", "linear");
    check(
        Fault::Update(|update| update.ranges[1].steps = update.ranges[0].steps),
        "Adam",
        "linear",
    );
    check(Fault::Update(|update| update.ranges[0].range.start = 128), "Adam", "linear");
}

#[test]
fn an_update_after_an_infinite_loss_is_caught() {
    let fault = Fault::Op(|op| {
        if let Op::CrossEntropy { term, .. } = op {
            term.weight = term.weight.min(2.0);
        }
    });
    check(fault, "non-finite gradient", "Adam");
}

#[test]
fn one_nan_is_caught() {
    check(Fault::Gradient(|gradient| gradient[gradient.len() / 2] = f32::NAN), "linear", "top-k");
}

#[test]
fn a_gradient_that_is_two_parts_in_a_hundred_too_large_is_caught() {
    check(
        Fault::Gradient(|gradient| gradient.iter_mut().for_each(|it| *it *= 1.02)),
        "linear",
        "top-k",
    );
}

#[test]
fn rounding_explains_more_where_an_operation_magnifies_it() {
    let comparison = Comparison {
        seed: 64,
        heads: 2,
        head_size: 32,
        longest_row: 37,
        precision: Precision::Bf16,
    };
    let mut pair = EnginePair::new(&comparison, 8, reference::open_rounding).unwrap();
    let [plain, magnified @ ..] = ["gather", "relative positions", "Adam"].map(|name| {
        let (index, (_, check)) = checks().enumerate().find(|(_, it)| it.0 == name).unwrap();
        pair.measure(index, check).unwrap()
    });
    println!("{plain} against {magnified:?}");
    assert!((0.25 * ONE_ROUNDING..1.5 * ONE_ROUNDING).contains(&plain));
    assert!(magnified.iter().all(|&error| error > 1.5 * plain && error < 4.0 * ONE_ROUNDING));
}
