//! A forward pass, recorded as plain data.
//!
//! Recording checks every shape and index, and panics on a fault, which is the model's bug. The
//! kernels rely on these checks.

mod decoding;
mod feed_forward;
mod op;
mod positions;

pub(crate) use feed_forward::FeedForward;
pub use op::{
    Activation, Attention, Blend, Columns, Embedding, Head, Lookup, Normed, Projection, RowNorm,
    Sample, Spans, Term, Value,
};
pub(crate) use op::{Op, SpanList};
pub use positions::{PositionBias, RelativePositions};

use crate::mask::Mask;
use crate::{MAX_ROW, Meter};

#[derive(Clone, Debug, Default)]
pub struct Tape {
    pub(crate) ops: Vec<Op>,
    pub(crate) spans: Vec<SpanList>,
    pub(crate) positions: Vec<RelativePositions>,
    pub(crate) feed_forwards: Vec<FeedForward>,
    pub(crate) values: usize,
    dropout_seed: Option<u64>,
}

impl Tape {
    /// A tape whose dropout masks are a function of `seed` and their place on it.
    pub fn with_dropout(seed: u64) -> Self {
        Self { dropout_seed: Some(seed), ..Self::default() }
    }

    /// A tape that ignores every dropout rate.
    pub fn without_dropout() -> Self {
        Self::default()
    }

    pub fn embed(&mut self, embedding: Embedding, dropout: f32) -> Value {
        let (rows, width) = (embedding.positions.len(), embedding.tokens.table.columns);
        assert!(embedding.extras.len() <= 3 && all_below(&embedding.positions, MAX_ROW));
        for Lookup { table, ids } in embedding.extras.iter().chain([&embedding.tokens]) {
            assert!(table.columns == width && ids.len() == rows && all_below(ids, table.rows));
        }
        let output = self.value(rows, width);
        self.ops.push(Op::Embed { embedding, mask: self.mask(dropout), output });
        output
    }

    pub fn linear(&mut self, input: Value, projection: Projection) -> Value {
        self.project(input, projection, false)
    }

    pub fn linear_relu(&mut self, input: Value, projection: Projection) -> Value {
        self.project(input, projection, true)
    }

    pub fn activate(&mut self, input: Value, activation: Activation) -> Value {
        let output = self.value(input.rows, input.columns);
        self.ops.push(Op::Activate { input, activation, output });
        output
    }

    /// activation(the first half of the columns) ⊙ the second half: a gated linear unit.
    pub fn gated(&mut self, input: Value, activation: Activation) -> Value {
        assert!(input.columns.is_multiple_of(2));
        let output = self.value(input.rows, input.columns / 2);
        self.ops.push(Op::Gated { input, activation, output });
        output
    }

    pub fn add(&mut self, first: Value, second: Value) -> Value {
        assert_eq!((first.rows, first.columns), (second.rows, second.columns));
        let output = self.value(first.rows, first.columns);
        self.ops.push(Op::Add { terms: [first, second], output });
        output
    }

    pub fn scale(&mut self, input: Value, factor: f32) -> Value {
        let output = self.value(input.rows, input.columns);
        self.ops.push(Op::Dropout { input, mask: Mask::scaling(factor), output });
        output
    }

    /// Projects each row to one number, which then fills the row: the logit of a gate that
    /// treats all of a token's columns alike.
    pub fn score(&mut self, input: Value, projection: Projection) -> Value {
        check_projection(input, projection);
        assert_eq!(projection.weight.rows, 1);
        let output = self.value(input.rows, input.columns);
        self.ops.push(Op::Score { input, projection, output });
        output
    }

    pub fn blend(&mut self, blend: Blend) -> Value {
        let Blend { first: Value { rows, columns, .. }, second, logits: [a, b] } = blend;
        assert!([second, a, b].iter().all(|other| (other.rows, other.columns) == (rows, columns)));
        let output = self.value(rows, columns);
        self.ops.push(Op::Blend { blend, output });
        output
    }

    pub fn dropout(&mut self, input: Value, rate: f32) -> Value {
        let Some(mask) = self.mask(rate) else { return input };
        let output = self.value(input.rows, input.columns);
        self.ops.push(Op::Dropout { input, mask, output });
        output
    }

    /// Picks rows, in rising order.
    pub fn gather(&mut self, input: Value, rows: Vec<u32>) -> Value {
        assert!(rows.is_sorted_by(|a, b| a < b) && all_below(&rows, input.rows));
        let output = self.value(rows.len(), input.columns);
        self.ops.push(Op::Gather { input, rows, output });
        output
    }

    /// Records each query's first key, and the one after its last. Neither bound may fall from one
    /// query to the next. Sequence borders, causality and the flat context masks are all spans.
    pub fn spans(&mut self, bounds: Vec<[u32; 2]>) -> Spans {
        self.add_spans(SpanList { bounds, key_rows: None })
    }

    pub fn attend(&mut self, attention: Attention, dropout: f32) -> Value {
        self.attend_biased(attention, None, dropout)
    }

