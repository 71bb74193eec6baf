//! Runs a program's calls, one after another.

use super::buffer::Buffer;
use super::product::Multiplier;
use super::threads::within_pool;
use super::view::{Lender, View};
use super::{activation, attention, gate, losses, norm, rows};
use crate::Candidate;
use crate::program::{Call, Data, Program};
use crate::sinusoids::sinusoids;

/// The weights, and all the room that programs need. It grows to fit the largest, and then stays.
pub(super) struct Machine {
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

impl Machine {
    pub fn new(size: usize, width: usize) -> Self {
        let mut weights = Buffer::default();
        weights.resize(size);
        let kernels = Kernels {
            sinusoids: sinusoids(width),
            width,
            multiplier: Multiplier::default(),
            scratch: Buffer::default(),
            results: Vec::new(),
        };
        Self { weights, arena: Buffer::default(), memory: Buffer::default(), kernels }
    }

    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    pub fn weights_mut(&mut self) -> &mut [f32] {
        self.kernels.multiplier.weights_changed();
        &mut self.weights
    }

    /// Adds to `gradients`, of which a forward pass needs only the meters, and gives the results.
    pub fn run(&mut self, program: &Program, gradients: &mut [f32]) -> &[u32] {
        let Self { weights, arena, memory, kernels } = self;
        kernels.results.resize(program.results_size, 0);
        within_pool(|| {
            let mut lender =
                Lender::new(weights, [gradients, arena.resize(program.arena_size), memory]);
            for call in &program.calls {
                kernels.run(call, &program.data, &mut lender);
                lender.end_call();
            }
        });
        &kernels.results
    }
}

impl Kernels {
    fn run(&mut self, call: &Call, data: &Data, lender: &mut Lender) {
        match *call {
            Call::Product(ref product) => self.multiplier.run(product, lender),
            Call::ColumnSums { input, sums } => {
                rows::column_sums(lender.read(input), lender.write(sums))
            }
            Call::ReluBackward { output, gradient } => {
                rows::relu_backward(lender.read(output), lender.write(gradient));
            }
            Call::Activate { input, activation, output } => {
                activation::activate(lender.read(input), activation, lender.write(output));
            }
            Call::ActivateBackward { input, activation, gradient } => {
                activation::activate_backward(
                    lender.read(input),
                    activation,
                    lender.write(gradient),
                );
            }
            Call::Score(ref call) => gate::score(call, lender),
            Call::ScoreBackward { input, weight, ref gradients } => {
                gate::score_backward(lender.read(input), lender.read(weight), gradients, lender);
            }
            Call::Blend(ref call) => gate::blend(call, lender),
            Call::BlendBackward(inputs, ref gradients) => {
                gate::blend_backward(inputs, gradients, lender)
            }
            Call::Dropout { input, mask, output } => {
                rows::dropout(lender.read(input), data[mask][0], lender.write(output));
            }
            Call::Gather { input, rows, output, accumulate } => {
                let sources = rows.map(|rows| &data[rows]);
                rows::gather(lender.read(input), sources, lender.write(output), accumulate);
            }
            Call::Zero { output } => lender.write(output).fill(0.0),
            Call::Embed(ref embed) => {
                rows::embed(embed, View::new(&self.sinusoids, self.width), data, lender)
            }
            Call::EmbedBackward(ref embed) => rows::embed_backward(embed, data, lender),
            Call::Attend(ref attend) => attention::attend(attend, data, lender),
            Call::AttendBackward(ref attend, ref gradients) => {
                attention::attend_backward(attend, gradients, data, lender);
            }
            Call::AddNorm(ref call) => norm::add_norm(call, data, lender),
            Call::AddNormBackward(ref call) => {
                norm::add_norm_backward(call, data, lender, &mut self.scratch)
            }
            Call::SoftmaxLoss { logits, targets, term, backward } => losses::softmax_loss(
                lender.write(logits),
                &data[targets],
                data[term][0],
                backward,
                lender.gradients().row(0),
                &mut self.scratch,
            ),
            Call::Discriminate { states, samples, gradient } => losses::discriminate(
                lender.read(states),
                &data[samples],
                lender.weights(),
                gradient.map(|gradient| lender.write(gradient)),
                lender.gradients().row(0),
                &mut self.scratch,
            ),
            Call::TopK { logits, k, banned, result } => {
                let words = logits.rows * k * size_of::<Candidate>() / size_of::<u32>();
                let candidates = bytemuck::cast_slice_mut(&mut self.results[result..][..words]);
                losses::top_k(lender.write(logits), k, banned, candidates);
            }
            Call::Export { input, result } => {
                let (input, words) = (lender.read(input), &mut self.results[result..]);
                for (row, words) in (0..input.rows()).zip(words.chunks_mut(input.columns())) {
                    words.copy_from_slice(bytemuck::cast_slice(input.row(row)));
                }
            }
        }
    }
}
