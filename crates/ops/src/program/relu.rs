//! Pairs the two products that can apply a ReLU and its backward pass themselves.
//!
//! The first then leaves a bit for each activation, and the second reads those. That saves a
//! kernel, and its pass over the widest matrices of a layer. A GPU chooses by timing whether to do so.

use super::{Call, Form, Lowering, Matrix, Product};

/// A product that ends in a ReLU, or one that finds the gradient of a ReLU's output and carries it
/// through the ReLU.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReluProduct {
    pub product: Product,
    /// The other of the two. Only its shape counts.
    pub partner: Product,
    pub activations: Matrix,
    /// Room for a bit for each activation, in rows of a multiple of [`Self::SIGN_BITS`].
    pub signs: Matrix,
}

impl ReluProduct {
    pub const SIGN_BITS: usize = 128;

    pub fn is_forward(&self) -> bool {
        self.product.form == Form::Forward
    }
}

impl Lowering<'_> {
    /// Zeroes `gradient` where the `activations` are zero. Their operation began with `first_call`.
    pub(super) fn relu_backward(
        &mut self,
        activations: Matrix,
        gradient: Matrix,
        first_call: usize,
    ) {
        let last_call = self.program.deferrable.iter().rposition(|deferrable| !deferrable);
        let places = [first_call, last_call.unwrap_or(first_call)];
        let product = |place: usize| match self.program.calls[place] {
            Call::Product(product) if !product.accumulate => Some(product),
            _ => None,
        };
        match places.map(product) {
            [Some(forward), Some(backward)]
                if self.target.defers && forward.relu && backward.output == gradient =>
            {
                let bytes = activations.columns.next_multiple_of(ReluProduct::SIGN_BITS) / 8;
                let signs = self.arena.matrix(activations.rows, bytes / self.target.element_bytes);
                let pairs = [(forward, backward), (backward, forward)];
                for (place, (product, partner)) in places.into_iter().zip(pairs) {
                    let call = ReluProduct { product, partner, activations, signs };
                    self.program.calls[place] = Call::ReluProduct(Box::new(call));
                }
            }
            _ => self.call(Call::ReluBackward { output: activations, gradient }),
        }
    }
}
