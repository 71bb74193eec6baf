//! The decoder (section 2.2.3), over whole targets or one token at a time.

use mmt_ops::{CacheMatrix, Memory, RowNorm, Spans, Tape, Value};
use mmt_spec::{Model as Shape, Norm};

use crate::Architecture;
use crate::context::{self, ContextAttention, Gate, HistoryInput};
use crate::encoder::Encoded;
use crate::params::Params;
use crate::positions::DistanceTable;
use crate::stream::{Branch, Stream};
use crate::sublayers::{CrossAttention, FeedForward, SelfAttention, Sight};

#[derive(Clone, Debug)]
pub(crate) struct Decoder {
    distances: Option<DistanceTable>,
    layers: Vec<Layer>,
    norm: Option<RowNorm>,
    output_scale: Option<f32>,
    attention_width: usize,
    shape: Shape,
}

#[derive(Clone, Debug)]
struct Layer {
    attention: SelfAttention,
    history: Option<ContextAttention>,
    cross_attention: CrossAttention,
    ffn: FeedForward,
}

/// The encoders' top states.
pub(crate) struct Source {
    pub utterances: Encoded,
    /// Only a model that encodes the histories apart has their states.
    pub histories: Option<Encoded>,
}

/// What each target token sees.
#[derive(Clone, Copy)]
pub(crate) struct Visible {
    /// A token sees itself and the tokens before it, y_<t.
    prefix: Sight,
    /// It also sees its utterance x_u, without the context.
    utterance: Spans,
    history: Option<Spans>,
}

/// How many tokens a [`Cache`] holds.
#[derive(Clone, Copy, Default)]
pub(crate) struct CacheSize {
    pub utterances: usize,
    pub histories: usize,
    pub targets: usize,
}

/// Each layer's keys and values, kept in an engine's memory between the steps of a search.
pub(crate) struct Cache(Vec<LayerCache>);

struct LayerCache {
    utterances: CacheMatrix,
    histories: Option<CacheMatrix>,
    /// This only grows. A hypothesis is a list of its rows.
    targets: CacheMatrix,
}

/// Gives each token of targets that lie end to end its position, and the span of its prefix.
pub(crate) fn causal(lengths: &[usize]) -> (Vec<u32>, Vec<[u32; 2]>) {
    let (mut positions, mut prefixes) = (Vec::new(), Vec::new());
    for &length in lengths {
        let (start, length) = (positions.len() as u32, length as u32);
        positions.extend(0..length);
        prefixes.extend((1..=length).map(|seen| [start, start + seen]));
    }
    (positions, prefixes)
}

impl Source {
    /// Records what the target tokens see, given how many of them each row has.
    pub fn visible(&self, tape: &mut Tape, prefix: Spans, tokens: &[usize]) -> Visible {
        let mut spans = |encoded: &Encoded| encoded.spans(tape, tokens.iter().copied());
        let utterance = spans(&self.utterances);
        Visible { prefix: prefix.into(), utterance, history: self.histories.as_ref().map(spans) }
    }
}

impl Decoder {
    /// If there is a `gate`, each layer reads the history.
    pub fn new(params: &mut Params, architecture: &Architecture, gate: Option<Gate>) -> Self {
        let distances = DistanceTable::new(params, "decoder", architecture);
        let layer = |index| {
            let layer = format!("decoder.{index}");
            let name = |sublayer| format!("{layer}.{sublayer}");
            Layer {
                attention: SelfAttention::new(params, &name("attention"), architecture),
                history: gate.map(|gate| ContextAttention::new(params, &layer, architecture, gate)),
                cross_attention: CrossAttention::new(
                    params,
                    &name("cross_attention"),
                    architecture,
                ),
                ffn: FeedForward::new(params, &name("ffn"), architecture),
            }
        };
        let layers = (0..architecture.shape.decoder_layers).map(layer).collect();
        let shape = &architecture.shape;
        let norm = (shape.norm == Norm::Pre).then(|| params.layer_norm("decoder"));
        let output_scale = architecture.scaled_output.then(|| (shape.width as f32).powf(-0.5));
        let attention_width = architecture.attention_width();
        Self { distances, layers, norm, output_scale, attention_width, shape: shape.clone() }
    }

