//! How a layer reads the history with an attention of its own.
//!
//! `gate`, `dia` and `multi-encoder` give the history an encoder of its own. They differ in its
//! depth, in the layers that attend to its states, and in the gate that lets the result in. Where
//! context is [`ContextMixing::Added`], the first layer of the flat encoder has such an attention
//! too, which reads the embeddings of the whole row.

use mmt_ops::{Blend, Projection, Spans, Tape, Value};
use mmt_spec::ContextEncoder;

use crate::params::{Kind, Params};
use crate::stream::{Branch, Stream};
use crate::sublayers::CrossAttention;
use crate::{Architecture, AttentionScale, Config, ContextMixing};

/// Where a model has an attention to the history.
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
    /// The flat encoder lets in all that it reads.
    Absent,
}

impl ContextLayers {
    pub fn new(config: &Config) -> Self {
        let layers = config.shape().layers;
        let mut plan = Self { encoder: vec![None; layers], ..Self::default() };
        let is_added = config.architecture.context_mixing == ContextMixing::Added;
        match config.encoder() {
            Some(ContextEncoder::Flat) if is_added => plan.encoder[0] = Some(Gate::Absent),
            None | Some(ContextEncoder::Flat | ContextEncoder::Concat) => {}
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
    logits: Option<[Projection; 2]>,
    mixing: ContextMixing,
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
        let (name, mixing) = (format!("{layer}.context"), architecture.context_mixing);
        let width = architecture.shape.width;
        let (attention, outputs, history_columns, bias) = match mixing {
            ContextMixing::Shared => {
                let outputs = if gate == Gate::Residual { width } else { 1 };
                (CrossAttention::new(params, &name, architecture), outputs, width, Kind::GateBias)
            }
            // Its gate may start half open, as there is nothing yet to let in.
            ContextMixing::Added => {
                let attention = silent_attention(params, &name, architecture.clone());
                (attention, width, architecture.attention_width(), Kind::Bias)
            }
        };
        let logits = (gate != Gate::Absent).then(|| {
            let [own, history] = ["own", "history"].map(|part| format!("{layer}.gate.{part}"));
            let weight = params.add(&own, Kind::Zeros, outputs, width);
            let own = Projection { weight, bias: Some(params.add(&own, bias, 1, outputs)) };
            let weight = params.add(&history, Kind::Zeros, outputs, history_columns);
            [own, Projection { weight, bias: None }]
        });
        Self { attention, gate, logits, mixing }
    }
}

/// Adds an attention whose output starts as zero. Its scores are scaled even in T5, whose weights
/// make up for a missing scale, as fresh ones do not.
fn silent_attention(params: &mut Params, name: &str, mut like: Architecture) -> CrossAttention {
    like.attention_scale = AttentionScale::InverseSqrtHeadSize;
    like.biases.attention = false;
    like.shape.norm = mmt_spec::Norm::Pre;
    let attention = CrossAttention::new(params, name, &like);
    attention.silence(params);
    attention
}

/// Adds the branch of a layer's `own` attention to the stream, and with it any `reading`.
pub(crate) fn add(
    tape: &mut Tape,
    stream: &mut Stream,
    own: Branch,
    reading: Option<HistoryInput>,
) {
    match reading {
        None => stream.add(tape, own),
        Some(reading) => match reading.reader.mixing {
            ContextMixing::Shared => reading.share(tape, stream, own),
            ContextMixing::Added => reading.add_to(tape, stream, own),
        },
    }
}

impl HistoryInput<'_> {
    /// Divides the layer between `own` and the history, as the gate's paper does.
    fn share(self, tape: &mut Tape, stream: &mut Stream, own: Branch) {
        let Self { reader, keys_and_values, spans } = self;
        let [of_own, of_history] = reader.logits.expect("only an added attention has no gate");
        if reader.gate == Gate::Residual {
            // With post-norm, the two sublayers trade norms. The trained one then still comes
            // last, and the fresh one before it changes nothing while the gate is shut.
            stream.add(tape, Branch { norm: reader.attention.norm(), ..own });
            let read = reader.attention.apply(tape, stream, keys_and_values, spans);
            let logits = [tape.linear(read.input, of_own), tape.linear(read.output, of_history)];
            stream.add_gated(tape, Branch { norm: own.norm, ..read }, logits);
        } else {
            let read = reader.attention.apply(tape, stream, keys_and_values, spans);
            let logits = [tape.score(own.output, of_own), tape.score(read.output, of_history)];
            stream.add_either(tape, [own, read], logits);
        }
    }

    /// Adds s + (1 − g) ⊙ c to the stream, where s is `own` and c the attention to the history.
    fn add_to(self, tape: &mut Tape, stream: &mut Stream, own: Branch) {
        let Self { reader, keys_and_values, spans } = self;
        let input = stream.read_again(tape, reader.attention.norm());
        let [heads, read] = reader.attention.read(tape, input, keys_and_values, spans);
        let mut output = tape.add(own.output, read);
        if let Some([of_own, of_history]) = reader.logits {
            // The gate reads values of a size near one. A published model's own would saturate it.
            let logits = [tape.linear(input, of_own), tape.linear(heads, of_history)];
            output = tape.blend(Blend { first: own.output, second: output, logits });
        }
        stream.add(tape, Branch { output, ..own });
    }
}
