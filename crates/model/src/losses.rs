//! The terms of the training objectives. Their factors α, β and λ come in as [`Term`]s.

use mmt_ops::{Engine, Meter, Tape, Term, Value};
use mmt_spec::{MAX_ROW_TOKENS, Row};
use serde::Serialize;

use crate::Model;
use crate::decoder::causal;
use crate::heads::{Discrimination, Head, Task};
use crate::passage::TargetRow;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Translation<'a> {
    pub row: Row<'a>,
    /// It has no `<bos>`, prompt or `<eos>`. Tokens past [`crate::Config::max_target_tokens`] are
    /// left out.
    pub target: &'a [u32],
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
        let targets = samples.iter().flat_map(|sample| self.target_row(sample).labels).flatten();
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

    /// The decoder's top states that predict each sample's target and its `<eos>`, after those for
    /// any earlier turns that it learns.
    pub(crate) fn target_states(&self, tape: &mut Tape, samples: &[Translation]) -> Value {
        let source = self.encode_for_decoder(tape, samples.iter().map(|sample| &sample.row));
        let (mut words, mut lengths, mut turns) = (Vec::new(), Vec::new(), Vec::<usize>::new());
        let mut labels = Vec::<Option<u32>>::new();
        for row in samples.iter().map(|sample| self.target_row(sample)) {
            lengths.push(row.words.len());
            turns.extend(row.turns());
            words.extend(row.words);
            labels.extend(row.labels);
        }
        let (positions, prefixes) = causal(&lengths);
        let prefix = tape.spans(prefixes);
        let sees = source.visible(tape, prefix, &turns);
        let sees = self.decoder.with_distances(tape, sees, &positions, positions.iter().copied());
        // The states that would predict a given token are dropped.
        let rows = (0..).zip(&labels).filter(|(_, label)| label.is_some()).map(|(row, _)| row);
        let predicting = labels.contains(&None).then(|| rows.collect());
        let embeddings = self.target_embeddings.target(tape, words, positions);
        let states = self.decoder.decode(tape, embeddings, &source, sees);
        predicting.map_or(states, |rows| tape.gather(states, rows))
    }

    fn target_row(&self, sample: &Translation) -> TargetRow {
        let mut row = self.config().target_prefix(&sample.row);
        let kept = sample.target.len().min(MAX_ROW_TOKENS - row.words.len());
        row.learn(&sample.target[..kept], self.config().special_tokens.eos);
        row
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
        let rows = || samples.iter().zip(encoded.extents.iter().copied());
        // Eq. 9 and 11: sigmoid(W [H_x; H_C]). H_x is the utterance's mean state, H_C that of [cls].
        let questions: Vec<_> = rows()
            .filter(|(sample, _)| !self.head(sample.task).is_pooled())
            .map(|(sample, row)| self.head(sample.task).question(sample, row))
            .collect();
        if !questions.is_empty() {
            tape.discriminate(encoded.states, questions);
        }
        for task in [Task::Utterance, Task::Speaker] {
            let own: Vec<_> = rows().filter(|(sample, _)| sample.task == task).collect();
            if !own.is_empty() {
                self.head(task).pooled_loss(tape, encoded.states, &own);
            }
        }
    }

    fn head(&self, task: Task) -> &Head {
        let head = match task {
            Task::Utterance => &self.utterance_head,
            Task::Speaker => &self.speaker_head,
        };
        head.as_ref().expect("a stage has a head for each of its tasks")
    }
}
