//! Lowers a tape to the kernel calls of its forward and backward passes.

mod arena;
mod attention;
mod backward;
mod batches;
mod call;
mod data;
mod describe;
mod feed_forward;
mod forward;
mod losses;
mod needs;
mod projection;
mod records;
mod relu;
mod scatter;
mod stash;
mod sums;
mod visit;

use std::ops::Range;

pub(crate) use batches::Batch;
pub use call::Form;
pub(crate) use call::*;
pub(crate) use data::{Data, List};
pub(crate) use feed_forward::{Contract, FeedForwardBackward};
pub(crate) use records::{ClassifierSample, LossTerm, SoftmaxTerm};
pub(crate) use relu::ReluProduct;
pub(crate) use scatter::Scatter;
pub(crate) use stash::Stash;
pub(crate) use sums::Sum;

use crate::layout::Trained;
use crate::mask::Mask;
use crate::{Inference, Layout, Param, Readings, Tape, Value};
use arena::Arena;

/// What a back end wants of its programs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    /// Rounds a number of rows up. Rows that it adds stay finite and get no gradient.
    pub pad: fn(usize) -> usize,
    /// How many bytes an element of a state or of its gradient takes.
    pub element_bytes: usize,
    /// How many rows of logits exist at once, given the size of the vocabulary.
    pub logit_rows: fn(usize) -> usize,
    /// Whether work runs side by side in no fixed order, as on a GPU. The calls in
    /// [`Program::deferrable`] may then run late, so those that are alike are joined. And no
    /// two blocks of a kernel add to the same number: see [`Sum`] and [`Scatter`].
    pub defers: bool,
    /// Whether it trains feed-forward blocks with [`Contract`] and [`FeedForwardBackward`].
    pub skips_zeros: bool,
    /// Whether states wait for the backward pass in a [`Stash`]. Such a target does not defer.
    pub stashes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pass {
    Forward,
    ForwardAndBackward,
}

#[derive(Debug, Default)]
pub(crate) struct Program {
    pub calls: Vec<Call>,
    /// Says whether each call only adds to the parameters' gradients or the meters. If the target
    /// defers these, nothing that they read is written again.
    pub deferrable: Vec<bool>,
    pub data: Data,
    /// Whether it has a backward pass.
    pub trains: bool,
    /// How many elements the arena must hold.
    pub arena_size: usize,
    /// How many 32-bit words the results take.
    pub results_size: usize,
    candidates: Vec<Range<usize>>,
    asked: Vec<Range<usize>>,
    exports: Vec<Range<usize>>,
}

impl Program {
    pub fn lower(tape: &Tape, layout: &Layout, pass: Pass, target: Target) -> Self {
        let mut lowering = Lowering {
            tape,
            layout,
            needs_gradient: needs::gradients(tape, layout),
            trained: Trained::new(layout),
            pass,
            target,
            program: Self { trains: pass == Pass::ForwardAndBackward, ..Self::default() },
            arena: Arena::default(),
            values: vec![None; tape.values],
            gradients: vec![None; tape.values],
            reduced: vec![None; tape.values],
            biases: vec![None; tape.positions.len()],
            attended_columns: vec![0; tape.values],
            key_spans: vec![None; tape.spans.len()],
            query_spans: vec![None; tape.spans.len()],
            unsummed: Vec::new(),
        };
        let firsts: Vec<usize> = tape.ops.iter().map(|op| lowering.forward(op)).collect();
        if pass == Pass::ForwardAndBackward {
            let forward = lowering.program.calls.len();
            for (op, first_call) in tape.ops.iter().zip(firsts).rev() {
                lowering.backward(op, first_call);
                lowering.call_sums(Sum::MOST);
            }
            if target.stashes {
                lowering.stash(forward);
            }
        }
        lowering.call_sums(1);
        let Lowering { mut program, mut arena, .. } = lowering;
        if target.defers {
            batches::join(&mut program, &mut arena);
        }
        let lasting = |call: usize| target.defers && program.deferrable[call];
        program.arena_size = arena.pack(&mut program.calls, lasting);
        program
    }

