//! The calls that carry gradients back through each operation.

use super::projection::Projected;
use super::{
    AddNorm, AddNormBackward, BlendGradients, Call, Lowering, Matrix, NONE, Score, ScoreGradients,
    Sum,
};
use crate::tape::Op;
use crate::{Blend, Normed, Value};

impl Lowering<'_> {
    /// `first_call` is the first of the operation's forward calls.
    pub(super) fn backward(&mut self, op: &Op, first_call: usize) {
        if let Some((block, slot)) = self.whole_block(op) {
            return self.feed_forward_backward(op, block, slot);
        }
        match (op, self.program.calls.get(first_call).cloned()) {
            (&Op::Embed { output, .. }, Some(Call::Embed(mut embed))) => {
                let Some(gradient) = self.gradient(output) else { return };
                embed.states = gradient;
                embed.lookups = embed.lookups.map(|lookup| {
                    lookup.and_then(|(table, ids)| Some((self.gradient_of(table)?, ids)))
                });
                if self.target.defers {
                    self.scatter(embed);
                } else {
                    self.call(Call::EmbedBackward(embed));
                }
            }
            (&Op::Linear { input, projection, relu, output }, _) => {
                let Some(gradient) = self.gradient(output) else { return };
                if relu {
                    self.relu_backward(self.value(output), gradient, first_call);
                }
                let (wanted, reduced) = (self.wanted_gradient(input), self.reduced[output.id]);
                let projected = Projected { input: self.value(input), projection, reduced };
                self.project_backward(projected, gradient, wanted, true);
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
            (&Op::Gated { input, activation, output }, _) => {
                let Some(output_gradient) = self.gradient(output) else { return };
                let input_gradient = self.scratch(input);
                self.call(Call::GatedBackward {
                    input: self.value(input),
                    activation,
                    output_gradient,
                    input_gradient,
                });
                self.contribute(input, input_gradient);
            }
            (&Op::Add { terms: [first, second], output }, _) => {
                let Some(gradient) = self.gradient(output) else { return };
                self.contribute_copy(first, gradient);
                self.contribute(second, gradient);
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

    /// The whole gradient of `value`, or none if no loss depends on it or no parameter needs it.
    pub(super) fn gradient(&self, value: Value) -> Option<Matrix> {
        if !self.needs_gradient[value.id] {
            return None;
        }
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

    /// [`Self::gradient_to_fill`], if some parameter needs that gradient.
    pub(super) fn wanted_gradient(&mut self, value: Value) -> Option<(Matrix, bool)> {
        self.needs_gradient[value.id].then(|| self.gradient_to_fill(value))
    }

    /// [`Self::contribute`] for a gradient that two values share, since either may yet be added to.
    fn contribute_copy(&mut self, value: Value, found: Matrix) {
        if let Some((output, accumulate)) = self.wanted_gradient(value) {
            self.call(Call::Gather { input: found, rows: None, output, accumulate });
        }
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
        let blocks = output.rows.div_ceil(Sum::BLOCK_ROWS);
        let gradients = ScoreGradients {
            input: self.scratch(input),
            weight: self.gradient_in_parts(forward.weight, blocks),
            bias: forward.bias.and_then(|bias| self.gradient_in_parts(bias, blocks)),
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
        self.contribute_copy(twin, inputs[2]);
        values.into_iter().zip(inputs).for_each(|(value, found)| self.contribute(value, found));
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
        let blocks = Sum::norm_blocks(forward.sum.rows);
        let gain_gradient = self.gradient_in_parts(forward.gain, blocks);
        let bias_gradient = forward.bias.and_then(|bias| self.gradient_in_parts(bias, blocks));
        self.call(Call::AddNormBackward(AddNormBackward {
            sum: forward.sum,
            gain: forward.gain,
            epsilon: forward.epsilon,
            centred: forward.centred,
            mask: forward.mask,
            normed_gradient,
            sum_gradient,
            residual_gradient,
            branch_gradient,
            gain_gradient,
            bias_gradient,
        }));
        // With no branch the sum is the residual, whose earlier gradient the call took in.
        self.gradients[output.sum.id] = None;
        self.contribute(residual, residual_gradient);
        if let Some((branch, found)) = branch.zip(branch_gradient) {
            self.contribute(branch, found);
        }
    }
}
