//! Turns the calls that multiply matrices into what a driver takes.

use std::slice;

use super::buffers::Addresses;
use super::{MatrixProduct, Operand, ProductShape};
use crate::program::{Call, Matrix, Product, ReluProduct};

impl Addresses<'_> {
    /// The call as a product by the driver's first algorithm, unless it is a kernel. A ReLU's signs
    /// are left out.
    pub fn product(self, call: &Call) -> Option<MatrixProduct> {
        match call {
            Call::Product(product) => Some(self.batch(slice::from_ref(product))),
            Call::ReluProduct(relu) => Some(self.batch(&[relu.product])),
            Call::Batch(batch) => Some(self.batch(&batch.0)),
            _ => None,
        }
    }

    /// The shapes of a ReLU's forward and backward products, without its signs.
    pub fn pair(self, relu: &ReluProduct) -> [ProductShape; 2] {
        let [own, partner] = [relu.product, relu.partner].map(|it| self.batch(&[it]).shape);
        if relu.is_forward() { [own, partner] } else { [partner, own] }
    }

    fn batch(self, batch: &[Product]) -> MatrixProduct {
        let operand = |of: fn(&Product) -> Matrix| {
            let (first, (address, operand)) = (of(&batch[0]), self.operand(of(&batch[0])));
            let step = batch.get(1).map_or(0, |second| of(second).offset - first.offset);
            (address, Operand { step, ..operand })
        };
        let (left, right) = (operand(|product| product.left), operand(|product| product.right));
        let output = operand(|product| product.output);
        let Product { form, bias, relu, accumulate, .. } = batch[0];
        MatrixProduct {
            shape: ProductShape {
                form,
                batch: batch.len(),
                left: left.1,
                right: right.1,
                output: output.1,
                bias: bias.is_some(),
                relu,
                signs: false,
                accumulate,
            },
            algorithm: 0,
            left: left.0,
            right: right.0,
            output: output.0,
            bias: bias.map_or(0, |bias| self.operand(bias).0),
            signs: 0,
        }
    }
}
