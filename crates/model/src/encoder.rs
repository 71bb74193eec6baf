//! The encoder, which with context in its rows is the flat one (section 2.2.2).
//!
//! Its first layer attends over the whole row. Above that, the utterance sees only itself and the
//! context only itself. A token is dropped as soon as nothing that is read depends on it.
//!
//! Where context is added to a published model, the first layer too keeps the parts apart, and an
//! attention beside its own reads the whole row.

use std::iter::repeat_n;

use mmt_ops::{RowNorm, Spans, Tape, Value};
use mmt_spec::{Model as Shape, Norm};

use crate::Architecture;
use crate::context::{self, ContextAttention, Gate, HistoryInput};
use crate::params::Params;
use crate::positions::DistanceTable;
use crate::row::Extent;
use crate::stream::Stream;
use crate::sublayers::{FeedForward, SelfAttention, Sight};

#[derive(Clone, Debug)]
pub(crate) struct Encoder {
    distances: Option<DistanceTable>,
    layers: Vec<Layer>,
    norm: Option<RowNorm>,
    shape: Shape,
}

#[derive(Clone, Debug)]
struct Layer {
    attention: SelfAttention,
    history: Option<ContextAttention>,
    ffn: FeedForward,
}

/// The embeddings of rows that lie end to end.
pub(crate) struct Embedded {
    pub states: Value,
    /// Each token's turn and speaker, where an attention of its own reads the whole row.
    pub turns: Option<Value>,
    pub positions: Vec<u32>,
    pub extents: Vec<Extent>,
}

/// The top states h_e^(L) of the tokens that were asked for.
pub(crate) struct Encoded {
    pub states: Value,
    /// Where each row now lies among `states`.
    pub extents: Vec<Extent>,
}

impl Encoded {
    /// Lets so many queries see the utterance of each row.
    pub fn spans(&self, tape: &mut Tape, queries: impl Iterator<Item = usize>) -> Spans {
        let rows = self.extents.iter().zip(queries);
        tape.spans(
            rows.flat_map(|(row, count)| repeat_n([row.utterance, row.end], count)).collect(),
        )
    }
}

/// Which tokens a layer computes, besides the utterances.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Context {
    Whole,
    ClsOnly,
    Dropped,
}

/// What a token sees.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visibility {
    WholeRow,
    /// The context or the utterance, whichever it is in.
    OwnPart,
}

impl Encoder {
    /// Adds a layer for each of `gates`. One that has a gate also attends to the history.
    pub fn new(
        params: &mut Params,
        name: &str,
        architecture: &Architecture,
        gates: &[Option<Gate>],
    ) -> Self {
        let distances = DistanceTable::new(params, name, architecture);
        let layer = |(index, gate): (usize, &Option<Gate>)| {
            let name = format!("{name}.{index}");
            Layer {
                attention: SelfAttention::new(params, &format!("{name}.attention"), architecture),
                history: gate.map(|gate| ContextAttention::new(params, &name, architecture, gate)),
                ffn: FeedForward::new(params, &format!("{name}.ffn"), architecture),
            }
        };
        let layers = gates.iter().enumerate().map(layer).collect();
        let shape = &architecture.shape;
        let norm = (shape.norm == Norm::Pre).then(|| params.layer_norm(name));
        Self { distances, layers, norm, shape: shape.clone() }
    }

    /// The states of the utterances, for the decoder. Context in the rows is only the keys and
    /// values of the first layer.
    pub fn utterances(
        &self,
        tape: &mut Tape,
        rows: Embedded,
        history: Option<&Encoded>,
    ) -> Encoded {
        let queries = || rows.extents.iter().map(|row| row.utterance_tokens());
        let history = history.map(|history| (history.states, history.spans(tape, queries())));
        self.encode(tape, rows, history, |_| Context::Dropped)
    }

    /// The states of each row's `[cls]` and utterance, for the heads.
    pub fn cls_and_utterances(&self, tape: &mut Tape, rows: Embedded) -> Encoded {
        let last = self.layers.len() - 1;
        let context = |layer| if layer == last { Context::ClsOnly } else { Context::Whole };
        self.encode(tape, rows, None, context)
    }

    /// The states of all tokens, for a head that pools those of the context.
    pub fn whole_rows(&self, tape: &mut Tape, rows: Embedded) -> Encoded {
        self.encode(tape, rows, None, |_| Context::Whole)
    }

