//! The calls that compute each operation's value.

use super::{AddNorm, Blend, Call, Embed, Lowering, Matrix, Pass, Region, Score, weight};
use crate::mask::Mask;
use crate::tape::Op;
use crate::{Embedding, Value};

impl Lowering<'_> {
    /// Gives the index of the first call that it adds.
    pub(super) fn forward(&mut self, op: &Op) -> usize {
        let first_call = self.program.calls.len();
        let inference_only = matches!(op, Op::TopK { .. } | Op::Store { .. } | Op::Recall { .. });
        assert!(self.pass == Pass::Forward || !inference_only, "{op:?} has no gradient");
        if let Some((block, slot)) = self.whole_block(op) {
            self.feed_forward(op, block, slot);
            return first_call;
        }
        match *op {
            Op::Embed { ref embedding, mask, output } => self.embed(embedding, mask, output),
            Op::Linear { input, projection, relu, output } => {
                let (input, room) = (self.value(input), self.define(output));
                self.reduced[output.id] = self.project(input, projection, relu, room).reduced;
            }
            Op::Activate { input, activation, output } => {
                let output = self.define(output);
                self.call(Call::Activate { input: self.value(input), activation, output });
            }
            Op::Gated { input, activation, output } => {
                let output = self.define(output);
                self.call(Call::Gated { input: self.value(input), activation, output });
            }
            Op::Add { terms, output } => {
                let output = self.define(output);
                for (term, accumulate) in terms.into_iter().zip([false, true]) {
                    self.call(Call::Gather {
                        input: self.value(term),
                        rows: None,
                        output,
                        accumulate,
                    });
                }
            }
            Op::Score { input, projection, output } => {
                let (input, output) = (self.value(input), self.define(output));
                let (weight, bias) = (weight(projection.weight), projection.bias.map(weight));
                self.call(Call::Score(Score { input, weight, bias, output }));
            }
            Op::Blend { blend: crate::Blend { first, second, logits: [a, b] }, output } => {
                let inputs = [first, second, a, b].map(|input| self.value(input));
                let output = self.define(output);
                self.call(Call::Blend(Blend { inputs, output }));
            }
            Op::Dropout { input, mask, output } => {
                let (mask, output) = (self.program.data.one(mask), self.define(output));
                self.call(Call::Dropout { input: self.value(input), mask, output });
            }
            Op::Gather { input, ref rows, output } => {
                let (rows, output) = (Some(self.indices(rows)), self.define(output));
                self.call(Call::Gather {
                    input: self.value(input),
                    rows,
                    output,
                    accumulate: false,
                });
            }
            Op::Attend { attention, bias, mask, output } => {
                self.attend(attention, bias, mask, output)
            }
            Op::AddNorm { residual, branch, mask, norm, output } => {
                let call = AddNorm {
                    residual: self.value(residual),
                    branch: branch.map(|branch| self.value(branch)),
                    mask: self.mask(mask),
                    gain: weight(norm.gain),
                    bias: norm.bias.map(weight),
                    epsilon: norm.epsilon.to_bits(),
                    centred: norm.centred,
                    sum: if branch.is_some() {
                        self.define(output.sum)
                    } else {
                        self.value(residual)
                    },
                    normed: self.define(output.normed),
                };
                self.call(Call::AddNorm(call));
            }
            Op::CrossEntropy { states, projection, ref targets, smoothing, term } => {
                self.cross_entropy(states, projection, targets, smoothing, term);
            }
            Op::Discriminate { states, ref samples } => self.discriminate(states, samples),
            Op::TopK { states, projection, k, banned, ref asked } => {
                self.top_k(states, projection, k, banned, asked)
            }
            Op::Store { input, cached, first_row } => {
                let cached =
                    Matrix::dense(Region::Memory, cached.offset, cached.rows, cached.columns);
                let output = cached.select_rows(first_row..first_row + input.rows);
                let input = self.value(input).select_rows(0..input.rows);
                self.call(Call::Gather { input, rows: None, output, accumulate: false });
            }
            Op::Recall { cached, output } => {
                let cached =
                    Matrix::dense(Region::Memory, cached.offset, cached.rows, cached.columns);
                self.values[output.id] = Some(cached);
            }
            Op::Export { input } if self.pass == Pass::Forward => {
                let words = input.rows * input.columns;
                let result = self.result(words);
                self.program.exports.push(result..result + words);
                self.call(Call::Export {
                    input: self.value(input).select_rows(0..input.rows),
                    result,
                });
            }
            Op::Export { .. } => {}
        }
        first_call
    }

    fn embed(&mut self, embedding: &Embedding, mask: Option<Mask>, output: Value) {
        let mut lookups = [None; 4];
        for (slot, lookup) in
            lookups.iter_mut().zip([&embedding.tokens].into_iter().chain(&embedding.extras))
        {
            *slot = Some((weight(lookup.table), self.indices(&lookup.ids)));
        }
        let (positions, mask) = (self.indices(&embedding.positions), self.mask(mask));
        let states = self.define(output);
        let scale = embedding.scale.to_bits();
        self.call(Call::Embed(Embed { lookups, scale, positions, mask, states }));
    }
}
