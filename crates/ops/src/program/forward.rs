//! The calls that compute each operation's value.

use super::{
    AddNorm, Attend, Blend, Call, Embed, Form, List, Lowering, Matrix, Pass, Product, Region, Score,
};
use crate::mask::Mask;
use crate::tape::Op;
use crate::{Attention, Columns, Embedding, Param, Projection, Value};

impl Lowering<'_> {
    /// Gives the index of the first call that it adds.
    pub(super) fn forward(&mut self, op: &Op) -> usize {
        let first_call = self.program.calls.len();
        let inference_only = matches!(op, Op::TopK { .. } | Op::Store { .. } | Op::Recall { .. });
        assert!(self.pass == Pass::Forward || !inference_only, "{op:?} has no gradient");
        match *op {
            Op::Embed { ref embedding, mask, output } => self.embed(embedding, mask, output),
            Op::Linear { input, projection, relu, output } => {
                let call = project(self.value(input), projection, relu, self.define(output));
                self.call(call);
            }
            Op::Activate { input, activation, output } => {
                let output = self.define(output);
                self.call(Call::Activate { input: self.value(input), activation, output });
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
            Op::Attend { attention, mask, output } => self.attend(attention, mask, output),
            Op::AddNorm { residual, branch, mask, norm, output } => {
                let call = AddNorm {
                    residual: self.value(residual),
                    branch: branch.map(|branch| self.value(branch)),
                    mask: self.mask(mask),
                    gain: weight(norm.gain),
                    bias: norm.bias.map(weight),
                    epsilon: norm.epsilon.to_bits(),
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
            Op::TopK { states, projection, k, banned } => self.top_k(states, projection, k, banned),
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

    fn define(&mut self, value: Value) -> Matrix {
        let matrix = self.scratch(value);
        *self.values[value.id].insert(matrix)
    }

    fn mask(&mut self, mask: Option<Mask>) -> Option<List<Mask>> {
        mask.map(|mask| self.program.data.one(mask))
    }

    fn embed(&mut self, embedding: &Embedding, mask: Option<Mask>, output: Value) {
        let mut lookups = [None; 3];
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

    fn attend(&mut self, attention: Attention, mask: Option<Mask>, output: Value) {
        let output = self.define(output);
        let list = &self.tape.spans[attention.spans.0];
        assert!(
            self.pass == Pass::Forward || list.key_rows.is_none(),
            "scattered spans have no gradient"
        );
        let (key_spans, key_rows) = self.key_spans[attention.spans.0].unwrap_or_else(|| {
            // Padding follows the last real span, so that both bounds still never fall.
            let end = list.bounds[list.bounds.len() - 1][1];
            let spans = self.program.data.padded(&list.bounds, output.rows, [end, end]);
            (spans, list.key_rows.as_ref().map(|rows| self.indices(rows)))
        });
        self.key_spans[attention.spans.0] = Some((key_spans, key_rows));

        let heads = attention.heads;
        let room =
            self.arena.matrix(output.rows, heads * size_of::<f32>() / self.target.element_bytes);
        let log_sums = Matrix::dense(Region::Arena, room.offset, output.rows, heads);
        let [query, key, value] = [attention.query, attention.key, attention.value]
            .map(|Columns { value, start, count }| self.value(value).select_columns(start, count));
        let mask = self.mask(mask);
        self.call(Call::Attend(Attend {
            query,
            key,
            value,
            heads,
            scale: (attention.temperature as f32).recip().to_bits(),
            key_spans,
            key_rows,
            mask,
            output,
            log_sums,
        }));
    }
}

pub(super) fn weight(param: Param) -> Matrix {
    Matrix::dense(Region::Weights, param.offset, param.rows, param.columns)
}

pub(super) fn project(input: Matrix, projection: Projection, relu: bool, output: Matrix) -> Call {
    Call::Product(Product {
        form: Form::Forward,
        left: input,
        right: weight(projection.weight),
        output,
        bias: projection.bias.map(weight),
        relu,
        accumulate: false,
    })
}
