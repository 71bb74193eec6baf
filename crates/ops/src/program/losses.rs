//! The calls at the top of a model. A loss finds its gradient at once, so logits exist only a
//! chunk of rows at a time.

use std::ops::Range;

use bytemuck::Zeroable;

use super::needs::projection_trains;
use super::{
    Asked, Call, ClassifierSample, LossTerm, Lowering, Matrix, NONE, Pass, Region, SoftmaxTerm,
    weight,
};
use crate::{Candidate, Head, Projection, Sample, Term, Value};

impl Lowering<'_> {
    pub(super) fn cross_entropy(
        &mut self,
        states: Value,
        projection: Projection,
        targets: &[u32],
        smoothing: f32,
        term: Term,
    ) {
        let (targets, meter) = (self.indices(targets), meter(term));
        let term = self.program.data.one(SoftmaxTerm { tally: tally(term), smoothing });
        let backward = self.pass == Pass::ForwardAndBackward
            && (self.needs_gradient[states.id] || projection_trains(projection, self.layout));
        let gradient = if backward { self.wanted_gradient(states) } else { None };
        let states = self.value(states);
        for rows in self.chunks(states.rows, projection) {
            let logits = self.logits(rows.len(), projection);
            let projected =
                self.project(states.select_rows(rows.clone()), projection, false, logits);
            let partials = self.partials(meter, rows.len());
            self.call(Call::SoftmaxLoss {
                logits,
                targets: targets.select(rows.clone()),
                term,
                backward,
                partials,
            });
            if backward {
                let wanted = gradient.map(|(all, begun)| (all.select_rows(rows), begun));
                self.project_backward(projected, logits, wanted, false);
            }
        }
    }

    pub(super) fn discriminate(&mut self, states: Value, samples: &[Sample]) {
        let backward = self.pass == Pass::ForwardAndBackward;
        let totals = |&Sample { head: Head { weight: vector, bias }, term, .. }: &Sample| {
            let [vector, bias] =
                [vector, bias].map(|param| self.gradient_of(weight(param)).filter(|_| backward));
            [vector, bias, Some(meter(term))]
        };
        let totals: Vec<_> = samples.iter().map(totals).collect();
        let rows = (self.target.pad)(samples.len());
        let shared = self.shared_partials(totals.iter().flatten().flatten().copied(), rows);
        let place = |total: Option<Matrix>| match (total, &shared) {
            (None, _) => NONE,
            (Some(total), None) => total.offset as u32,
            (Some(total), Some(shared)) => shared.column(total) as u32,
        };
        let question =
            |(sample, [vector, bias, meter]): (&Sample, [Option<Matrix>; 3])| ClassifierSample {
                context: sample.context,
                utterance: [sample.utterance.start, sample.utterance.end],
                label: sample.label.into(),
                weight: sample.head.weight.offset as u32,
                bias: sample.head.bias.offset as u32,
                weight_gradient: place(vector),
                bias_gradient: place(bias),
                product: (sample.head.weight.columns == 3 * states.columns).into(),
                tally: LossTerm { meter: place(meter), ..tally(sample.term) },
            };
        let questions: Vec<_> = samples.iter().zip(totals).map(question).collect();
        let padding = ClassifierSample { context: NONE, ..ClassifierSample::zeroed() };
        let samples = self.program.data.padded(&questions, rows, padding);
        let gradient = backward.then(|| {
            let (output, begun) = self.gradient_to_fill(states);
            if !begun {
                self.call(Call::Zero { output });
            }
            output
        });
        let partials = shared.map(|shared| shared.partials);
        self.call(Call::Discriminate { states: self.value(states), samples, gradient, partials });
    }

    pub(super) fn top_k(
        &mut self,
        states: Value,
        projection: Projection,
        k: usize,
        banned: u32,
        asked: &[Vec<u32>],
    ) {
        let row_words = k * size_of::<Candidate>() / size_of::<u32>();
        let input = self.value(states);
        let first = self.result(input.rows * row_words);
        self.program.candidates.push(first..first + states.rows * row_words);
        let all = self.asked(asked, input.rows);
        for rows in self.chunks(input.rows, projection) {
            let result = first + rows.start * row_words;
            let asked = Asked { spans: all.spans.select(rows.clone()), ..all };
            let logits = self.logits(rows.len(), projection);
            self.project(input.select_rows(rows), projection, false, logits);
            self.call(Call::TopK { logits, k, banned, result, asked });
        }
    }

    fn asked(&mut self, asked: &[Vec<u32>], padded_rows: usize) -> Asked {
        let mut end = 0;
        let span = |tokens: &Vec<u32>| {
            end += tokens.len() as u32;
            [end - tokens.len() as u32, end]
        };
        let (spans, tokens): (Vec<_>, _) = (asked.iter().map(span).collect(), asked.concat());
        let result = self.result(tokens.len());
        self.program.asked.push(result..result + tokens.len());
        let spans = self.program.data.padded(&spans, padded_rows, [end, end]);
        Asked { spans, tokens: self.program.data.padded(&tokens, tokens.len(), 0), result }
    }

    fn chunks(&self, rows: usize, projection: Projection) -> Vec<Range<usize>> {
        let most = (self.target.logit_rows)(projection.weight.rows);
        (0..rows).step_by(most).map(|start| start..rows.min(start + most)).collect()
    }

    /// Each row starts at a multiple of 16 elements, whatever the size of the vocabulary.
    fn logits(&mut self, rows: usize, projection: Projection) -> Matrix {
        let tokens = projection.weight.rows;
        self.arena.matrix(rows, tokens.next_multiple_of(16)).select_columns(0, tokens)
    }
}

/// The two numbers of a term's meter.
fn meter(term: Term) -> Matrix {
    let range = term.meter.range();
    Matrix::dense(Region::Gradients, range.start, 1, range.len())
}

fn tally(term: Term) -> LossTerm {
    LossTerm { share: term.share, weight: term.weight, meter: 2 * term.meter.0 as u32 }
}