    /// Unpacks what a forward pass left in the meters and the results.
    pub fn inference(&self, meters: &[f32], results: &[u32]) -> Inference {
        let words = |range: &Range<usize>| &results[range.clone()];
        Inference {
            readings: Readings::new(meters),
            candidates: self
                .candidates
                .iter()
                .map(words)
                .flat_map(bytemuck::cast_slice)
                .copied()
                .collect(),
            asked: self.asked.iter().flat_map(words).copied().map(f32::from_bits).collect(),
            exports: self
                .exports
                .iter()
                .map(|range| bytemuck::cast_slice(words(range)).to_vec())
                .collect(),
        }
    }
}

/// The spans of keys, and their rows if they are scattered.
type KeyLists = (List<[u32; 2]>, Option<List<u32>>);

/// A program in the making. Its tables are indexed by the ids of values and spans.
struct Lowering<'a> {
    tape: &'a Tape,
    layout: &'a Layout,
    trained: Trained,
    /// Whether each value depends on a parameter that trains.
    needs_gradient: Vec<bool>,
    pass: Pass,
    target: Target,
    program: Program,
    arena: Arena,
    values: Vec<Option<Matrix>>,
    gradients: Vec<Option<Matrix>>,
    /// What the adapter of each value's projection made of its input.
    reduced: Vec<Option<Matrix>>,
    biases: Vec<Option<AttendBias>>,
    /// How many columns of each gradient attention has written.
    attended_columns: Vec<usize>,
    key_spans: Vec<Option<KeyLists>>,
    query_spans: Vec<Option<List<[u32; 2]>>>,
    /// The sums that wait for others to share a call with.
    unsummed: Vec<Sum>,
}

impl Lowering<'_> {
    fn call(&mut self, call: Call) {
        self.call_maybe_late(call, false);
    }

    fn call_maybe_late(&mut self, call: Call, deferrable: bool) {
        self.program.calls.push(call);
        self.program.deferrable.push(deferrable);
    }

    /// New room for a matrix of `value`'s shape.
    fn scratch(&mut self, value: Value) -> Matrix {
        self.arena.matrix((self.target.pad)(value.rows), value.columns)
    }

    fn value(&self, value: Value) -> Matrix {
        self.values[value.id].expect("a value is used on its own tape")
    }

    /// New room for f32s, whatever the precision of the states.
    fn floats(&mut self, rows: usize, columns: usize) -> Matrix {
        let room = self.arena.matrix(rows, columns * size_of::<f32>() / self.target.element_bytes);
        Matrix::dense(Region::Arena, room.offset, rows, columns)
    }

    fn define(&mut self, value: Value) -> Matrix {
        let matrix = self.scratch(value);
        *self.values[value.id].insert(matrix)
    }

    /// Where the gradient of some weights goes, unless they are frozen.
    fn gradient_of(&self, weights: Matrix) -> Option<Matrix> {
        let offset = self.trained.place(weights.offset)?;
        Some(Matrix { region: Region::Gradients, offset, ..weights })
    }

    fn mask(&mut self, mask: Option<Mask>) -> Option<List<Mask>> {
        mask.map(|mask| self.program.data.one(mask))
    }

    fn indices(&mut self, indices: &[u32]) -> List<u32> {
        self.program.data.padded(indices, (self.target.pad)(indices.len()), NONE)
    }

    /// Reserves `words` of the results.
    fn result(&mut self, words: usize) -> usize {
        // Kernels store up to four words at once.
        let start = self.program.results_size.next_multiple_of(4);
        self.program.results_size = start + words;
        start
    }
}

fn weight(param: Param) -> Matrix {
    Matrix::dense(Region::Weights, param.offset, param.rows, param.columns)
}
