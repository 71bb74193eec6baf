//! How `gate`, `dia` and `multi-encoder` read the history.
//!
//! Each gives the history an encoder of its own. They differ in its depth, in the layers that
//! attend to its states, and in the gate that lets the result in.

use mmt_ops::{Projection, Spans, Tape, Value};
use mmt_spec::ContextEncoder;

use crate::params::{Kind, Params};
use crate::stream::{Branch, Stream};
use crate::sublayers::CrossAttention;
use crate::{Architecture, Config};

/// Where a model reads a history that is encoded apart from the utterance.
#[derive(Clone, Debug, Default)]
pub(crate) struct ContextLayers {
    /// The depth of the history's encoder, which is 0 if there is none.
    pub context_layers: usize,
    /// Each encoder layer that reads the history has its kind of gate here.
    pub encoder: Vec<Option<Gate>>,
    pub decoder: Option<Gate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    /// Zhang et al.: a sublayer y after the self-attention, whose residual x is gated element by
    /// element, with g = σ(Wx + Uy + b).
    Residual,
    /// Voita et al.: an attention c beside the layer's attention s to the utterance, with one
    /// g = σ(w · [s; c] + b) for each token.
    Beside,
}

impl ContextLayers {
    pub fn new(config: &Config) -> Self {
        let layers = config.shape().layers;
        let mut plan = Self { encoder: vec![None; layers], ..Self::default() };
        match config.encoder() {
            None | Some(ContextEncoder::Flat) => {}
            Some(ContextEncoder::Gate) => {
                plan.context_layers = 1;
                plan.encoder.fill(Some(Gate::Residual));
                plan.decoder = Some(Gate::Residual);
            }
            Some(ContextEncoder::Dia) => {
                plan.context_layers = 1;
                plan.decoder = Some(Gate::Beside);
            }
            Some(ContextEncoder::MultiEncoder) => {
                plan.context_layers = layers;
                plan.encoder[layers - 1] = Some(Gate::Beside);
            }
        }
        plan
    }
}

/// A layer's attention to the history, with its gate.
#[derive(Clone, Debug)]
pub(crate) struct ContextAttention {
    pub attention: CrossAttention,
    pub gate: Gate,
    /// The gate's logit is the sum of a projection of what is there and one of the history's part.
    logits: [Projection; 2],
}

/// A [`ContextAttention`] with the keys and values of a batch's histories.
#[derive(Clone, Copy)]
pub(crate) struct HistoryInput<'a> {
    pub reader: &'a ContextAttention,
    pub keys_and_values: Value,
    pub spans: Spans,
}

impl ContextAttention {
    /// Adds its parameters under the name of their `layer`.
    pub fn new(params: &mut Params, layer: &str, architecture: &Architecture, gate: Gate) -> Self {
        let shape = &architecture.shape;
        let attention = CrossAttention::new(params, &format!("{layer}.context"), architecture);
        let outputs = if gate == Gate::Residual { shape.width } else { 1 };
        let [own, history] = ["own", "history"].map(|part| format!("{layer}.gate.{part}"));
        let weight = params.add(&own, Kind::Zeros, outputs, shape.width);
        let own = Projection { weight, bias: Some(params.add(&own, Kind::GateBias, 1, outputs)) };
        let weight = params.add(&history, Kind::Zeros, outputs, shape.width);
        Self { attention, gate, logits: [own, Projection { weight, bias: None }] }
    }
}

/// Adds the branch of a layer's `own` attention to the stream, and with it any `reading`.
pub(crate) fn add(
    tape: &mut Tape,
    stream: &mut Stream,
    own: Branch,
    reading: Option<HistoryInput>,
) {
    let Some(HistoryInput { reader, keys_and_values, spans }) = reading else {
        return stream.add(tape, own);
    };
    let [of_own, of_history] = reader.logits;
    match reader.gate {
        Gate::Residual => {
            // With post-norm, the two sublayers trade norms. The trained one then still comes
            // last, and the fresh one before it changes nothing while the gate is shut.
            stream.add(tape, Branch { norm: reader.attention.norm(), ..own });
            let read = reader.attention.apply(tape, stream, keys_and_values, spans);
            let logits = [tape.linear(read.input, of_own), tape.linear(read.output, of_history)];
            stream.add_gated(tape, Branch { norm: own.norm, ..read }, logits);
        }
        Gate::Beside => {
            let read = reader.attention.apply(tape, stream, keys_and_values, spans);
            let logits = [tape.score(own.output, of_own), tape.score(read.output, of_history)];
            stream.add_either(tape, [own, read], logits);
        }
    }
}
