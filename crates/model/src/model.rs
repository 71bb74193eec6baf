//! The model's parts, put together.

use mmt_ops::{Layout, Param, Projection, Tape, Value};
use mmt_spec::{Languages, Row};

use crate::Config;
use crate::context::ContextLayers;
use crate::decoder::{Cache, CacheSize, Decoder, Source, Visible, causal};
use crate::embedding::Embeddings;
use crate::encoder::{Embedded, Encoded, Encoder};
use crate::heads::Head;
use crate::params::{Kind, Params};
use crate::passage::TargetRow;
use crate::row::{Cls, Frame, Packed};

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
    pub(crate) target_embeddings: Embeddings,
    pub(crate) decoder: Decoder,
    /// W_o and b_o of Eq. 4, for the tokens that take part in the softmax.
    pub(crate) output: Projection,
}

impl Model {
    /// `config` has the values of a checked job.
    pub fn new(config: Config) -> Self {
        let (architecture, shape) = (&config.architecture, config.shape());
        let mut params = Params::new(architecture);
        let embeddings = Embeddings::of_encoder(&mut params, &config);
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
        let mut head = |name, kind| Head::new(&mut params, name, architecture, kind);
        let utterance_head = config.heads.utterance.map(|kind| head("heads.utterance", kind));
        let speaker_head = config.heads.speaker.map(|kind| head("heads.speaker", kind));
        let target_embeddings =
            Embeddings::new(&mut params, "decoder", architecture, embeddings.words);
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
            target_embeddings,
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

    /// The model that translates in this direction, however its languages are spelt, if this one
    /// does. It has the same layout, so one engine serves both.
    pub fn towards(&self, languages: &Languages) -> Option<Self> {
        Some(Self { config: self.config.towards(languages)?, ..self.clone() })
    }

    /// The room that a row takes in a decoder's cache before a search's first step, which reads the
    /// last word of the target's prefix.
    pub(crate) fn source_size(&self, row: &Row) -> CacheSize {
        let [histories, utterances] = Frame::new(&self.config).tokens(row);
        let targets = self.config.target_prefix(row).words.len() - 1;
        CacheSize { utterances, histories, targets }
    }

    /// The top states of each row's utterance, and of its history if that is encoded apart.
    pub(crate) fn encode_for_decoder<'a>(
        &self,
        tape: &mut Tape,
        rows: impl Iterator<Item = &'a Row<'a>> + Clone,
    ) -> Source {
        let mut frame = Frame::new(&self.config);
        let mut encode = |encoder: &Encoder, packed: Packed, histories: Option<&Encoded>| {
            let embedded = self.embed(tape, packed);
            encoder.utterances(tape, embedded, histories)
        };
        let histories = (self.context_encoder.as_ref())
            .map(|encoder| encode(encoder, Packed::histories(rows.clone(), frame), None));
        if histories.is_some() {
            frame.turns = 0;
        }
        let packed = Packed::new(rows, frame, Cls::WithContext);
        Source { utterances: encode(&self.encoder, packed, histories.as_ref()), histories }
    }

    /// The top states of each row's `[cls]` and utterance, and for a pooled head of all its context.
    pub(crate) fn encode_for_heads<'a>(
        &self,
        tape: &mut Tape,
        rows: impl Iterator<Item = &'a Row<'a>>,
    ) -> Encoded {
        assert!(self.context_encoder.is_none(), "the heads read the flat encoder");
        let embedded = self.embed(tape, Packed::new(rows, Frame::new(&self.config), Cls::Always));
        if self.utterance_head.iter().chain(&self.speaker_head).any(Head::is_pooled) {
            self.encoder.whole_rows(tape, embedded)
        } else {
            self.encoder.cls_and_utterances(tape, embedded)
        }
    }

    /// The decoder's top state for the newest of each hypothesis's `words`, which is cached from
    /// `first_row` on. The hypotheses' prefixes in `sees` lie end to end, each from position 0.
    pub(crate) fn next_target_states(
        &self,
        tape: &mut Tape,
        words: Vec<u32>,
        positions: Vec<u32>,
        sees: Visible,
        cache: &Cache,
        first_row: usize,
    ) -> Value {
        let keys = positions.iter().flat_map(|&newest| 0..=newest);
        let sees = self.decoder.with_distances(tape, sees, &positions, keys);
        let embeddings = self.target_embeddings.target(tape, words, positions);
        self.decoder.decode_next(tape, embeddings, cache, first_row, sees)
    }

    /// Has the decoder read, in one pass, the words that are `given` to it, and caches them from
    /// `first_row` on. Their turns are the last of `source`.
    pub(crate) fn cache_given(
        &self,
        tape: &mut Tape,
        given: &[TargetRow],
        source: &Source,
        cache: &Cache,
        first_row: usize,
    ) {
        let words: Vec<_> = given.iter().flat_map(|row| &row.words).copied().collect();
        let (positions, prefixes) =
            causal(&Vec::from_iter(given.iter().map(|row| row.words.len())));
        let rows = (first_row as u32..).take(words.len()).collect();
        let prefix = tape.scattered_spans(prefixes, rows);
        let turns: Vec<_> = given.iter().flat_map(TargetRow::turns).collect();
        let others = vec![0; source.utterances.extents.len() - turns.len()];
        let sees = source.visible(tape, prefix, &[others, turns].concat());
        let sees = self.decoder.with_distances(tape, sees, &positions, positions.iter().copied());
        let embeddings = self.target_embeddings.target(tape, words, positions);
        self.decoder.decode_next(tape, embeddings, cache, first_row, sees);
    }

    fn embed(&self, tape: &mut Tape, Packed { ids, extents }: Packed) -> Embedded {
        let (positions, turns) = (ids.positions.clone(), self.embeddings.turns(tape, &ids));
        Embedded { states: self.embeddings.source(tape, ids), turns, positions, extents }
    }
}
