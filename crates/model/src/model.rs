//! The model's parts, put together.

use mmt_ops::{Head, Layout, Param, Projection, Tape};
use mmt_spec::Row;

use crate::Config;
use crate::context::ContextLayers;
use crate::decoder::{Decoder, Source};
use crate::embedding::Embeddings;
use crate::encoder::{Encoded, Encoder};
use crate::params::{Kind, Params};
use crate::row::{Cls, Packed};

/// A Transformer, with the context encoder of its config.
#[derive(Clone, Debug)]
pub struct Model {
    config: Config,
    pub(crate) params: Params,
    pub(crate) embeddings: Embeddings,
    /// Only a model that encodes the history apart has this.
    context_encoder: Option<Encoder>,
    encoder: Encoder,
    /// W_ud of Eq. 9.
    pub(crate) utterance_head: Option<Head>,
    /// W_sd of Eq. 11.
    pub(crate) speaker_head: Option<Head>,
    pub(crate) decoder: Decoder,
    /// W_o and b_o of Eq. 4, for the tokens that take part in the softmax.
    pub(crate) output: Projection,
}

impl Model {
    /// `config` has the values of a checked job.
    pub fn new(config: Config) -> Self {
        let (architecture, shape) = (&config.architecture, config.shape());
        let mut params = Params::new(architecture);
        let embeddings = Embeddings::new(&mut params, &config);
        let plan = ContextLayers::new(&config);
        let context_encoder = (plan.context_layers > 0).then(|| {
            Encoder::new(
                &mut params,
                "context_encoder",
                architecture,
                &vec![None; plan.context_layers],
            )
        });
        let encoder = Encoder::new(&mut params, "encoder", architecture, &plan.encoder);
        let mut head = |name, kind| add_head(&mut params, name, kind);
        let utterance_head = config.heads.utterance.map(|kind| head("heads.utterance", kind));
        let speaker_head = config.heads.speaker.map(|kind| head("heads.speaker", kind));
        let decoder = Decoder::new(&mut params, architecture, plan.decoder);
        let tokens = config.vocabulary_size;
        let weight = if shape.tie_output {
            embeddings.words
        } else {
            params.add("output", Kind::Weight, tokens, shape.width)
        };
        let bias = shape.output_bias.then(|| params.add("output", Kind::Bias, 1, tokens));
        let predicted = 0..config.output_size();
        let weight = weight.select_rows(predicted.clone());
        let output = Projection { weight, bias: bias.map(|bias| bias.select_columns(predicted)) };
        Self {
            config,
            params,
            embeddings,
            context_encoder,
            encoder,
            utterance_head,
            speaker_head,
            decoder,
            output,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn layout(&self) -> &Layout {
        self.params.layout()
    }

    /// Lists each parameter's name, its place in a flat buffer, and its shape as a saved tensor.
    pub fn tensors(&self) -> impl Iterator<Item = (&str, Param, Vec<usize>)> {
        self.params.iter().map(|(name, param, kind)| (name, param, kind.saved_shape(param)))
    }

    pub fn parameter_count(&self) -> usize {
        self.layout().params().map(|(_, param)| param.range().len()).sum()
    }

    /// A flat buffer of untrained weights. A parameter's depend only on `seed`, its name and shape.
    pub fn initial_weights(&self, seed: u64) -> Vec<f32> {
        self.params.initial_values(seed)
    }

    /// Copies into `flat` each parameter that `earlier` has under the same name and shape, and
    /// gives their names. The buffers may hold weights or Adam's moments.
    pub fn inherit(&self, flat: &mut [f32], earlier: &Self, earlier_flat: &[f32]) -> Vec<&str> {
        let mut inherited = Vec::new();
        for (name, param) in self.layout().params() {
            let mut candidates = earlier.layout().params();
            let same = candidates.find(|&(old_name, old)| {
                (old_name, old.rows, old.columns) == (name, param.rows, param.columns)
            });
            if let Some((_, old)) = same {
                flat[param.range()].copy_from_slice(&earlier_flat[old.range()]);
                inherited.push(name);
            }
        }
        inherited
    }

    /// The top states of each row's utterance, and of its history if that is encoded apart.
    pub(crate) fn encode_for_decoder<'a>(
        &self,
        tape: &mut Tape,
        rows: impl Iterator<Item = &'a Row<'a>> + Clone,
    ) -> Source {
        let (turns, special) = (self.config.context_turns(), self.config.special_tokens);
        let mut encode = |encoder: &Encoder, packed: Packed, histories: Option<&Encoded>| {
            let embeddings = self.embeddings.source(tape, packed.ids);
            encoder.utterances(tape, embeddings, packed.extents, histories)
        };
        let histories = (self.context_encoder.as_ref())
            .map(|encoder| encode(encoder, Packed::histories(rows.clone(), turns, special), None));
        let turns_in_row = if histories.is_some() { 0 } else { turns };
        let packed = Packed::new(rows, turns_in_row, Cls::WithContext, special);
        Source { utterances: encode(&self.encoder, packed, histories.as_ref()), histories }
    }

    /// The top states of each row's `[cls]` and utterance.
    pub(crate) fn encode_for_heads<'a>(
        &self,
        tape: &mut Tape,
        rows: impl Iterator<Item = &'a Row<'a>>,
    ) -> Encoded {
        assert!(self.context_encoder.is_none(), "the heads read the flat encoder");
        let (turns, special) = (self.config.context_turns(), self.config.special_tokens);
        let packed = Packed::new(rows, turns, Cls::Always, special);
        let embeddings = self.embeddings.source(tape, packed.ids);
        self.encoder.cls_and_utterances(tape, embeddings, packed.extents)
    }
}

fn add_head(params: &mut Params, name: &str, kind: mmt_spec::Head) -> Head {
    let vectors = match kind {
        mmt_spec::Head::Linear => 2,
        mmt_spec::Head::Product => 3,
    };
    let weight = params.add(name, Kind::Weight, 1, vectors * params.layout().width());
    Head { weight, bias: params.add(name, Kind::Bias, 1, 1) }
}
