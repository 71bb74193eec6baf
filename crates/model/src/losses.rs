//! The terms of the training objectives. Their factors α, β and λ come in as [`Term`]s.

use std::iter::repeat_n;

use mmt_ops::{Sample, Tape, Term, Value};
use serde::Serialize;

use crate::decoder::Visible;
use crate::row::{BOS, EOS, Extent};
use crate::{Model, Row, peer};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Translation<'a> {
    pub row: Row<'a>,
    /// Without `<bos>` and `<eos>`, and shorter than [`mmt_ops::MAX_ROW`].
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
    #[serde(serialize_with = "peer::serialize_term")]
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
        let targets = samples.iter().flat_map(|sample| sample.target.iter().copied().chain([EOS]));
        // Eq. 4: p(y_t | y_<t, x_u, C_x_u) = Softmax(W_o h_d,t + b_o).
        tape.cross_entropy(states, self.output, targets.collect(), smoothing, term);
    }

    /// The decoder's top states for each sample's `<bos>` and target.
    pub(crate) fn target_states(&self, tape: &mut Tape, samples: &[Translation]) -> Value {
        let source = self.encode_for_decoder(tape, samples.iter().map(|sample| &sample.row));
        let (mut words, mut positions) = (Vec::new(), Vec::new());
        let (mut prefixes, mut sources) = (Vec::new(), Vec::new());
        for (Translation { target, .. }, row) in samples.iter().zip(&source.extents) {
            let (start, length) = (words.len() as u32, target.len() as u32 + 1);
            words.extend([BOS].iter().chain(*target));
            positions.extend(0..length);
            prefixes.extend((1..=length).map(|seen| [start, start + seen]));
            sources.extend(repeat_n([row.utterance, row.end], length as usize));
        }
        let sees = Visible { prefix: tape.spans(prefixes), source: tape.spans(sources) };
        let embeddings = self.embeddings.target(tape, words, positions);
        self.decoder.decode(tape, embeddings, source.states, sees)
    }

    /// Records L_ud (Eq. 8) and L_sd (Eq. 10) in one pass of the encoder, whatever loss each
    /// sample belongs to. With no samples, nothing is recorded.
    ///
    /// # Panics
    /// If the config has no head for a sample's task.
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
