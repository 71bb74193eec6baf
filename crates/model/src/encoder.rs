//! The flat encoder (section 2.2.2).
//!
//! Its first layer attends over the whole row. Above that, the utterance sees only itself and the
//! context only itself. A token is dropped as soon as nothing that is read depends on it.

use std::iter::repeat_n;

use mmt_ops::{Spans, Tape, Value};
use mmt_spec::{Model as Shape, Norm};

use crate::params::{LayerNorm, Params};
use crate::row::Extent;
use crate::sublayers::{FeedForward, SelfAttention, Stream};

#[derive(Clone, Debug)]
pub(crate) struct Encoder {
    layers: Vec<Layer>,
    norm: Option<LayerNorm>,
    shape: Shape,
}

#[derive(Clone, Debug)]
struct Layer {
    attention: SelfAttention,
    ffn: FeedForward,
}

/// The top states h_e^(L) of the tokens that were asked for.
pub(crate) struct Encoded {
    pub states: Value,
    /// Where each row now lies among `states`.
    pub extents: Vec<Extent>,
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
enum Sight {
    WholeRow,
    /// The context or the utterance, whichever it is in.
    OwnPart,
}

impl Encoder {
    pub fn new(params: &mut Params, shape: &Shape) -> Self {
        let layer = |index| Layer {
            attention: SelfAttention::new(params, &format!("encoder.{index}.attention"), shape),
            ffn: FeedForward::new(params, &format!("encoder.{index}.ffn"), shape),
        };
        let layers = (0..shape.layers).map(layer).collect();
        let norm = (shape.norm == Norm::Pre).then(|| params.layer_norm("encoder"));
        Self { layers, norm, shape: shape.clone() }
    }

    /// The states of the utterances, for the decoder. The context is only the keys and values of
    /// the first layer.
    pub fn utterances(&self, tape: &mut Tape, embeddings: Value, rows: Vec<Extent>) -> Encoded {
        self.encode(tape, embeddings, rows, |_| Context::Dropped)
    }

    /// The states of each row's `[cls]` and utterance, for the heads.
    pub fn cls_and_utterances(
        &self,
        tape: &mut Tape,
        embeddings: Value,
        rows: Vec<Extent>,
    ) -> Encoded {
        let last = self.layers.len() - 1;
        let context = |layer| if layer == last { Context::ClsOnly } else { Context::Whole };
        self.encode(tape, embeddings, rows, context)
    }

    /// Eq. 2, with `context` saying how much of it each layer computes.
    fn encode(
        &self,
        tape: &mut Tape,
        embeddings: Value,
        mut extents: Vec<Extent>,
        context: impl Fn(usize) -> Context,
    ) -> Encoded {
        let mut stream = Stream::new(embeddings, &self.shape);
        // Recorded once for all upper layers that keep every token.
        let mut own_parts = None;
        for (index, Layer { attention, ffn }) in self.layers.iter().enumerate() {
            let context = context(index);
            let sight = if index == 0 { Sight::WholeRow } else { Sight::OwnPart };
            let mut record = || spans(tape, &extents, context, sight);
            if extents.iter().all(|&row| context.kept(row) == row.context_tokens()) {
                let spans =
                    if index == 0 { record() } else { *own_parts.get_or_insert_with(record) };
                attention.apply(tape, &mut stream, spans);
            } else {
                let spans = record();
                let queries = narrow(&mut extents, context);
                attention.apply_to(tape, &mut stream, &queries, spans);
                own_parts = None;
            }
            ffn.apply(tape, &mut stream);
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
fn spans(tape: &mut Tape, rows: &[Extent], context: Context, sight: Sight) -> Spans {
    let mut bounds = Vec::new();
    for &row @ Extent { start, utterance, end } in rows {
        let [of_context, of_utterance] = match sight {
            Sight::WholeRow => [[start, end]; 2],
            Sight::OwnPart => [[start, utterance], [utterance, end]],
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
