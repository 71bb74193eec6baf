//! The random weights and sequences of a comparison.

use std::ops::Range;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Comparison;
use super::cases::Case;
use crate::{
    Attention, Columns, Embedding, Head, Layout, Lookup, MAX_ROW, Meter, Param, Projection,
    RowNorm, Spans, Tape, Term, Value,
};

/// No multiple of 8, and more than a stretch of 128.
pub(super) const VOCABULARY: usize = 139;
const HIDDEN: usize = 72;
pub(super) const DROPOUT: f32 = 0.2;
/// These are the likeliest tokens, so that to ban them matters.
pub(super) const BANNED: [u32; 3] = [0, 3, 31];

pub(super) struct Fixture {
    pub layout: Layout,
    pub weights: Vec<f32>,
    pub random: ChaCha8Rng,
    pub heads: usize,
    /// The rows of each sequence in a batch, and of its partner in another.
    pub sources: Vec<Range<u32>>,
    pub targets: Vec<Range<u32>>,
    pub params: Params,
}

#[derive(Clone, Copy)]
pub(super) struct Params {
    /// Small multiples of a power of two, which no precision rounds.
    pub exact_states: Param,
    pub zeros: Param,
    /// It has few distinct values, so that many logits tie.
    pub tied_bias: Param,
    /// From `exact_states` it gives exact sums, none of them zero, so that rounding flips no ReLU.
    pub widen: Projection,
    pub narrow: Projection,
    /// The first of those that the comparison of Adam updates.
    pub tokens: Param,
    pub turns: Param,
    pub speakers: Param,
    /// Three square projections, one after another.
    pub triple: Projection,
    /// Two gains and two biases, side by side.
    pub norms: Param,
    pub output_bias: Param,
    /// One without the product of its vectors, and one with it.
    pub classifiers: [Head; 2],
    /// A table of relative positions.
    pub buckets: Param,
    pub frozen: Frozen,
}

/// They lie among the parameters that train, whose gradients therefore move to other places.
#[derive(Clone, Copy)]
pub(super) struct Frozen {
    pub table: Param,
    /// Two square projections with one adapter. Their bias is so large that rounding flips no ReLU.
    pub adapted: Projection,
    /// A gain and a bias, side by side, which also serve as a head's weight.
    pub vectors: Param,
    pub number: Param,
    pub buckets: Param,
}

impl Fixture {
    pub fn new(comparison: &Comparison, rank: usize) -> Self {
        let width = comparison.heads * comparison.head_size;
        let mut random = ChaCha8Rng::seed_from_u64(comparison.seed);
        let mut layout = Layout::new(width, comparison.head_size);
        let [buckets, frozen_buckets] = [("buckets", 32), ("frozen.buckets", 6)]
            .map(|(name, rows)| layout.add_position_table(name, rows, comparison.heads));
        let mut weights = vec![0.0; layout.size()];
        for table in [buckets, frozen_buckets] {
            weights[table.range()].fill_with(|| random.random_range(-1.0..1.0));
        }
        // `value` is given an element's index, and a random number from -1 to 1.
        let mut add = |name: &str, rows, columns, value: &dyn Fn(usize, f32) -> f32| {
            let param = layout.add(name, rows, columns);
            weights.resize(layout.size(), 0.0);
            for (index, weight) in weights[param.range()].iter_mut().enumerate() {
                *weight = value(index, random.random_range(-1.0..1.0));
            }
            param
        };
        let spread = |size: f32| move |_, x: f32| size * x;
        let steps = |step: f32| move |_, x: f32| step * (2.5 * x).round();
        let small = 1.0 / (width as f32).sqrt();
        let step = 2f32.powi(small.log2() as i32 - 1);
        let banned = |token: usize| f32::from(BANNED.contains(&(token as u32)));
        let params = Params {
            exact_states: add("exact_states", VOCABULARY, width, &steps(0.5)),
            zeros: add("zeros", VOCABULARY, width, &spread(0.0)),
            tied_bias: add("tied_bias", 1, VOCABULARY, &steps(1.0)),
            widen: Projection {
                weight: add("widen.weight", HIDDEN, width, &steps(step)),
                bias: Some(add("widen.bias", 1, HIDDEN, &|i, x| steps(step)(i, x) + step / 4.0)),
            },
            narrow: Projection {
                weight: add("narrow.weight", width, HIDDEN, &spread(0.2)),
                bias: None,
            },
            tokens: add("tokens", VOCABULARY, width, &spread(1.5 * small)),
            frozen: Frozen {
                table: add("frozen.table", VOCABULARY, width, &spread(1.5 * small)),
                adapted: Projection {
                    weight: add("frozen.weight", 2 * width, width, &spread(small)),
                    bias: Some(add("frozen.bias", 1, 2 * width, &|_, x| 5f32.copysign(x))),
                },
                vectors: add("frozen.vectors", 1, 2 * width, &spread(0.25 * small)),
                number: add("frozen.number", 1, 1, &|_, _| 2.0),
                buckets: frozen_buckets,
            },
            buckets,
            turns: add("turns", 16, width, &spread(0.5)),
            speakers: add("speakers", 2, width, &spread(0.5)),
            triple: Projection {
                weight: add("triple.weight", 3 * width, width, &spread(1.5 * small)),
                bias: Some(add("triple.bias", 1, 3 * width, &spread(0.3))),
            },
            norms: add("norms", 1, 4 * width, &|i, x| f32::from(i < 2 * width) + 0.3 * x),
            output_bias: add("output_bias", 1, VOCABULARY, &|i, x| 0.5 * x + 2.0 * banned(i)),
            // The biases keep the logits away from zero, so that rounding changes no answer.
            classifiers: [("pair", 2, 2.0), ("product", 3, -2.0)].map(|(name, parts, bias)| Head {
                weight: add(&format!("{name}.weight"), 1, parts * width, &spread(0.25 * small)),
                bias: add(&format!("{name}.bias"), 1, 1, &|_, _| bias),
            }),
        };
        let Frozen { table, adapted, vectors, number, buckets } = params.frozen;
        [table, vectors, number, buckets]
            .into_iter()
            .chain(adapted.bias)
            .for_each(|param| layout.freeze(param));
        let adapter = layout.adapt("frozen", adapted.weight, rank, 0.75);
        weights.resize(layout.size(), 0.0);
        weights[adapter.down.range()].fill_with(|| random.random_range(-small..small));
        let most = (2.0 / rank as f32).sqrt().min(0.5);
        weights[adapter.up.range()].fill_with(|| random.random_range(-most..most));

        let longest = comparison.longest_row.clamp(2, MAX_ROW) as u32;
        let mut odd = || (random.random_range(2..19) | 1).min(longest);
        let sources = sequences([odd(), 1, longest, odd(), 2, odd()]);
        let targets = sequences([1, odd(), longest.div_ceil(2), longest.min(33), odd(), odd()]);
        Self { layout, weights, random, heads: comparison.heads, sources, targets, params }
    }