    /// Attention that adds `bias` to its scores, after it has divided them by the temperature.
    pub fn attend_biased(
        &mut self,
        attention: Attention,
        bias: Option<PositionBias>,
        dropout: f32,
    ) -> Value {
        let Attention { query, key, value, heads, spans, .. } = attention;
        let SpanList { bounds, key_rows } = &self.spans[spans.0];
        let keys = key_rows.as_ref().map_or(key.value.rows, Vec::len);
        assert!(query.count == key.count && key.count == value.count);
        assert!(query.count.is_multiple_of(heads) && key.value.rows == value.value.rows);
        assert!(bounds.len() == query.value.rows && bounds[bounds.len() - 1][1] as usize <= keys);
        assert!(key_rows.as_ref().is_none_or(|rows| all_below(rows, key.value.rows)));
        if let Some(positions) = bias.map(|bias| &self.positions[bias.0]) {
            assert!(positions.table.columns == heads && positions.queries.len() == bounds.len());
            assert!(positions.keys.len() >= bounds[bounds.len() - 1][1] as usize);
        }
        let output = self.value(query.value.rows, query.count);
        self.ops.push(Op::Attend { attention, bias, mask: self.mask(dropout), output });
        output
    }

    pub fn norm(&mut self, input: Value, norm: RowNorm) -> Value {
        self.normalise(input, None, None, norm).normed
    }

    /// residual + dropout(branch), and its normalisation.
    pub fn add_norm(
        &mut self,
        residual: Value,
        branch: Value,
        dropout: f32,
        norm: RowNorm,
    ) -> Normed {
        assert_eq!((residual.rows, residual.columns), (branch.rows, branch.columns));
        self.normalise(residual, Some(branch), self.mask(dropout), norm)
    }

    /// A loss on each row: the cross-entropy of its projection's softmax against its target,
    /// with `smoothing` of the target's mass spread evenly over all tokens.
    pub fn cross_entropy(
        &mut self,
        states: Value,
        projection: Projection,
        targets: Vec<u32>,
        smoothing: f32,
        term: Term,
    ) {
        check_projection(states, projection);
        assert!(targets.len() == states.rows && all_below(&targets, projection.weight.rows));
        assert!(term.meter.0 < Meter::COUNT);
        self.ops.push(Op::CrossEntropy { states, projection, targets, smoothing, term });
    }

    /// A loss on each sample: the binary cross-entropy of its head's sigmoid against its label.
    pub fn discriminate(&mut self, states: Value, samples: Vec<Sample>) {
        assert!(!samples.is_empty());
        for Sample { head, utterance, context, term, .. } in &samples {
            assert!([2, 3].map(|n| n * states.columns).contains(&head.weight.columns));
            assert!(!utterance.is_empty() && !utterance.contains(context));
            assert!(all_below(&[utterance.end - 1, *context], states.rows));
            assert!(term.meter.0 < Meter::COUNT);
        }
        self.ops.push(Op::Discriminate { states, samples });
    }

    /// Copies a value to [`crate::Inference::exports`]. Training ignores it.
    pub fn export(&mut self, input: Value) {
        self.ops.push(Op::Export { input });
    }

    fn value(&mut self, rows: usize, columns: usize) -> Value {
        assert!(rows > 0 && columns > 0, "an empty value");
        self.values += 1;
        Value { id: self.values - 1, rows, columns }
    }

    fn mask(&self, rate: f32) -> Option<Mask> {
        let seed = self.dropout_seed.filter(|_| rate > 0.0)?;
        Some(Mask::new(rate, seed, self.ops.len() as u64))
    }

    fn project(&mut self, input: Value, projection: Projection, relu: bool) -> Value {
        check_projection(input, projection);
        let output = self.value(input.rows, projection.weight.rows);
        self.ops.push(Op::Linear { input, projection, relu, output });
        output
    }

    fn add_spans(&mut self, list: SpanList) -> Spans {
        let fits = |&[start, end]: &[u32; 2]| start < end && end - start <= MAX_ROW as u32;
        assert!(list.bounds.iter().all(fits), "a query sees from 1 to {MAX_ROW} keys");
        assert!(list.bounds.is_sorted_by(|a, b| a[0] <= b[0] && a[1] <= b[1]));
        self.spans.push(list);
        Spans(self.spans.len() - 1)
    }

    fn normalise(
        &mut self,
        residual: Value,
        branch: Option<Value>,
        mask: Option<Mask>,
        norm: RowNorm,
    ) -> Normed {
        let Value { rows, columns, .. } = residual;
        assert!(
            norm.gain.columns == columns && norm.bias.is_none_or(|bias| bias.columns == columns)
        );
        let sum = if branch.is_some() { self.value(rows, columns) } else { residual };
        let output = Normed { sum, normed: self.value(rows, columns) };
        self.ops.push(Op::AddNorm { residual, branch, mask, norm, output });
        output
    }
}

fn all_below(indices: &[u32], limit: usize) -> bool {
    indices.iter().max().is_none_or(|&most| (most as usize) < limit)
}

fn check_projection(input: Value, Projection { weight, bias }: Projection) {
    assert_eq!(input.columns, weight.columns);
    assert!(bias.is_none_or(|bias| (bias.rows, bias.columns) == (1, weight.rows)));
}
