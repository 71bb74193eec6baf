//! The block as a whole, sparse and dense, against the reference and against itself.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::SPARSE_COST;
use crate::{
    Alone, Embedding, Kernels, Layout, Lookup, Meter, Param, Part, Precision, Projection, Tape,
    Term, open_cpu_with_precision,
};

const TOKENS: usize = 97;

/// Two blocks, each with a residual connection, that read the same states.
struct Toy {
    layout: Layout,
    weights: Vec<f32>,
    table: Param,
    output: Projection,
    blocks: [[Projection; 2]; 2],
    ids: Vec<u32>,
}

impl Toy {
    /// The lower the `bias`, the fewer units pass the ReLU.
    fn new([rows, width, units]: [usize; 3], bias: f32) -> Self {
        let (mut layout, mut random) = (Layout::new(width, width), ChaCha8Rng::seed_from_u64(1));
        let table = layout.add("table", TOKENS, width);
        let mut projection = |outputs, inputs| Projection {
            weight: layout.add("weight", outputs, inputs),
            bias: Some(layout.add("bias", 1, outputs)),
        };
        let blocks = [(); 2].map(|()| [projection(units, width), projection(width, units)]);
        let output = projection(TOKENS, width);
        // The sums before the ReLU are exact in any precision, so that rounding flips none.
        let mut weights = vec![0.0; layout.size()];
        for (_, param) in layout.params() {
            let step = if param == table { 0.5 } else { 1.0 / 32.0 };
            weights[param.range()].fill_with(|| step * random.random_range(-2..=2) as f32);
        }
        for [expand, _] in blocks {
            weights[expand.bias.unwrap().range()].fill(bias + 1.0 / 128.0);
        }
        let ids = (0..rows).map(|_| random.random_range(0..TOKENS as u32)).collect();
        Self { layout, weights, table, output, blocks, ids }
    }

    fn gradient(&self, kernels: Kernels, precision: Precision, dropout: f32) -> Vec<f32> {
        let mut tape = Tape::with_dropout(1);
        let states = self.states(&mut tape);
        let mut sum = states;
        for block in self.blocks {
            let branch = tape.feed_forward(states, block, dropout);
            sum = tape.add(sum, branch);
        }
        let term = Term { share: 1.0 / self.ids.len() as f32, weight: 1.0, meter: Meter(0) };
        tape.cross_entropy(sum, self.output, self.ids.clone(), 0.1, term);
        let mut engine = self.open(kernels, precision);
        // The second pass meets whatever the first left in the kernels' room.
        let [first, second] = [(); 2].map(|()| engine.gradient(&[tape.clone()]).unwrap().0);
        assert!(kernels == Kernels::Candle || bits(&first) == bits(&second));
        first
    }

    /// The share of the first block's units that pass the ReLU.
    fn density(&self) -> f32 {
        let mut tape = Tape::without_dropout();
        let states = self.states(&mut tape);
        let hidden = tape.linear_relu(states, self.blocks[0][0]);
        tape.export(hidden);
        let hidden =
            self.open(Kernels::Fused, Precision::F32).infer(&tape).unwrap().exports.concat();
        hidden.iter().filter(|&&value| value > 0.0).count() as f32 / hidden.len() as f32
    }

    fn states(&self, tape: &mut Tape) -> crate::Value {
        let tokens = Lookup { table: self.table, ids: self.ids.clone() };
        // The sinusoids of position 0 are zeros and ones.
        let positions = vec![0; self.ids.len()];
        tape.embed(Embedding { tokens, scale: 1.0, positions, extras: Vec::new() }, 0.0)
    }

    fn open(&self, kernels: Kernels, precision: Precision) -> Box<dyn crate::Engine> {
        let alone = Box::<Alone>::default();
        let mut engine = open_cpu_with_precision(&self.layout, kernels, precision, alone).unwrap();
        engine.load(Part::Weights, &self.weights).unwrap();
        engine
    }

    #[track_caller]
    fn check(&self, dropout: f32) {
        let expected = self.gradient(Kernels::Candle, Precision::F32, dropout);
        for (precision, tolerance) in [(Precision::F32, 1e-5), (Precision::Bf16, 1e-2)] {
            let found = self.gradient(Kernels::Fused, precision, dropout);
            for (name, param) in self.layout.params() {
                let (found, expected) = (&found[param.range()], &expected[param.range()]);
                let error: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
                let size: f32 = expected.iter().map(|value| value * value).sum();
                assert!(
                    error.sqrt() <= tolerance * size.sqrt(),
                    "{name} {param:?} in {precision:?}"
                );
            }
        }
    }
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn sparse(shape: [usize; 3]) -> Toy {
    // A sum's deviation is about √width / 24.
    let toy = Toy::new(shape, -((shape[1] as f32).sqrt() * 4.0).round() / 64.0);
    let density = toy.density();
    assert!(0.0 < density && density < 0.75 / SPARSE_COST as f32, "{density} at {shape:?}");
    toy
}

#[test]
fn sparse_blocks_match_the_reference() {
    // The strips are whole, or end in their low or their high halves.
    for shape in [[70, 128, 256], [301, 40, 333], [1, 200, 130], [1100, 90, 64]] {
        sparse(shape).check(0.0);
        sparse(shape).check(0.2);
    }
}

#[test]
fn dense_and_empty_blocks_match_the_reference() {
    for (bias, densities) in [(0.0, 0.4..0.6), (-100.0, 0.0..1e-9)] {
        let toy = Toy::new([75, 90, 130], bias);
        assert!(densities.contains(&toy.density()));
        toy.check(0.0);
        toy.check(0.2);
    }
}

#[test]
fn any_part_of_a_block_may_be_frozen() {
    // The table, and the first block's weights and biases.
    for frozen in [&[0][..], &[1, 4], &[2, 3], &[0, 1, 2], &[0, 1, 2, 3, 4]] {
        for mut toy in [sparse([50, 40, 72]), Toy::new([50, 40, 72], 0.0)] {
            let params: Vec<_> = toy.layout.params().map(|(_, param)| param).collect();
            frozen.iter().for_each(|&index| toy.layout.freeze(params[index]));
            toy.check(0.2);
        }
    }
}

#[test]
fn sparse_blocks_give_the_same_bits_on_any_number_of_threads() {
    let toy = sparse([301, 200, 333]);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let gradient = |precision| bits(&toy.gradient(Kernels::Fused, precision, 0.1));
        pool.install(|| [Precision::F32, Precision::Bf16].map(gradient))
    };
    let alone = on(1);
    for threads in [2, 3, 8] {
        assert!(on(threads) == alone, "on {threads} threads");
    }
}
