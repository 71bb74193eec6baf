//! Turns each call of a program that is no matrix product into kernel launches.

use super::buffers::Addresses;
use super::{Address, Driver, Launch, StreamId};
use crate::program::{Attend, AttendBias, Call, Embed, List, Matrix, Scatter, Sum};
use crate::{Activation, Precision, Result};

impl Launch {
    pub(super) fn new(kernel: impl Into<String>, blocks: [usize; 2], threads: usize) -> Self {
        let blocks = blocks.map(|count| count as u32);
        Self { kernel: kernel.into(), blocks, threads: threads as u32, arguments: Vec::new() }
    }

    /// Launches a thread for each of `items`.
    pub(super) fn over(kernel: impl Into<String>, items: usize) -> Self {
        Self::new(kernel, [items.div_ceil(256), 1], 256)
    }

    pub(super) fn zero(address: Address, bytes: usize) -> Self {
        Self::over("zero", bytes / 16).with([address, bytes as u64 / 16])
    }

    pub(super) fn with(mut self, words: impl IntoIterator<Item = u64>) -> Self {
        self.arguments.extend(words);
        self
    }
}

impl Addresses<'_> {
    pub fn launch(self, driver: &dyn Driver, stream: StreamId, call: &Call) -> Result<()> {
        let launch = match *call {
            Call::Product(_)
            | Call::Batch(_)
            | Call::ReluProduct(_)
            | Call::Stash(_)
            | Call::Restore(_)
            | Call::Contract(_)
            | Call::FeedForwardBackward(_)
            | Call::ColumnSums { .. }
            | Call::EmbedBackward(_) => {
                unreachable!("no kernel runs {call:?}")
            }
            Call::Sums(ref sums) => self.sums(sums),
            Call::ReluBackward { output, gradient } => self
                .by_eights("relu_backward", output)
                .with(self.shaped(output))
                .with(self.shaped(gradient)),
            Call::Activate { input, activation, output } => self
                .by_eights(name(activation), input)
                .with(self.shaped(input))
                .with([self.matrix(output)]),
            Call::ActivateBackward { input, activation, gradient } => self
                .by_eights(&format!("{}_backward", name(activation)), input)
                .with(self.shaped(input))
                .with([self.matrix(gradient)]),
            Call::Gated { input, activation, output } => self
                .by_eights(&format!("gated_{}", name(activation)), output)
                .with([self.matrix(input)])
                .with(self.shaped(output)),
            Call::GatedBackward { input, activation, output_gradient, input_gradient } => self
                .by_eights(&format!("gated_{}_backward", name(activation)), output_gradient)
                .with([self.matrix(input)])
                .with(self.shaped(output_gradient))
                .with([self.matrix(input_gradient)]),
            Call::Score(score) => self
                .by_warps("score", score.input)
                .with([self.matrix(score.weight), self.any_matrix(score.bias)])
                .with([self.matrix(score.output)]),
            Call::ScoreBackward { input, weight, gradients: found } => self
                .by_warps("score_backward", input)
                .with([weight, found.output, found.input].map(|m| self.matrix(m)))
                .with([found.weight, found.bias].into_iter().flat_map(|m| self.any_shaped(m))),
            Call::Blend(blend) => self
                .by_eights("blend", blend.output)
                .with(blend.inputs.map(|m| self.matrix(m)))
                .with(self.shaped(blend.output)),
            Call::BlendBackward(inputs, found) => self
                .by_eights("blend_backward", found.output)
                .with(inputs.map(|m| self.matrix(m)))
                .with(self.shaped(found.output))
                .with(found.inputs.map(|m| self.matrix(m))),
            Call::Dropout { input, mask, output } => self
                .by_eights("dropout", output)
                .with(self.shaped(input))
                .with([self.list(mask)])
                .with(self.shaped(output)),
            Call::Gather { input, rows, output, accumulate } => self
                .by_eights("gather", output)
                .with(self.shaped(input))
                .with([self.any_list(rows)])
                .with(self.shaped(output))
                .with([accumulate.into()]),
            Call::Zero { output } => Launch::zero(
                self.matrix(output),
                output.rows * output.columns * self.precision.bytes(),
            ),
            Call::Embed(embed) => self.embed(embed),
            Call::Scatter(scatter) => {
                let Scatter { gradient, mask, scale, contributions, partials, .. } = scatter;
                let first = self
                    .by_runs(&self.typed("scatter"), contributions.len, scatter)
                    .with(self.shaped(gradient))
                    .with([self.any_list(mask), scale.into()]);
                driver.launch(stream, &first)?;
                self.by_runs("scatter_rest", partials.rows, scatter)
            }
            Call::Attend(attend) => self.attention("attend", attend.query.rows, attend),
            Call::AttendBackward(attend, ref found) => {
                let gradients = [found.output, found.query, found.key, found.value];
                self.attention("attend_backward", attend.key.rows + attend.query.rows, attend)
                    .with([self.list(found.query_spans)])
                    .with(gradients.into_iter().flat_map(|m| self.shaped(m)))
                    .with(self.any_shaped(found.table.map(|table| table.partials)))
            }
            Call::AddNorm(norm) => self
                .norm("add_norm", norm.residual, norm.residual.rows.div_ceil(Sum::BLOCK_ROWS))
                .with([self.any_matrix(norm.branch), self.any_list(norm.mask)])
                .with([self.matrix(norm.gain), self.any_matrix(norm.bias)])
                .with([self.matrix(norm.sum), self.matrix(norm.normed)])
                .with([norm.centred.into(), norm.epsilon.into()]),
            Call::AddNormBackward(norm) => self
                .norm("add_norm_backward", norm.sum, Sum::norm_blocks(norm.sum.rows))
                .with([self.matrix(norm.gain), self.any_list(norm.mask)])
                .with([self.matrix(norm.normed_gradient), self.any_matrix(norm.sum_gradient)])
                .with([self.matrix(norm.residual_gradient), self.any_matrix(norm.branch_gradient)])
                .with([self.any_matrix(norm.gain_gradient), self.any_matrix(norm.bias_gradient)])
                .with([norm.centred.into(), norm.epsilon.into()]),
            Call::SoftmaxLoss { logits, targets, term, backward, partials } => self
                .by_logit_rows("softmax_loss", logits)
                .with([self.list(targets), self.list(term)])
                .with(self.any_shaped(partials))
                .with([backward.into()]),
            Call::Discriminate { states, samples, gradient, partials } => {
                Launch::new(self.typed("discriminate"), [samples.len, 1], 128)
                    .with(self.shaped(states))
                    .with([self.list(samples), self.buffers.weights.address()])
                    .with(self.any_shaped(partials))
                    .with([self.any_matrix(gradient)])
            }
            Call::TopK { logits, k, banned, result, asked } => self
                .by_logit_rows("top_k", logits)
                .with([k as u64, banned.into(), self.buffers.results.float(result)])
                .with([self.list(asked.spans), self.list(asked.tokens)])
                .with([self.buffers.results.float(asked.result)]),
            Call::Export { input, result } => self.by_eights("export", input).with([
                self.matrix(input),
                self.buffers.results.float(result),
                (input.rows * input.columns) as u64,
            ]),
        };
        driver.launch(stream, &launch)
    }

    fn sums(self, sums: &[Sum]) -> Launch {
        let widest = sums.iter().fold(0, |widest, sum| sum.total.columns.max(widest));
        let mut launch =
            Launch::new(self.typed("column_sums"), [widest.div_ceil(64), sums.len()], 256);
        for sum in (0..Sum::MOST).map(|index| sums.get(index)) {
            launch = launch
                .with(self.any_shaped(sum.map(|sum| sum.input)))
                .with(sum.map_or([0; 2], |sum| [sum.is_partial.into(), self.matrix(sum.total)]));
        }
        launch
    }

    fn embed(self, embed: Embed) -> Launch {
        let lookups = embed.lookups.map(|lookup| {
            lookup.map_or([0; 2], |(table, ids)| [self.matrix(table), self.list(ids)])
        });
        self.by_eights("embed", embed.states)
            .with(lookups.into_iter().flatten())
            .with([embed.scale.into(), self.any_list(embed.mask)])
            .with(self.shaped(embed.states))
            .with([self.buffers.sinusoids.address(), self.list(embed.positions)])
    }

    /// Launches so many `warps` for every 256 columns.
    fn by_runs(self, kernel: &str, warps: usize, scatter: Scatter) -> Launch {
        Launch::new(kernel, [warps.div_ceil(8), scatter.partials.columns.div_ceil(256)], 256)
            .with([self.list(scatter.contributions)])
            .with(self.shaped(scatter.partials))
            .with([self.buffers.gradients.address()])
    }

    fn attention(self, kernel: &str, rows: usize, attend: Attend) -> Launch {
        let kernel = self.typed(&format!("{kernel}_{}", attend.query.columns / attend.heads));
        Launch::new(kernel, [rows / 64, attend.heads], 128)
            .with([attend.query, attend.key, attend.value].into_iter().flat_map(|m| self.shaped(m)))
            .with([
                self.list(attend.key_spans),
                self.any_list(attend.key_rows),
                self.any_list(attend.mask),
            ])
            .with(attend.bias.map_or([0; 6], |AttendBias { table, queries, keys, buckets }| {
                let [queries, keys, list] = [queries, keys, buckets].map(|list| self.list(list));
                [self.matrix(table), table.rows as u64, queries, keys, list, buckets.len as u64 / 2]
            }))
            .with(self.shaped(attend.output))
            .with(self.shaped(attend.log_sums))
            .with([attend.scale.into()])
    }

    fn norm(self, kernel: &str, states: Matrix, blocks: usize) -> Launch {
        let kernel =
            self.typed(&format!("{kernel}_{}", states.columns.div_ceil(256).next_power_of_two()));
        Launch::new(kernel, [blocks, 1], 256).with(self.shaped(states))
    }

    /// Large blocks keep few rows in flight, so that a row's second reading hits the cache.
    fn by_logit_rows(self, kernel: &str, logits: Matrix) -> Launch {
        let threads = logits.columns.div_ceil(32).next_multiple_of(32).min(1024);
        Launch::new(self.typed(kernel), [logits.rows, 1], threads).with(self.shaped(logits))
    }

    /// Launches a warp for each row.
    fn by_warps(self, kernel: &str, matrix: Matrix) -> Launch {
        Launch::over(self.typed(kernel), 32 * matrix.rows).with(self.shaped(matrix))
    }

    fn by_eights(self, kernel: &str, matrix: Matrix) -> Launch {
        Launch::over(self.typed(kernel), matrix.rows * matrix.columns / 8)
    }

    fn typed(self, kernel: &str) -> String {
        typed(kernel, self.precision)
    }

    /// The kernels' `Matrix`.
    fn shaped(self, matrix: Matrix) -> [u64; 4] {
        [self.matrix(matrix), matrix.rows as u64, matrix.columns as u64, matrix.stride as u64]
    }

    fn any_shaped(self, matrix: Option<Matrix>) -> [u64; 4] {
        matrix.map_or([0; 4], |matrix| self.shaped(matrix))
    }

    fn any_matrix(self, matrix: Option<Matrix>) -> Address {
        matrix.map_or(0, |matrix| self.matrix(matrix))
    }

    fn any_list<T>(self, list: Option<List<T>>) -> Address {
        list.map_or(0, |list| self.list(list))
    }
}

/// The name of a kernel whose matrices have this precision.
pub(super) fn typed(kernel: &str, precision: Precision) -> String {
    match precision {
        Precision::F32 => format!("{kernel}_f32"),
        Precision::Bf16 => format!("{kernel}_bf16"),
    }
}

fn name(activation: Activation) -> &'static str {
    match activation {
        Activation::Gelu => "gelu",
        Activation::GeluTanh => "gelu_tanh",
        Activation::Swish => "swish",
    }
}
