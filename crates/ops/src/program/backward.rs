//! The calls that carry gradients back through each operation.

use super::forward::weight;
use super::{
    AddNorm, AddNormBackward, Attend, AttendGradients, BlendGradients, Call, Form, Lowering,
    Matrix, NONE, Product, Region, Score,
};
use crate::tape::Op;
use crate::{Attention, Blend, Columns, Normed, Projection, Value};

impl Lowering<'_> {
    /// `first_call` is the first of the operation's forward calls.
    pub(super) fn backward(&mut self, op: &Op, first_call: usize) {
        match (op, self.program.calls.get(first_call).cloned()) {
            (&Op::Embed { output, .. }, Some(Call::Embed(mut embed))) => {
                let Some(gradient) = self.gradient(output) else { return };
                embed.states = gradient;
                embed
                    .lookups
                    .iter_mut()
                    .flatten()
                    .for_each(|(table, _)| *table = gradient_of(*table));
                self.call(Call::EmbedBackward(embed));
            }
            (&Op::Linear { input, projection, relu, output }, _) => {
                let Some(gradient) = self.gradient(output) else { return };
                if relu {
                    self.call(Call::ReluBackward { output: self.value(output), gradient });
                }
                for call in parameter_gradients(gradient, self.value(input), projection) {
                    self.deferrable_call(call);
                }
                let (input, accumulate) = self.gradient_to_fill(input);
                self.call(input_gradient(gradient, projection, input, accumulate));
            }
            (&Op::Activate { input, activation, output }, _) => {
                let Some(gradient) = self.gradient(output) else { return };
                self.call(Call::ActivateBackward {
                    input: self.value(input),
                    activation,
                    gradient,
                });
                self.contribute(input, gradient);
            }
            (&Op::Score { input, output, .. }, Some(Call::Score(forward))) => {
                self.score_backward(input, output, forward);
            }
            (&Op::Blend { blend, output }, Some(Call::Blend(forward))) => {
                self.blend_backward(blend, output, forward.inputs);
            }
            (&Op::Dropout { input, output, .. }, Some(Call::Dropout { mask, .. })) => {
                let Some(gradient) = self.gradient(output) else { return };
                let found = self.scratch(input);
                self.call(Call::Dropout { input: gradient, mask, output: found });
                self.contribute(input, found);
            }
            (&Op::Gather { input, ref rows, output }, _) => {
                let Some(gradient) = self.gradient(output) else { return };
                let mut inverse = vec![NONE; input.rows];
                rows.iter().zip(0..).for_each(|(&row, place)| inverse[row as usize] = place);
                let rows = Some(self.indices(&inverse));
                let (output, accumulate) = self.gradient_to_fill(input);
                self.call(Call::Gather { input: gradient, rows, output, accumulate });
            }
            (&Op::Attend { attention, output, .. }, Some(Call::Attend(forward))) => {
                self.attend_backward(attention, output, forward);
            }
            (&Op::AddNorm { residual, branch, output, .. }, Some(Call::AddNorm(forward))) => {
                self.add_norm_backward(residual, branch, output, forward);
            }
            // The losses found their gradients on the way forward.
            _ => {}
        }
    }

    /// The whole gradient of `value`, or none if no loss depends on it.
    fn gradient(&self, value: Value) -> Option<Matrix> {
        let attended = self.attended_columns[value.id];
        assert!(attended == 0 || attended == value.columns, "attention reads each column once");
        self.gradients[value.id]
    }

    /// Where `value`'s gradient goes, and whether part of it is already there.
    pub(super) fn gradient_to_fill(&mut self, value: Value) -> (Matrix, bool) {
        if let Some(gradient) = self.gradient(value) {
            return (gradient, true);
        }
        let gradient = self.scratch(value);
        self.gradients[value.id] = Some(gradient);
        (gradient, false)
    }

    /// Makes `found` the gradient of `value`, or adds it to what is there.
    fn contribute(&mut self, value: Value, found: Matrix) {
        match self.gradient(value) {
            Some(output) => {
                self.call(Call::Gather { input: found, rows: None, output, accumulate: true })
            }
            None => self.gradients[value.id] = Some(found),
        }
    }

    fn score_backward(&mut self, input: Value, output: Value, forward: Score) {
        let Some(output) = self.gradient(output) else { return };
        let gradients = Score {
            input: self.scratch(input),
            weight: gradient_of(forward.weight),
            bias: forward.bias.map(gradient_of),
            output,
        };
        self.call(Call::ScoreBackward { input: forward.input, weight: forward.weight, gradients });
        self.contribute(input, gradients.input);
    }

    fn blend_backward(&mut self, blend: Blend, output: Value, forward: [Matrix; 4]) {
        let Some(output) = self.gradient(output) else { return };
        let Blend { first, second, logits: [logit, twin] } = blend;
        let values = [first, second, logit];
        let inputs = values.map(|value| self.scratch(value));
        self.call(Call::BlendBackward(forward, BlendGradients { output, inputs }));
        // The twin gets a copy, since either logit's gradient may yet be added to.
        let (output, accumulate) = self.gradient_to_fill(twin);
        self.call(Call::Gather { input: inputs[2], rows: None, output, accumulate });
        values.into_iter().zip(inputs).for_each(|(value, found)| self.contribute(value, found));
    }

    fn attend_backward(&mut self, attention: Attention, output: Value, forward: Attend) {
        let Some(output) = self.gradient(output) else { return };
        let keys = forward.key.rows;
        let known = self.query_spans[attention.spans.0].filter(|spans| spans.len == keys);
        let query_spans = known.unwrap_or_else(|| {
            let spans = invert(&self.tape.spans[attention.spans.0].bounds, keys);
            self.program.data.padded(&spans, keys, [0, 0])
        });
        self.query_spans[attention.spans.0] = Some(query_spans);
        let [query, key, value] = [attention.query, attention.key, attention.value]
            .map(|columns| self.columns_to_fill(columns));
        self.call(Call::AttendBackward(
            forward,
            AttendGradients { query_spans, output, query, key, value },
        ));
    }

    fn columns_to_fill(&mut self, Columns { value, start, count }: Columns) -> Matrix {
        let gradient = self.gradients[value.id].unwrap_or_else(|| self.scratch(value));
        let other_reader = self.gradients[value.id].replace(gradient).is_some()
            && self.attended_columns[value.id] == 0;
        assert!(!other_reader, "what attention reads, nothing else does");
        self.attended_columns[value.id] += count;
        gradient.select_columns(start, count)
    }

    fn add_norm_backward(
        &mut self,
        residual: Value,
        branch: Option<Value>,
        output: Normed,
        forward: AddNorm,
    ) {
        let sum_gradient = self.gradient(output.sum);
        let normed_gradient = match (self.gradient(output.normed), sum_gradient) {
            (Some(gradient), _) => gradient,
            (None, None) => return,
            (None, Some(_)) => {
                let zeros = self.scratch(output.normed);
                self.call(Call::Zero { output: zeros });
                zeros
            }
        };
        let residual_gradient = self.scratch(residual);
        let branch_gradient = branch.map(|branch| self.scratch(branch));
        self.call(Call::AddNormBackward(AddNormBackward {
            sum: forward.sum,
            gain: forward.gain,
            epsilon: forward.epsilon,
            mask: forward.mask,
            normed_gradient,
            sum_gradient,
            residual_gradient,
            branch_gradient,
            gain_gradient: gradient_of(forward.gain),
            bias_gradient: forward.bias.map(gradient_of),
        }));
        // With no branch the sum is the residual, whose earlier gradient the call took in.
        self.gradients[output.sum.id] = None;
        self.contribute(residual, residual_gradient);
        if let Some((branch, found)) = branch.zip(branch_gradient) {
            self.contribute(branch, found);
        }
    }
}