    /// Adds the bias of any relative positions to what the tokens at the positions `queries` see.
    /// `keys` has a position for each key of their prefixes.
    pub fn with_distances(
        &self,
        tape: &mut Tape,
        mut sees: Visible,
        queries: &[u32],
        keys: impl Iterator<Item = u32>,
    ) -> Visible {
        sees.prefix.bias =
            self.distances.map(|table| table.backwards(tape, queries.to_vec(), keys.collect()));
        sees
    }

    /// Eq. 3: the top states h_d^(L).
    pub fn decode(
        &self,
        tape: &mut Tape,
        embeddings: Value,
        source: &Source,
        sees: Visible,
    ) -> Value {
        let mut stream = Stream::new(embeddings, &self.shape);
        for layer in &self.layers {
            let own = layer.attention.apply(tape, &mut stream, sees.prefix);
            let keys_and_values = layer.keys_and_values(tape, source);
            layer.finish(tape, &mut stream, own, keys_and_values, sees);
        }
        self.top_states(tape, stream)
    }

    /// How many elements of memory a cache takes.
    pub fn cache_elements(&self, room: CacheSize) -> usize {
        let mut memory = Memory::default();
        self.plan_cache(&mut memory, room);
        memory.size()
    }

    pub fn plan_cache(&self, memory: &mut Memory, room: CacheSize) -> Cache {
        let mut cached = |tokens| memory.add(tokens, 2 * self.attention_width);
        let layer = |layer: &Layer| LayerCache {
            utterances: cached(room.utterances),
            histories: layer.history.as_ref().map(|_| cached(room.histories)),
            targets: cached(room.targets),
        };
        Cache(self.layers.iter().map(layer).collect())
    }

    /// Stores what the layers read of the encoders' top states, after the rows that are `filled`.
    pub fn cache_source(&self, tape: &mut Tape, source: &Source, cache: &Cache, filled: CacheSize) {
        for (layer, matrices) in self.layers.iter().zip(&cache.0) {
            let (utterances, histories) = layer.keys_and_values(tape, source);
            tape.store(utterances, matrices.utterances, filled.utterances);
            if let Some((histories, cached)) = histories.zip(matrices.histories) {
                tape.store(histories, cached, filled.histories);
            }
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
        for (layer, matrices) in self.layers.iter().zip(&cache.0) {
            let own = layer.attention.apply_cached(tape, &mut stream, sees.prefix, |tape, kv| {
                tape.store(kv, matrices.targets, first_row);
                tape.recall(matrices.targets)
            });
            let recalled =
                (tape.recall(matrices.utterances), matrices.histories.map(|m| tape.recall(m)));
            layer.finish(tape, &mut stream, own, recalled, sees);
        }
        self.top_states(tape, stream)
    }

    fn top_states(&self, tape: &mut Tape, stream: Stream) -> Value {
        let states = stream.finish(tape, self.norm);
        self.output_scale.map_or(states, |factor| tape.scale(states, factor))
    }
}

impl Layer {
    /// Projects the utterances to keys and values, and the histories too if the layer reads them.
    fn keys_and_values(&self, tape: &mut Tape, source: &Source) -> (Value, Option<Value>) {
        let utterances = self.cross_attention.keys_and_values(tape, source.utterances.states);
        let histories = (self.history.as_ref().zip(source.histories.as_ref()))
            .map(|(reader, histories)| reader.attention.keys_and_values(tape, histories.states));
        (utterances, histories)
    }

    /// All that follows the self-attention, whose branch is `own`.
    fn finish(
        &self,
        tape: &mut Tape,
        stream: &mut Stream,
        own: Branch,
        (utterances, histories): (Value, Option<Value>),
        sees: Visible,
    ) {
        let reading = |gate| {
            let reader = self.history.as_ref().filter(|reader| reader.gate == gate)?;
            Some(HistoryInput { reader, keys_and_values: histories?, spans: sees.history? })
        };
        context::add(tape, stream, own, reading(Gate::Residual));
        let source = self.cross_attention.apply(tape, stream, utterances, sees.utterance);
        context::add(tape, stream, source, reading(Gate::Beside));
        let fed = self.ffn.apply(tape, stream);
        stream.add(tape, fed);
    }
}
