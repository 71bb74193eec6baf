//! A feed-forward block with a ReLU, for a target that skips the zeros which that leaves.
//!
//! The target keeps the hidden states itself, since their size follows from their values.

use super::{Call, List, Lowering, Matrix, Pass, weight};
use crate::mask::Mask;
use crate::tape::{FeedForward, Op};

/// `output = dropout(hidden) · weightᵀ + bias`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Contract {
    pub hidden: Matrix,
    pub mask: Option<List<Mask>>,
    pub weight: Matrix,
    pub bias: Option<Matrix>,
    pub output: Matrix,
    /// Where the target keeps the hidden states for the backward call.
    pub slot: usize,
}

/// All of a block's backward pass but the gradient of its second bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FeedForwardBackward {
    pub slot: usize,
    pub mask: Option<List<Mask>>,
    pub input: Matrix,
    /// The one that expands, and the one that contracts.
    pub weights: [Matrix; 2],
    pub output_gradient: Matrix,
    /// Only the call itself uses this room.
    pub hidden_gradient: Matrix,
    pub weight_gradients: [Option<Matrix>; 2],
    pub bias_gradient: Option<Matrix>,
    pub input_gradient: Option<Matrix>,
    /// Whether part of the input's gradient is already there.
    pub accumulate: bool,
}

impl Lowering<'_> {
    /// The block that `op` is a part of, if that is lowered as a whole, and its slot.
    pub(super) fn whole_block(&self, op: &Op) -> Option<(FeedForward, usize)> {
        let (Op::Linear { output, .. } | Op::Dropout { output, .. }) = *op else { return None };
        let index = self.tape.feed_forwards.partition_point(|block| block.output.id < output.id);
        let block = *self.tape.feed_forwards.get(index).filter(|it| it.hidden.id <= output.id)?;
        let is_adapted =
            block.projections.iter().any(|it| self.layout.adapter(it.weight).is_some());
        // Inference may not choose by a batch's values, as a row's bits would depend on the others.
        let is_whole =
            self.target.skips_zeros && self.pass == Pass::ForwardAndBackward && !is_adapted;
        // The blocks that have no backward call share a slot.
        is_whole
            .then_some((block, if self.needs_gradient[block.output.id] { 1 + index } else { 0 }))
    }

    /// It is given each of the block's operations, and acts on the first.
    pub(super) fn feed_forward(&mut self, op: &Op, block: FeedForward, slot: usize) {
        if !matches!(op, Op::Linear { relu: true, .. }) {
            return;
        }
        let ([expand, contract], hidden) = (block.projections, self.scratch(block.hidden));
        self.project(self.value(block.input), expand, true, hidden);
        let (mask, output) = (self.mask(block.mask), self.define(block.output));
        let (bias, weight) = (contract.bias.map(weight), weight(contract.weight));
        self.call(Call::Contract(Contract { hidden, mask, weight, bias, output, slot }));
    }

    /// Likewise.
    pub(super) fn feed_forward_backward(&mut self, op: &Op, block: FeedForward, slot: usize) {
        let is_first = matches!(op, Op::Linear { relu: true, .. });
        let Some(output_gradient) = self.gradient(block.output).filter(|_| is_first) else {
            return;
        };
        let weights = block.projections.map(|projection| weight(projection.weight));
        let [bias_gradient, sums] =
            block.projections.map(|projection| self.gradient_of(weight(projection.bias?)));
        if let Some(sums) = sums {
            self.column_sums(output_gradient, sums, false);
        }
        let wanted = self.wanted_gradient(block.input);
        let call = FeedForwardBackward {
            slot,
            mask: self.mask(block.mask),
            input: self.value(block.input),
            weights,
            output_gradient,
            hidden_gradient: self.scratch(block.hidden),
            weight_gradients: weights.map(|weight| self.gradient_of(weight)),
            bias_gradient,
            input_gradient: wanted.map(|(gradient, _)| gradient),
            accumulate: wanted.is_some_and(|(_, begun)| begun),
        };
        self.call(Call::FeedForwardBackward(Box::new(call)));
    }
}