fn gradient_of(weight: Matrix) -> Matrix {
    Matrix { region: Region::Gradients, ..weight }
}

/// Gives the calls that find a projection's weight and bias gradients from its output's `gradient`.
pub(super) fn parameter_gradients(
    gradient: Matrix,
    input: Matrix,
    projection: Projection,
) -> impl Iterator<Item = Call> {
    let product = Product {
        form: Form::WeightGradient,
        left: gradient,
        right: input,
        output: gradient_of(weight(projection.weight)),
        bias: None,
        relu: false,
        accumulate: true,
    };
    let sums = projection
        .bias
        .map(|bias| Call::ColumnSums { input: gradient, sums: gradient_of(weight(bias)) });
    sums.into_iter().chain([Call::Product(product)])
}

pub(super) fn input_gradient(
    gradient: Matrix,
    projection: Projection,
    output: Matrix,
    accumulate: bool,
) -> Call {
    Call::Product(Product {
        form: Form::InputGradient,
        left: gradient,
        right: weight(projection.weight),
        output,
        bias: None,
        relu: false,
        accumulate,
    })
}

/// Turns the keys that each query sees into the queries that see each key.
fn invert(key_spans: &[[u32; 2]], keys: usize) -> Vec<[u32; 2]> {
    let (mut start, mut end) = (0, 0);
    let span = |key: u32| {
        start += key_spans[start..].iter().take_while(|span| span[1] <= key).count();
        end += key_spans[end..].iter().take_while(|span| span[0] <= key).count();
        [start as u32, end as u32]
    };
    (0..keys as u32).map(span).collect()
}
