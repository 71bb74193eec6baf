//! Runs a program's calls, one after another.

use super::buffer::Buffer;
use super::feed_forward::FeedForwards;
use super::product::Multiplier;
use super::threads::within_pool;
use super::view::{Operands, View};
use super::{
    activation, attention, cached_attention, gate, int8, losses, norm, rows, stash, top_k,
};
use crate::program::{Call, Data, Form, Program};
use crate::progress::count_operation;
use crate::{Candidate, Layout, Precision, Tracer};

/// The weights, and all the room that programs need. It grows to fit the largest, and then stays.
pub(super) struct Interpreter {
    weights: Buffer,
    arena: Buffer,
    pub memory: Buffer,
    pub tracer: Tracer,
    pub precision: Precision,
    kernels: Kernels,
}

struct Kernels {
    sinusoids: Vec<f32>,
    width: usize,
    multiplier: Multiplier,
    /// If there is one, it runs the forward products.
    int8: Option<int8::Multiplier>,
    feed_forwards: FeedForwards,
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
            int8: None,
            feed_forwards: FeedForwards::new(precision),
            scratch: Buffer::default(),
            results: Vec::new(),
        };
        let (arena, memory, tracer) = Default::default();
        Self { weights, arena, memory, tracer, precision, kernels }
    }

    pub fn int8(layout: &Layout) -> Self {
        let mut interpreter = Self::new(layout, Precision::F32);
        interpreter.kernels.int8 = Some(int8::Multiplier::new(layout));
        interpreter
    }

    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The caller may change only the parameters at whose offsets `changes` holds.
    pub fn weights_mut(&mut self, changes: impl Fn(usize) -> bool) -> &mut [f32] {
        self.kernels.int8.iter_mut().for_each(|int8| int8.weights_changed(&changes));
        self.kernels.multiplier.weights_changed(changes);
        &mut self.weights
    }

    /// Adds to `gradients`, of which a forward pass needs only the meters, and gives the results.
    pub fn run(&mut self, program: &Program, gradients: &mut [f32]) -> &[u32] {
        let Self { weights, arena, memory, tracer, kernels, .. } = self;
        kernels.results.resize(program.results_size, 0);
        kernels.multiplier.expect(&program.calls, program.trains);
        // A validation between two traced steps would swamp them.
        let tracer = if program.trains { tracer.clone() } else { Tracer::default() };
        within_pool(|| {
            let mut operands =
                Operands::new(weights, [gradients, arena.resize(program.arena_size), memory]);
            for call in &program.calls {
                let run = || kernels.run(call, &program.data, &mut operands);
                tracer.time_on(Tracer::ENGINE, || call.describe(), run);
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
            Call::Product(ref product) => match &mut self.int8 {
                Some(int8) if product.form == Form::Forward => int8.run(product, operands),
                _ => self.multiplier.run(product, operands),
            },
            Call::Batch(_) | Call::ReluProduct(_) | Call::Sums(_) | Call::Scatter(_) => {
                unreachable!("nothing is deferred")
            }
            Call::Contract(ref call) => {
                self.feed_forwards.contract(call, data, operands, &mut self.multiplier);
            }
            Call::FeedForwardBackward(ref call) => {
                self.feed_forwards.backward(call, data, operands, &mut self.multiplier);
            }
            Call::Stash(call) => {
                stash::stash(operands.read(call.states), operands.write(call.stash))
            }
            Call::Restore(call) => {
                stash::restore(operands.read(call.stash), operands.write(call.states))
            }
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
            Call::Attend(ref attend) if cached_attention::serves(attend) => {
                cached_attention::attend(attend, data, operands)
            }
            Call::Attend(ref attend) => attention::attend(attend, data, operands),
            Call::AttendBackward(ref attend, ref gradients) => {
                attention::attend_backward(attend, gradients, data, operands);
            }
            Call::AddNorm(ref call) => norm::add_norm(call, data, operands),
            Call::AddNormBackward(ref call) => {
                norm::add_norm_backward(call, data, operands, &mut self.scratch)
            }
            Call::SoftmaxLoss { logits, targets, term, backward, .. } => losses::softmax_loss(
                operands.write(logits),
                &data[targets],
                data[term][0],
                backward,
                operands.gradients().row(0),
                &mut self.scratch,
            ),
            Call::Discriminate { states, samples, gradient, .. } => losses::discriminate(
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
                top_k::top_k(operands.read(logits), k, banned, candidates, asked);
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
