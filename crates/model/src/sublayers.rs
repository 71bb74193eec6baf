//! SelfAtt, CrossAtt and FFN of Eq. 2 and 3. Each reads the stream, and gives what to add to it.

use mmt_ops::{
    Activation, Attention, Columns, PositionBias, Projection, RowNorm, Spans, Tape, Value,
};
use mmt_spec::{Model as Shape, Norm};

use crate::Architecture;
use crate::params::Params;
use crate::stream::{Branch, Stream};

/// Adds a sublayer's norm before or after its other parameters, as it is used.
fn with_norm<T>(
    params: &mut Params,
    name: &str,
    shape: &Shape,
    add_others: impl FnOnce(&mut Params) -> T,
) -> (T, RowNorm) {
    let before = (shape.norm == Norm::Pre).then(|| params.layer_norm(name));
    let others = add_others(params);
    (others, before.unwrap_or_else(|| params.layer_norm(name)))
}

/// The keys that each query sees, and with relative positions the bias on each.
#[derive(Clone, Copy)]
pub(crate) struct Sight {
    pub spans: Spans,
    pub bias: Option<PositionBias>,
}

impl From<Spans> for Sight {
    fn from(spans: Spans) -> Self {
        Self { spans, bias: None }
    }
}

/// What both kinds of attention share: all but the projections of queries, keys and values.
#[derive(Clone, Debug)]
struct MultiHead {
    output: Projection,
    norm: RowNorm,
    heads: usize,
    temperature: f64,
    dropout: f32,
}

impl MultiHead {
    fn new<T>(
        params: &mut Params,
        name: &str,
        architecture: &Architecture,
        add_inputs: impl FnOnce(&mut Params) -> T,
    ) -> (T, Self) {
        let (shape, bias) = (&architecture.shape, architecture.biases.attention);
        let ((inputs, output), norm) = with_norm(params, name, shape, |params| {
            let (inputs, columns) = (add_inputs(params), architecture.attention_width());
            (inputs, params.linear(&format!("{name}.output"), columns, shape.width, bias))
        });
        let (heads, temperature) = (shape.heads, architecture.attention_temperature());
        (inputs, Self { output, norm, heads, temperature, dropout: shape.attention_dropout })
    }

    fn attend(&self, tape: &mut Tape, input: Value, qkv: [Columns; 3], sight: Sight) -> Branch {
        let heads = self.heads(tape, qkv, sight);
        Branch { input, output: tape.linear(heads, self.output), norm: self.norm }
    }

