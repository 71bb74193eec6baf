//! The decoder (section 2.2.3), over whole targets or one token at a time.

use mmt_ops::{Memo, Memory, Spans, Tape, Value};
use mmt_spec::{Model as Shape, Norm};

use crate::params::{LayerNorm, Params};
use crate::sublayers::{CrossAttention, FeedForward, SelfAttention, Stream};

#[derive(Clone, Debug)]
pub(crate) struct Decoder {
    layers: Vec<Layer>,
    norm: Option<LayerNorm>,
    shape: Shape,
}

#[derive(Clone, Debug)]
struct Layer {
    attention: SelfAttention,
    cross_attention: CrossAttention,
    ffn: FeedForward,
}

/// What each target token sees.
#[derive(Clone, Copy)]
pub(crate) struct Visible {
    /// Itself and the tokens before it: y_<t.
    pub prefix: Spans,
    /// Its utterance x_u, without the context.
    pub source: Spans,
}

/// Each layer's keys and values, kept in an engine's memory between the steps of a search.
pub(crate) struct Cache(Vec<LayerCache>);

struct LayerCache {
    source: Memo,
    /// Only ever appended to. A hypothesis is a list of its rows.
    target: Memo,
}

impl Decoder {
    pub fn new(params: &mut Params, shape: &Shape) -> Self {
        let layer = |index| {
            let name = |sublayer| format!("decoder.{index}.{sublayer}");
            Layer {
                attention: SelfAttention::new(params, &name("attention"), shape),
                cross_attention: CrossAttention::new(params, &name("cross_attention"), shape),
                ffn: FeedForward::new(params, &name("ffn"), shape),
            }
        };
        let layers = (0..shape.layers).map(layer).collect();
        let norm = (shape.norm == Norm::Pre).then(|| params.layer_norm("decoder"));
        Self { layers, norm, shape: shape.clone() }
    }

    /// Eq. 3: the top states h_d^(L), given the encoder's as `source`.
    pub fn decode(
        &self,
        tape: &mut Tape,
        embeddings: Value,
        source: Value,
        sees: Visible,
    ) -> Value {
        let mut stream = Stream::new(embeddings, &self.shape);
        for Layer { attention, cross_attention, ffn } in &self.layers {
            attention.apply(tape, &mut stream, sees.prefix);
            let kv = cross_attention.keys_and_values(tape, source);
            cross_attention.apply(tape, &mut stream, kv, sees.source);
            ffn.apply(tape, &mut stream);
        }
        stream.finish(tape, self.norm)
    }

    /// How many elements of memory one cached token takes.
    pub fn cache_elements_per_token(&self) -> usize {
        self.layers.len() * 2 * self.shape.width
    }

    pub fn plan_cache(
        &self,
        memory: &mut Memory,
        source_tokens: usize,
        target_tokens: usize,
    ) -> Cache {
        let mut memo = |tokens| memory.add(tokens, 2 * self.shape.width);
        let layer = |_| LayerCache { source: memo(source_tokens), target: memo(target_tokens) };
        Cache(self.layers.iter().map(layer).collect())
    }

    /// Stores what the cross-attention reads of the encoder's top states.
    pub fn cache_source(&self, tape: &mut Tape, source: Value, cache: &Cache) {
        for (layer, memos) in self.layers.iter().zip(&cache.0) {
            let kv = layer.cross_attention.keys_and_values(tape, source);
            tape.store(kv, memos.source, 0);
        }
    }

    /// [`Self::decode`] for each hypothesis's newest token, which is cached from `first_row` on.
    pub fn decode_next(
        &self,
        tape: &mut Tape,
        embeddings: Value,
        cache: &Cache,
        first_row: usize,
        sees: Visible,
    ) -> Value {
        let mut stream = Stream::new(embeddings, &self.shape);
        for (Layer { attention, cross_attention, ffn }, memos) in self.layers.iter().zip(&cache.0) {
            attention.apply_cached(tape, &mut stream, sees.prefix, |tape, kv| {
                tape.store(kv, memos.target, first_row);
                tape.recall(memos.target)
            });
            let kv = tape.recall(memos.source);
            cross_attention.apply(tape, &mut stream, kv, sees.source);
            ffn.apply(tape, &mut stream);
        }
        stream.finish(tape, self.norm)
    }
}
