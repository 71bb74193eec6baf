//! The calls at the top of a model. A loss finds its gradient at once, so logits exist only a
//! chunk of rows at a time.

use std::ops::Range;

use bytemuck::Zeroable;

use super::backward::{input_gradient, parameter_gradients};
use super::forward::project;
use super::{Call, ClassifierSample, LossTerm, Lowering, Matrix, NONE, Pass, SoftmaxTerm};
use crate::{Candidate, Projection, Sample, Term, Value};

impl Lowering<'_> {
    pub(super) fn cross_entropy(
        &mut self,
        states: Value,
        projection: Projection,
        targets: &[u32],
        smoothing: f32,
        term: Term,
    ) {
        let targets = self.indices(targets);
        let term = self.program.data.one(SoftmaxTerm { tally: tally(term), smoothing });
        let backward = self.pass == Pass::ForwardAndBackward;
        let gradient = backward.then(|| self.gradient_to_fill(states));
        let states = self.value(states);
        for rows in self.chunks(states.rows, projection) {
            let input = states.select_rows(rows.clone());
            let logits = self.logits(input, projection);
            self.call(Call::SoftmaxLoss {
                logits,
                targets: targets.select(rows.clone()),
                term,
                backward,
            });
            if let Some((gradient, accumulate)) = gradient {
                parameter_gradients(logits, input, projection).for_each(|call| self.call(call));
                self.call(input_gradient(
                    logits,
                    projection,
                    gradient.select_rows(rows),
                    accumulate,
                ));
            }
        }
    }

    pub(super) fn discriminate(&mut self, states: Value, samples: &[Sample]) {
        let question = |sample: &Sample| ClassifierSample {
            context: sample.context,
            utterance: [sample.utterance.start, sample.utterance.end],
            label: sample.label.into(),
            weight: sample.head.weight.offset as u32,
            bias: sample.head.bias.offset as u32,
            product: (sample.head.weight.columns == 3 * states.columns).into(),
            tally: tally(sample.term),
        };
        let questions: Vec<_> = samples.iter().map(question).collect();
        let padding = ClassifierSample { context: NONE, ..ClassifierSample::zeroed() };
        let samples =
            self.program.data.padded(&questions, (self.target.pad)(questions.len()), padding);
        let gradient = (self.pass == Pass::ForwardAndBackward).then(|| {
            let (output, begun) = self.gradient_to_fill(states);
            if !begun {
                self.call(Call::Zero { output });
            }
            output
        });
        self.call(Call::Discriminate { states: self.value(states), samples, gradient });
    }

    pub(super) fn top_k(&mut self, states: Value, projection: Projection, k: usize, banned: u32) {
        let row_words = k * size_of::<Candidate>() / size_of::<u32>();
        let input = self.value(states);
        let first = self.result(input.rows * row_words);
        self.program.candidates.push(first..first + states.rows * row_words);
        for rows in self.chunks(input.rows, projection) {
            let result = first + rows.start * row_words;
            let logits = self.logits(input.select_rows(rows), projection);
            self.call(Call::TopK { logits, k, banned, result });
        }
    }

    fn chunks(&self, rows: usize, projection: Projection) -> Vec<Range<usize>> {
        let most = (self.target.logit_rows)(projection.weight.rows);
        (0..rows).step_by(most).map(|start| start..rows.min(start + most)).collect()
    }

    /// Each row starts at a multiple of 16 elements, whatever the size of the vocabulary.
    fn logits(&mut self, input: Matrix, projection: Projection) -> Matrix {
        let tokens = projection.weight.rows;
        let logits =
            self.arena.matrix(input.rows, tokens.next_multiple_of(16)).select_columns(0, tokens);
        self.call(project(input, projection, false, logits));
        logits
    }
}

fn tally(term: Term) -> LossTerm {
    LossTerm { share: term.share, weight: term.weight, meter: 2 * term.meter.0 as u32 }
}