    /// The results of all heads, side by side.
    fn heads(&self, tape: &mut Tape, qkv: [Columns; 3], Sight { spans, bias }: Sight) -> Value {
        let [query, key, value] = qkv;
        let (heads, temperature) = (self.heads, self.temperature);
        let attention = Attention { query, key, value, heads, temperature, spans };
        tape.attend_biased(attention, bias, self.dropout)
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
    pub fn new(params: &mut Params, name: &str, architecture: &Architecture) -> Self {
        let (width, bias) = (architecture.shape.width, architecture.biases.attention);
        let (qkv, multi_head) = MultiHead::new(params, name, architecture, |params| {
            params.linear(&format!("{name}.qkv"), width, 3 * architecture.attention_width(), bias)
        });
        Self { qkv, multi_head }
    }

    /// SelfAtt(h).
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream, sight: Sight) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let qkv = tape.linear(input, self.qkv).split();
        self.multi_head.attend(tape, input, qkv, sight)
    }

    /// SelfAtt(h) for only the rows in `queries`. The others serve as keys and values, and end here.
    pub fn apply_to(
        &self,
        tape: &mut Tape,
        stream: &mut Stream,
        queries: &[u32],
        sight: Sight,
    ) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let kept = stream.keep(tape, queries, input);
        let [query, kv] = self.query_and_kv();
        let qkv = join(tape.linear(kept, query), tape.linear(input, kv));
        self.multi_head.attend(tape, kept, qkv, sight)
    }

    /// SelfAtt(h) in decoding: `remember` takes the new keys and values, and gives all so far.
    pub fn apply_cached(
        &self,
        tape: &mut Tape,
        stream: &mut Stream,
        sight: Sight,
        remember: impl FnOnce(&mut Tape, Value) -> Value,
    ) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let [query, kv] = self.query_and_kv().map(|projection| tape.linear(input, projection));
        let qkv = join(query, remember(tape, kv));
        self.multi_head.attend(tape, input, qkv, sight)
    }

    fn query_and_kv(&self) -> [Projection; 2] {
        let Projection { weight, bias } = self.qkv;
        [0..weight.rows / 3, weight.rows / 3..weight.rows].map(|outputs| Projection {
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
    pub fn new(params: &mut Params, name: &str, architecture: &Architecture) -> Self {
        let (width, bias) = (architecture.shape.width, architecture.biases.attention);
        let ([kv, query], multi_head) = MultiHead::new(params, name, architecture, |params| {
            let columns = architecture.attention_width();
            let kv = params.linear(&format!("{name}.kv"), width, 2 * columns, bias);
            [kv, params.linear(&format!("{name}.query"), width, columns, bias)]
        });
        Self { query, kv, multi_head }
    }

    /// Makes an attention without biases start with an output of zero.
    pub fn silence(&self, params: &mut Params) {
        params.zero_values(self.kv.weight);
    }

    pub fn norm(&self) -> RowNorm {
        self.multi_head.norm
    }

    /// Projects an encoder's top states to keys and values, which lie side by side.
    pub fn keys_and_values(&self, tape: &mut Tape, source: Value) -> Value {
        tape.linear(source, self.kv)
    }

    /// CrossAtt(z, h_e), given [`Self::keys_and_values`] of h_e.
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream, kv: Value, spans: Spans) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let qkv = join(tape.linear(input, self.query), kv);
        self.multi_head.attend(tape, input, qkv, spans.into())
    }

    /// Attends from `input`. Gives the heads' results, and their output projection.
    pub fn read(&self, tape: &mut Tape, input: Value, kv: Value, spans: Spans) -> [Value; 2] {
        let qkv = join(tape.linear(input, self.query), kv);
        let heads = self.multi_head.heads(tape, qkv, spans.into());
        [heads, tape.linear(heads, self.multi_head.output)]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FeedForward {
    expand: Projection,
    /// ReLU has none, since it is part of the projection.
    activation: Option<Activation>,
    /// A gated block expands to twice the columns, and the second half multiplies the first.
    is_gated: bool,
    contract: Projection,
    norm: RowNorm,
    dropout: f32,
}

impl FeedForward {
    pub fn new(params: &mut Params, name: &str, architecture: &Architecture) -> Self {
        let (shape, bias) = (&architecture.shape, architecture.biases.feed_forward);
        let is_gated = architecture.gated_ffn;
        let columns = if is_gated { 2 * shape.ffn } else { shape.ffn };
        let ([expand, contract], norm) = with_norm(params, name, shape, |params| {
            let expand = params.linear(&format!("{name}.expand"), shape.width, columns, bias);
            [expand, params.linear(&format!("{name}.contract"), shape.ffn, shape.width, bias)]
        });
        let activation = architecture.smooth_activation();
        Self { expand, activation, is_gated, contract, norm, dropout: shape.relu_dropout }
    }

    /// FFN(z).
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream) -> Branch {
        let input = stream.read(tape, self.norm);
        let output = match self.activation {
            None => tape.feed_forward(input, [self.expand, self.contract], self.dropout),
            Some(activation) => {
                let expanded = tape.linear(input, self.expand);
                let activate = if self.is_gated { Tape::gated } else { Tape::activate };
                let hidden = activate(tape, expanded, activation);
                let hidden = tape.dropout(hidden, self.dropout);
                tape.linear(hidden, self.contract)
            }
        };
        Branch { input, output, norm: self.norm }
    }
}
