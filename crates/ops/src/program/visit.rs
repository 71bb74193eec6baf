//! Lists the matrices of a call, for those who plan where they lie and when they are ready.

use super::{Attend, Call, Matrix};

impl Call {
    /// Shows `visit` every matrix that the call reads or writes.
    pub fn visit(&mut self, mut visit: impl FnMut(&mut Matrix)) {
        let mut all = |always: &mut [&mut Matrix], sometimes: &mut [&mut Option<Matrix>]| {
            always.iter_mut().for_each(|matrix| visit(matrix));
            sometimes.iter_mut().filter_map(|matrix| matrix.as_mut()).for_each(&mut visit);
        };
        match self {
            Self::Product(p) => {
                all(&mut [&mut p.left, &mut p.right, &mut p.output], &mut [&mut p.bias])
            }
            Self::Batch(batch) => {
                for p in &mut batch.0 {
                    all(&mut [&mut p.left, &mut p.right, &mut p.output], &mut []);
                }
            }
            Self::ReluProduct(relu) => {
                let p = &mut relu.product;
                all(&mut [&mut p.left, &mut p.right, &mut p.output], &mut [&mut p.bias]);
                all(&mut [&mut relu.activations, &mut relu.signs], &mut []);
            }
            Self::Sums(sums) => {
                sums.iter_mut().for_each(|s| all(&mut [&mut s.input, &mut s.total], &mut []))
            }
            Self::Scatter(s) => {
                all(&mut [&mut s.gradient, &mut s.partials], &mut s.tables.each_mut())
            }
            Self::Contract(c) => {
                all(&mut [&mut c.hidden, &mut c.weight, &mut c.output], &mut [&mut c.bias])
            }
            Self::FeedForwardBackward(f) => {
                all(&mut f.weights.each_mut(), &mut f.weight_gradients.each_mut());
                all(
                    &mut [&mut f.input, &mut f.output_gradient, &mut f.hidden_gradient],
                    &mut [&mut f.bias_gradient, &mut f.input_gradient],
                );
            }
            Self::Stash(s) | Self::Restore(s) => all(&mut [&mut s.states, &mut s.stash], &mut []),
            Self::ColumnSums { input: a, sums: b }
            | Self::ReluBackward { output: a, gradient: b }
            | Self::Activate { input: a, output: b, .. }
            | Self::Gated { input: a, output: b, .. }
            | Self::ActivateBackward { input: a, gradient: b, .. }
            | Self::Dropout { input: a, output: b, .. }
            | Self::Gather { input: a, output: b, .. } => all(&mut [a, b], &mut []),
            Self::Zero { output: a }
            | Self::TopK { logits: a, .. }
            | Self::Export { input: a, .. } => all(&mut [a], &mut []),
            Self::GatedBackward { input, output_gradient, input_gradient, .. } => {
                all(&mut [input, output_gradient, input_gradient], &mut [])
            }
            Self::Score(s) => {
                all(&mut [&mut s.input, &mut s.weight, &mut s.output], &mut [&mut s.bias])
            }
            Self::ScoreBackward { input, weight, gradients: d } => all(
                &mut [input, weight, &mut d.input, &mut d.output],
                &mut [&mut d.weight, &mut d.bias],
            ),
            Self::Blend(blend) => {
                all(&mut blend.inputs.each_mut(), &mut []);
                all(&mut [&mut blend.output], &mut []);
            }
            Self::BlendBackward(inputs, d) => {
                all(&mut inputs.each_mut(), &mut []);
                all(&mut d.inputs.each_mut(), &mut []);
                all(&mut [&mut d.output], &mut []);
            }
            Self::Embed(embed) | Self::EmbedBackward(embed) => {
                all(&mut [&mut embed.states], &mut []);
                embed
                    .lookups
                    .iter_mut()
                    .flatten()
                    .for_each(|(table, _)| all(&mut [table], &mut []));
            }
            Self::Attend(attend) => attend.visit(&mut visit),
            Self::AttendBackward(attend, d) => {
                all(&mut [&mut d.output, &mut d.query, &mut d.key, &mut d.value], &mut []);
                if let Some(table) = &mut d.table {
                    all(&mut [&mut table.partials, &mut table.total], &mut []);
                }
                attend.visit(&mut visit);
            }
            Self::AddNorm(n) => all(
                &mut [&mut n.residual, &mut n.gain, &mut n.sum, &mut n.normed],
                &mut [&mut n.branch, &mut n.bias],
            ),
            Self::AddNormBackward(n) => {
                all(
                    &mut [&mut n.sum, &mut n.gain, &mut n.normed_gradient],
                    &mut [&mut n.sum_gradient],
                );
                all(
                    &mut [&mut n.residual_gradient],
                    &mut [&mut n.gain_gradient, &mut n.branch_gradient, &mut n.bias_gradient],
                );
            }
            Self::SoftmaxLoss { logits, partials, .. } => all(&mut [logits], &mut [partials]),
            Self::Discriminate { states, gradient, partials, .. } => {
                all(&mut [states], &mut [gradient, partials])
            }
        }
    }
}

impl Attend {
    fn visit(&mut self, visit: impl FnMut(&mut Matrix)) {
        let Self { query, key, value, output, log_sums, bias, .. } = self;
        let table = bias.as_mut().map(|bias| &mut bias.table);
        [query, key, value, output, log_sums].into_iter().chain(table).for_each(visit);
    }
}
