//! Runs a program's calls, one after another.

use super::buffer::Buffer;
use super::product::Multiplier;
use super::threads::within_pool;
use super::view::{Operands, View};
use super::{activation, attention, gate, losses, norm, rows};
use crate::program::{Call, Data, Program};
use crate::progress::count_operation;
use crate::{Candidate, Layout, Precision};

/// The weights, and all the room that programs need. It grows to fit the largest, and then stays.
pub(super) struct Interpreter {
    weights: Buffer,
    arena: Buffer,
    pub memory: Buffer,
    kernels: Kernels,
}

struct Kernels {
    sinusoids: Vec<f32>,
    width: usize,
    multiplier: Multiplier,
    scratch: Buffer,
    results: Vec<u32>,
}

impl Interpreter {
    pub fn new(layout: &Layout, precision: Precision) -> Self {
        let mut weights = Buffer::default();
        weights.resize(layout.size());
        let kernels = Kernels {
            sinusoids: layout.position_table(),
            width: layout.width(),
            multiplier: Multiplier::new(precision),
            scratch: Buffer::default(),
            results: Vec::new(),
        };
        Self { weights, arena: Buffer::default(), memory: Buffer::default(), kernels }
    }

    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The caller may change only the parameters at whose offsets `changes` holds.
    pub fn weights_mut(&mut self, changes: impl Fn(usize) -> bool) -> &mut [f32] {
        self.kernels.multiplier.weights_changed(changes);
        &mut self.weights
    }

    /// Adds to `gradients`, of which a forward pass needs only the meters, and gives the results.
    pub fn run(&mut self, program: &Program, gradients: &mut [f32]) -> &[u32] {
        let Self { weights, arena, memory, kernels } = self;
        kernels.results.resize(program.results_size, 0);
        within_pool(|| {
            let mut operands =
                Operands::new(weights, [gradients, arena.resize(program.arena_size), memory]);
            for call in &program.calls {
                kernels.run(call, &program.data, &mut operands);
                operands.end_call();
                count_operation();
            }
        });
        &kernels.results
    }
}

impl Kernels {
    fn run(&mut self, call: &Call, data: &Data, operands: &mut Operands) {
        match *call {
            Call::Product(ref product) => self.multiplier.run(product, operands),
            Call::ColumnSums { input, sums } => {
                rows::column_sums(operands.read(input), operands.write(sums))
            }
            Call::ReluBackward { output, gradient } => {
                rows::relu_backward(operands.read(output), operands.write(gradient));
            }
            Call::Activate { input, activation, output } => {
                activation::activate(operands.read(input), activation, operands.write(output));
            }
            Call::ActivateBackward { input, activation, gradient } => {
                activation::activate_backward(
                    operands.read(input),
                    activation,
                    operands.write(gradient),
                );
            }
            Call::Gated { input, activation, output } => {
                activation::gated(operands.read(input), activation, operands.write(output));
            }
            Call::GatedBackward { input, activation, output_gradient, input_gradient } => {
                let [input, given] = [input, output_gradient].map(|matrix| operands.read(matrix));
                activation::gated_backward(
                    input,
                    activation,
                    given,
                    operands.write(input_gradient),
                );
            }
            Call::Score(ref call) => gate::score(call, operands),
            Call::ScoreBackward { input, weight, ref gradients } => {
                gate::score_backward(
                    operands.read(input),
                    operands.read(weight),
                    gradients,
                    operands,
                );
            }
            Call::Blend(ref call) => gate::blend(call, operands),
            Call::BlendBackward(inputs, ref gradients) => {
                gate::blend_backward(inputs, gradients, operands)
            }
            Call::Dropout { input, mask, output } => {
                rows::dropout(operands.read(input), data[mask][0], operands.write(output));
            }
            Call::Gather { input, rows, output, accumulate } => {
                let sources = rows.map(|rows| &data[rows]);
                rows::gather(operands.read(input), sources, operands.write(output), accumulate);
            }
            Call::Zero { output } => operands.write(output).fill(0.0),
            Call::Embed(ref embed) => {
                rows::embed(embed, View::new(&self.sinusoids, self.width), data, operands)
            }
            Call::EmbedBackward(ref embed) => rows::embed_backward(embed, data, operands),
            Call::Attend(ref attend) => attention::attend(attend, data, operands),
            Call::AttendBackward(ref attend, ref gradients) => {
                attention::attend_backward(attend, gradients, data, operands);
            }
            Call::AddNorm(ref call) => norm::add_norm(call, data, operands),
            Call::AddNormBackward(ref call) => {
                norm::add_norm_backward(call, data, operands, &mut self.scratch)
            }
            Call::SoftmaxLoss { logits, targets, term, backward } => losses::softmax_loss(
                operands.write(logits),
                &data[targets],
                data[term][0],
                backward,
                operands.gradients().row(0),
                &mut self.scratch,
            ),
            Call::Discriminate { states, samples, gradient } => losses::discriminate(
                operands.read(states),
                &data[samples],
                operands.weights(),
                gradient.map(|gradient| operands.write(gradient)),
                operands.gradients().row(0),
                &mut self.scratch,
            ),
            Call::TopK { logits, k, banned, result, asked } => {
                let words = logits.rows * k * size_of::<Candidate>() / size_of::<u32>();
                let (before, answers) = self.results.split_at_mut(asked.result);
                let candidates = bytemuck::cast_slice_mut(&mut before[result..][..words]);
                let asked =
                    (&data[asked.spans], &data[asked.tokens], bytemuck::cast_slice_mut(answers));
                losses::top_k(operands.write(logits), k, banned, candidates, asked);
            }
            Call::Export { input, result } => {
                let (input, words) = (operands.read(input), &mut self.results[result..]);
                for (row, words) in (0..input.rows()).zip(words.chunks_mut(input.columns())) {
                    words.copy_from_slice(bytemuck::cast_slice(input.row(row)));
                }
            }
        }
    }
}
