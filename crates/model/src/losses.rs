//! The terms of the training objectives. Their factors α, β and λ come in as [`Term`]s.

use mmt_ops::{Engine, Meter, Sample, Tape, Term, Value};
use mmt_spec::Row;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::Model;
use crate::row::Extent;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Translation<'a> {
    pub row: Row<'a>,
    /// It has no `<bos>`, prompt or `<eos>`. Tokens past [`crate::Config::max_target_tokens`] are
    /// left out.
    pub target: &'a [u32],
}

/// The auxiliary tasks of section 3.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// UD: does the utterance belong to the context's dialogue?
    Utterance,
    /// SD: did the utterance's speaker say the context?
    Speaker,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Discrimination<'a> {
    pub row: Row<'a>,
    pub task: Task,
    /// ℓ_ud or ℓ_sd.
    pub label: bool,
    #[serde(serialize_with = "serialize_term")]
    pub term: Term,
}

impl Model {
    /// Records L_nct (Eq. 6 and 7), which for rows without context is L_sent (Eq. 5). `term`
    /// counts each target token and each `<eos>`. With no samples, nothing is recorded.
    pub fn translation_loss(
        &self,
        tape: &mut Tape,
        samples: &[Translation],
        smoothing: f32,
        term: Term,
    ) {
        if samples.is_empty() {
            return;
        }
        let states = self.target_states(tape, samples);
        let eos = self.config().special_tokens.eos;
        let targets = samples
            .iter()
            .flat_map(|sample| self.fitted_target(sample).iter().copied().chain([eos]));
        // Eq. 4: p(y_t | y_<t, x_u, C_x_u) = Softmax(W_o h_d,t + b_o).
        tape.cross_entropy(states, self.output, targets.collect(), smoothing, term);
    }

    /// log p(y | x, C) of each target with its `<eos>`, by an `engine` that holds this model's
    /// weights.
    pub fn log_probabilities(
        &self,
        engine: &mut dyn Engine,
        samples: &[Translation],
    ) -> mmt_ops::Result<Vec<f32>> {
        let sum = Term { share: 1.0, weight: 1.0, meter: Meter(0) };
        let score = |sample| {
            let mut tape = Tape::without_dropout();
            self.translation_loss(&mut tape, std::slice::from_ref(sample), 0.0, sum);
            Ok(-engine.infer(&tape)?.readings[sum.meter].loss)
        };
        samples.iter().map(score).collect()
    }

    /// The decoder's top states that predict each sample's target and its `<eos>`.
    pub(crate) fn target_states(&self, tape: &mut Tape, samples: &[Translation]) -> Value {
        let source = self.encode_for_decoder(tape, samples.iter().map(|sample| &sample.row));
        let (mut words, mut positions, mut prefixes) = (Vec::new(), Vec::new(), Vec::new());
        let (lead, mut lengths) = (self.config().decoder_start(), Vec::new());
        for target in samples.iter().map(|sample| self.fitted_target(sample)) {
            let (start, length) = (words.len() as u32, (lead.len() + target.len()) as u32);
            words.extend(lead.iter().chain(target));
            positions.extend(0..length);
            prefixes.extend((1..=length).map(|seen| [start, start + seen]));
            lengths.push(length as usize);
        }
        let prefix = tape.spans(prefixes);
        let sees = source.visible(tape, prefix, &lengths);
        let sees = self.decoder.with_distances(tape, sees, &positions, positions.iter().copied());
        // The prompt is given, so the states that would predict it are dropped.
        let prompt = lead.len() as u32 - 1;
        let rows = (0..).zip(&positions).filter(|(_, at)| **at >= prompt).map(|(row, _)| row);
        let predicting = (prompt > 0).then(|| rows.collect());
        let embeddings = self.target_embeddings.target(tape, words, positions);
        let states = self.decoder.decode(tape, embeddings, &source, sees);
        predicting.map_or(states, |rows| tape.gather(states, rows))
    }

    fn fitted_target<'a>(&self, sample: &Translation<'a>) -> &'a [u32] {
        &sample.target[..sample.target.len().min(self.config().max_target_tokens())]
    }

    /// Records L_ud (Eq. 8) and L_sd (Eq. 10) in one pass of the encoder, whatever loss each
    /// sample belongs to. With no samples, nothing is recorded.
    ///
    /// # Panics
    /// If the config has no head for a sample's task, or a context encoder other than the flat one.
    pub fn discrimination_loss(&self, tape: &mut Tape, samples: &[Discrimination]) {
        if samples.is_empty() {
            return;
        }
        let encoded = self.encode_for_heads(tape, samples.iter().map(|sample| &sample.row));
        // Eq. 9 and 11: sigmoid(W [H_x; H_C]). H_x is the utterance's mean state, H_C that of [cls].
        let question = |(sample, row): (&Discrimination, Extent)| {
            let head = match sample.task {
                Task::Utterance => self.utterance_head,
                Task::Speaker => self.speaker_head,
            };
            Sample {
                head: head.expect("a stage has a head for each of its tasks"),
                utterance: row.utterance..row.end,
                context: row.start,
                label: sample.label,
                term: sample.term,
            }
        };
        let questions = samples.iter().zip(encoded.extents).map(question).collect();
        tape.discriminate(encoded.states, questions);
    }
}

pub(crate) fn serialize_term<S: Serializer>(term: &Term, output: S) -> Result<S::Ok, S::Error> {
    json!({ "share": term.share, "weight": term.weight, "meter": term.meter.0 }).serialize(output)
}