    /// Eq. 2, with `context` saying how much of it each layer computes.
    fn encode(
        &self,
        tape: &mut Tape,
        mut rows: Embedded,
        mut history: Option<(Value, Spans)>,
        context: impl Fn(usize) -> Context,
    ) -> Encoded {
        let mut visibility = Visibility::WholeRow;
        if let Some((reader, turns)) = self.layers[0].history.as_ref().zip(rows.turns) {
            let whole_rows = spans(tape, &rows.extents, context(0), visibility);
            let words = tape.norm(rows.states, reader.attention.norm());
            history = Some((tape.add(words, turns), whole_rows));
            visibility = Visibility::OwnPart;
            if context(0) == Context::Dropped {
                let kept = narrow(&mut rows.extents, Context::Dropped);
                rows.positions = pick(&rows.positions, &kept);
                rows.states = tape.gather(rows.states, kept);
            }
        }
        let Embedded { states, mut positions, mut extents, .. } = rows;
        let mut stream = Stream::new(states, &self.shape);
        let bias = |tape: &mut Tape, queries: &[u32], keys: &[u32]| {
            self.distances.map(|table| table.both_ways(tape, queries.to_vec(), keys.to_vec()))
        };
        // Recorded once for all layers that keep every token, and keep the parts apart.
        let mut own_parts = None;
        for (index, Layer { attention, history: reader, ffn }) in self.layers.iter().enumerate() {
            let context = context(index);
            let own = if extents.iter().all(|&row| context.kept(row) == row.context_tokens()) {
                let sight = own_parts.unwrap_or_else(|| Sight {
                    spans: spans(tape, &extents, context, visibility),
                    bias: bias(tape, &positions, &positions),
                });
                own_parts = (visibility == Visibility::OwnPart).then_some(sight);
                attention.apply(tape, &mut stream, sight)
            } else {
                let spans = spans(tape, &extents, context, visibility);
                let queries = narrow(&mut extents, context);
                let kept = pick(&positions, &queries);
                let sight = Sight { spans, bias: bias(tape, &kept, &positions) };
                (positions, own_parts) = (kept, None);
                attention.apply_to(tape, &mut stream, &queries, sight)
            };
            visibility = Visibility::OwnPart;
            let reading = reader.as_ref().zip(history).map(|(reader, (states, spans))| {
                let keys_and_values = reader.attention.keys_and_values(tape, states);
                HistoryInput { reader, keys_and_values, spans }
            });
            context::add(tape, &mut stream, own, reading);
            let fed = ffn.apply(tape, &mut stream);
            stream.add(tape, fed);
        }
        Encoded { states: stream.finish(tape, self.norm), extents }
    }
}

impl Context {
    /// How many tokens at the start of `row`'s context are computed.
    fn kept(self, row: Extent) -> usize {
        match self {
            Self::Whole => row.context_tokens(),
            Self::ClsOnly => 1,
            Self::Dropped => 0,
        }
    }
}

/// The keys of each token that is computed.
fn spans(tape: &mut Tape, rows: &[Extent], context: Context, visibility: Visibility) -> Spans {
    let mut bounds = Vec::new();
    for &row @ Extent { start, utterance, end } in rows {
        let [of_context, of_utterance] = match visibility {
            Visibility::WholeRow => [[start, end]; 2],
            Visibility::OwnPart => [[start, utterance], [utterance, end]],
        };
        bounds.extend(repeat_n(of_context, context.kept(row)));
        bounds.extend(repeat_n(of_utterance, row.utterance_tokens()));
    }
    tape.spans(bounds)
}

/// Lists the tokens that are computed, and moves `rows` to their places in that list.
fn narrow(rows: &mut [Extent], context: Context) -> Vec<u32> {
    let mut tokens = Vec::new();
    for row in rows {
        let (start, kept) = (tokens.len() as u32, context.kept(*row) as u32);
        tokens.extend((row.start..row.start + kept).chain(row.utterance..row.end));
        *row = Extent { start, utterance: start + kept, end: tokens.len() as u32 };
    }
    tokens
}

fn pick(values: &[u32], places: &[u32]) -> Vec<u32> {
    places.iter().map(|&place| values[place as usize]).collect()
}
