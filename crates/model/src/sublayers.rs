//! SelfAtt, CrossAtt and FFN of Eq. 2 and 3, and the residual stream that they add to.

use mmt_ops::{Attention, Columns, Projection, Spans, Tape, Value};
use mmt_spec::{Model as Shape, Norm};

use crate::params::{LayerNorm, Params};

/// The states h that pass from sublayer to sublayer, with their layer normalisation.
pub(crate) struct Stream {
    states: Value,
    /// With pre-norm, a sublayer's output waits here, to be added in one pass with the next norm.
    pending: Option<Value>,
    placement: Norm,
    dropout: f32,
}

impl Stream {
    pub fn new(embeddings: Value, shape: &Shape) -> Self {
        Self { states: embeddings, pending: None, placement: shape.norm, dropout: shape.dropout }
    }

    /// The top states h^(L). A pre-norm stack has a `norm` of its own for them.
    pub fn finish(mut self, tape: &mut Tape, norm: Option<LayerNorm>) -> Value {
        norm.map_or(self.states, |norm| self.read(tape, norm))
    }

    /// The input of the sublayer that `norm` belongs to.
    fn read(&mut self, tape: &mut Tape, LayerNorm { gain, bias }: LayerNorm) -> Value {
        match (self.placement, self.pending.take()) {
            (Norm::Post, _) => self.states,
            (Norm::Pre, None) => tape.norm(self.states, gain, bias),
            (Norm::Pre, Some(branch)) => {
                let added = tape.add_norm(self.states, branch, self.dropout, gain, bias);
                self.states = added.sum;
                added.normed
            }
        }
    }

    /// Adds the output of the sublayer that `norm` belongs to.
    fn add(&mut self, tape: &mut Tape, branch: Value, LayerNorm { gain, bias }: LayerNorm) {
        match self.placement {
            Norm::Post => {
                self.states = tape.add_norm(self.states, branch, self.dropout, gain, bias).normed;
            }
            Norm::Pre => self.pending = Some(branch),
        }
    }

    /// Goes on with only these rows, and picks the same of the `input` that was just read.
    fn keep(&mut self, tape: &mut Tape, rows: &[u32], input: Value) -> Value {
        self.states = tape.gather(self.states, rows.to_vec());
        match self.placement {
            Norm::Post => self.states,
            Norm::Pre => tape.gather(input, rows.to_vec()),
        }
    }
}

/// Adds a sublayer's norm before or after its other parameters, as it is used.
fn with_norm<T>(
    params: &mut Params,
    name: &str,
    shape: &Shape,
    add_others: impl FnOnce(&mut Params) -> T,
) -> (T, LayerNorm) {
    let before = (shape.norm == Norm::Pre).then(|| params.layer_norm(name));
    let others = add_others(params);
    (others, before.unwrap_or_else(|| params.layer_norm(name)))
}

/// What both kinds of attention share: all but the projections of queries, keys and values.
#[derive(Clone, Debug)]
struct MultiHead {
    output: Projection,
    norm: LayerNorm,
    heads: usize,
    dropout: f32,
}

impl MultiHead {
    fn new<T>(
        params: &mut Params,
        name: &str,
        shape: &Shape,
        add_inputs: impl FnOnce(&mut Params) -> T,
    ) -> (T, Self) {
        let ((inputs, output), norm) = with_norm(params, name, shape, |params| {
            (add_inputs(params), params.linear(&format!("{name}.output"), shape.width, shape.width))
        });
        (inputs, Self { output, norm, heads: shape.heads, dropout: shape.attention_dropout })
    }

    fn attend(&self, tape: &mut Tape, stream: &mut Stream, qkv: [Columns; 3], spans: Spans) {
        let [query, key, value] = qkv;
        let attention = Attention { query, key, value, heads: self.heads, spans };
        let attended = tape.attend(attention, self.dropout);
        let branch = tape.linear(attended, self.output);
        stream.add(tape, branch, self.norm);
    }
}

/// Joins queries with a value that holds keys and values side by side.
fn join(query: Value, keys_and_values: Value) -> [Columns; 3] {
    let [key, value] = keys_and_values.split();
    [query.into(), key, value]
}

