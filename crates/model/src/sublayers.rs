//! SelfAtt, CrossAtt and FFN of Eq. 2 and 3. Each reads the stream, and gives what to add to it.

use mmt_ops::{Attention, Columns, LayerNorm, Projection, Spans, Tape, Value};
use mmt_spec::{Activation, Model as Shape, Norm};

use crate::Architecture;
use crate::params::Params;
use crate::stream::{Branch, Stream};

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
            (
                add_inputs(params),
                params.linear(&format!("{name}.output"), shape.width, shape.width, bias),
            )
        });
        let (heads, temperature) = (shape.heads, architecture.attention_temperature());
        (inputs, Self { output, norm, heads, temperature, dropout: shape.attention_dropout })
    }

    fn attend(&self, tape: &mut Tape, input: Value, qkv: [Columns; 3], spans: Spans) -> Branch {
        let [query, key, value] = qkv;
        let (heads, temperature) = (self.heads, self.temperature);
        let attention = Attention { query, key, value, heads, temperature, spans };
        let attended = tape.attend(attention, self.dropout);
        Branch { input, output: tape.linear(attended, self.output), norm: self.norm }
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
            params.linear(&format!("{name}.qkv"), width, 3 * width, bias)
        });
        Self { qkv, multi_head }
    }

    /// SelfAtt(h).
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream, spans: Spans) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let qkv = tape.linear(input, self.qkv).split();
        self.multi_head.attend(tape, input, qkv, spans)
    }

    /// SelfAtt(h) for only the rows in `queries`. The others serve as keys and values, and end here.
    pub fn apply_to(
        &self,
        tape: &mut Tape,
        stream: &mut Stream,
        queries: &[u32],
        spans: Spans,
    ) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let kept = stream.keep(tape, queries, input);
        let [query, kv] = self.query_and_kv();
        let qkv = join(tape.linear(kept, query), tape.linear(input, kv));
        self.multi_head.attend(tape, kept, qkv, spans)
    }

    /// SelfAtt(h) in decoding: `remember` takes the new keys and values, and gives all so far.
    pub fn apply_cached(
        &self,
        tape: &mut Tape,
        stream: &mut Stream,
        spans: Spans,
        remember: impl FnOnce(&mut Tape, Value) -> Value,
    ) -> Branch {
        let input = stream.read(tape, self.multi_head.norm);
        let [query, kv] = self.query_and_kv().map(|projection| tape.linear(input, projection));
        let qkv = join(query, remember(tape, kv));
        self.multi_head.attend(tape, input, qkv, spans)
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
    pub fn new(params: &mut Params, name: &str, architecture: &Architecture) -> Self {
        let (width, bias) = (architecture.shape.width, architecture.biases.attention);
        let ([kv, query], multi_head) = MultiHead::new(params, name, architecture, |params| {
            let kv = params.linear(&format!("{name}.kv"), width, 2 * width, bias);
            [kv, params.linear(&format!("{name}.query"), width, width, bias)]
        });
        Self { query, kv, multi_head }
    }

    pub fn norm(&self) -> LayerNorm {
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
        self.multi_head.attend(tape, input, qkv, spans)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FeedForward {
    expand: Projection,
    activation: Activation,
    contract: Projection,
    norm: LayerNorm,
    dropout: f32,
}

impl FeedForward {
    pub fn new(params: &mut Params, name: &str, architecture: &Architecture) -> Self {
        let (shape, bias) = (&architecture.shape, architecture.biases.feed_forward);
        let ([expand, contract], norm) = with_norm(params, name, shape, |params| {
            let expand = params.linear(&format!("{name}.expand"), shape.width, shape.ffn, bias);
            [expand, params.linear(&format!("{name}.contract"), shape.ffn, shape.width, bias)]
        });
        Self { expand, activation: shape.activation, contract, norm, dropout: shape.relu_dropout }
    }

    /// FFN(z).
    pub fn apply(&self, tape: &mut Tape, stream: &mut Stream) -> Branch {
        let input = stream.read(tape, self.norm);
        let smooth = |tape: &mut Tape, activation| {
            let expanded = tape.linear(input, self.expand);
            tape.activate(expanded, activation)
        };
        let hidden = match self.activation {
            Activation::Relu => tape.linear_relu(input, self.expand),
            Activation::Gelu => smooth(tape, mmt_ops::Activation::Gelu),
            Activation::Swish => smooth(tape, mmt_ops::Activation::Swish),
        };
        let hidden = tape.dropout(hidden, self.dropout);
        Branch { input, output: tape.linear(hidden, self.contract), norm: self.norm }
    }
}