    /// Each recording has new ids and masks, and the same shapes.
    pub fn record(&mut self, case: Case, dropout: bool) -> Tape {
        let mut tape = if dropout {
            Tape::with_dropout(self.random.random())
        } else {
            Tape::without_dropout()
        };
        case(self, &mut tape);
        tape
    }

    pub fn ids(&mut self, count: usize, limit: usize) -> Vec<u32> {
        (0..count).map(|_| self.random.random_range(0..limit as u32)).collect()
    }

    pub fn look_up(&mut self, table: Param, rows: usize) -> Lookup {
        Lookup { table, ids: self.ids(rows, table.rows) }
    }

    pub fn embedding(&mut self, rows: usize) -> Embedding {
        let tokens = self.look_up(self.params.tokens, rows);
        let scale = (self.layout.width() as f32).sqrt();
        Embedding { tokens, scale, positions: self.ids(rows, MAX_ROW), extras: Vec::new() }
    }

    /// Builds an attention with the usual temperature.
    pub fn attention(&self, [query, key, value]: [Columns; 3], spans: Spans) -> Attention {
        let temperature = (self.layout.head_size() as f64).sqrt();
        Attention { query, key, value, heads: self.heads, temperature, spans }
    }

    /// Random states, one for each row of `sequences`.
    pub fn states(&mut self, tape: &mut Tape, sequences: &[Range<u32>]) -> Value {
        tape.embed(self.embedding(sequences.iter().map(Range::len).sum()), 0.0)
    }

    /// Some of the three square projections, as one.
    pub fn projections(&self, parts: Range<usize>) -> Projection {
        let rows = parts.start * self.layout.width()..parts.end * self.layout.width();
        let Projection { weight, bias } = self.params.triple;
        Projection {
            weight: weight.select_rows(rows.clone()),
            bias: bias.map(|bias| bias.select_columns(rows)),
        }
    }

    /// Normalisation 0, or 1, whose epsilon is large enough to show.
    pub fn norm(&self, which: usize) -> RowNorm {
        let width = self.layout.width();
        let [gain, bias] = [which, 2 + which]
            .map(|part| self.params.norms.select_columns(part * width..(part + 1) * width));
        RowNorm { gain, bias: Some(bias), epsilon: [1e-6, 0.25][which], centred: true }
    }

    /// Tied to the embedding.
    pub fn output(&self) -> Projection {
        Projection { weight: self.params.tokens, bias: Some(self.params.output_bias) }
    }

    /// Makes a mean over `items`.
    pub fn term(&mut self, items: usize, meter: usize) -> Term {
        Term {
            share: 1.0 / items as f32,
            weight: self.random.random_range(0.5..1.5),
            meter: Meter(meter),
        }
    }

    /// Shows `states`, and puts a loss on them so that they have a gradient.
    pub fn probe(&mut self, tape: &mut Tape, states: Value) {
        let (targets, term) = (self.ids(states.rows, VOCABULARY), self.term(states.rows, 0));
        tape.export(states);
        tape.cross_entropy(states, self.output(), targets, 0.1, term);
    }
}

fn sequences(lengths: [u32; 6]) -> Vec<Range<u32>> {
    let mut end = 0;
    let place = |length: u32| {
        end += length;
        end - length..end
    };
    lengths.map(place).to_vec()
}