#[derive(Clone, Debug)]
pub(crate) struct SelfAttention {
    qkv: Projection,
    multi_head: MultiHead,
}

impl SelfAttention {
    pub fn new(params: &mut Params, name: &str, shape: &Shape) -> Self {
        let (qkv, multi_head) = MultiHead::new(params, name, shape, |params| {
            params.linear(&format!("{name}.qkv"), shape.width, 3 * shape.width)
        });
        Self { qkv, multi_head }
    }

    /// z = SelfAtt(h) + h.
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream, spans: Spans) {
        let input = stream.read(tape, self.multi_head.norm);
        let qkv = tape.linear(input, self.qkv).split();
        self.multi_head.attend(tape, stream, qkv, spans);
    }

    /// The same for only the rows in `queries`. The others serve as keys and values, and end here.
    pub fn apply_to(&self, tape: &mut Tape, stream: &mut Stream, queries: &[u32], spans: Spans) {
        let input = stream.read(tape, self.multi_head.norm);
        let kept = stream.keep(tape, queries, input);
        let [query, kv] = self.query_and_kv();
        let qkv = join(tape.linear(kept, query), tape.linear(input, kv));
        self.multi_head.attend(tape, stream, qkv, spans);
    }

    /// The same in decoding: `remember` takes the new keys and values, and gives all so far.
    pub fn apply_cached(
        &self,
        tape: &mut Tape,
        stream: &mut Stream,
        spans: Spans,
        remember: impl FnOnce(&mut Tape, Value) -> Value,
    ) {
        let input = stream.read(tape, self.multi_head.norm);
        let [query, kv] = self.query_and_kv().map(|projection| tape.linear(input, projection));
        let qkv = join(query, remember(tape, kv));
        self.multi_head.attend(tape, stream, qkv, spans);
    }

    fn query_and_kv(&self) -> [Projection; 2] {
        let Projection { weight, bias } = self.qkv;
        [0..weight.columns, weight.columns..weight.rows].map(|outputs| Projection {
            weight: weight.select_rows(outputs.clone()),
            bias: bias.map(|bias| bias.select_columns(outputs)),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct CrossAttention {
    query: Projection,
    kv: Projection,
    multi_head: MultiHead,
}

impl CrossAttention {
    pub fn new(params: &mut Params, name: &str, shape: &Shape) -> Self {
        let ([kv, query], multi_head) = MultiHead::new(params, name, shape, |params| {
            let kv = params.linear(&format!("{name}.kv"), shape.width, 2 * shape.width);
            [kv, params.linear(&format!("{name}.query"), shape.width, shape.width)]
        });
        Self { query, kv, multi_head }
    }

    /// Of the encoder's top states, side by side.
    pub fn keys_and_values(&self, tape: &mut Tape, source: Value) -> Value {
        tape.linear(source, self.kv)
    }

    /// c = CrossAtt(z, h_e) + z, given [`Self::keys_and_values`] of h_e.
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream, kv: Value, spans: Spans) {
        let input = stream.read(tape, self.multi_head.norm);
        let qkv = join(tape.linear(input, self.query), kv);
        self.multi_head.attend(tape, stream, qkv, spans);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FeedForward {
    expand: Projection,
    contract: Projection,
    norm: LayerNorm,
    dropout: f32,
}

impl FeedForward {
    pub fn new(params: &mut Params, name: &str, shape: &Shape) -> Self {
        let ([expand, contract], norm) = with_norm(params, name, shape, |params| {
            let expand = params.linear(&format!("{name}.expand"), shape.width, shape.ffn);
            [expand, params.linear(&format!("{name}.contract"), shape.ffn, shape.width)]
        });
        Self { expand, contract, norm, dropout: shape.relu_dropout }
    }

    /// h = FFN(z) + z.
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream) {
        let input = stream.read(tape, self.norm);
        let hidden = tape.linear_relu(input, self.expand);
        let hidden = tape.dropout(hidden, self.dropout);
        let branch = tape.linear(hidden, self.contract);
        stream.add(tape, branch, self.norm);
    }
}
