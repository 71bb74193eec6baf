//! The products of a projection and of its adapter, forward and backward.

use super::{Call, Form, Lowering, Matrix, Product, weight};
use crate::mask::Mask;
use crate::{Param, Projection};

/// A projection whose forward calls have been made.
#[derive(Clone, Copy)]
pub(super) struct Projected {
    pub input: Matrix,
    pub projection: Projection,
    /// With an adapter, this is scale · input · downᵀ.
    pub reduced: Option<Matrix>,
}

impl Lowering<'_> {
    pub(super) fn project(
        &mut self,
        input: Matrix,
        projection: Projection,
        relu: bool,
        output: Matrix,
    ) -> Projected {
        let base = product(Form::Forward, input, weight(projection.weight), output);
        let base = Product { bias: projection.bias.map(weight), ..base };
        let Some(adapter) = self.layout.adapter(projection.weight) else {
            self.call(Call::Product(Product { relu, ..base }));
            return Projected { input, projection, reduced: None };
        };
        let reduced = self.reduce(Form::Forward, input, adapter.down, adapter.scale);
        let change = product(Form::Forward, reduced, weight(adapter.up), output);
        self.call(Call::Product(base));
        self.call(Call::Product(Product { relu, accumulate: true, ..change }));
        Projected { input, projection, reduced: Some(reduced) }
    }

    /// Carries the output's `gradient` to the parameters that train. If the input's gradient is
    /// `wanted`, that says where it goes, and whether part of it is already there.
    pub(super) fn project_backward(
        &mut self,
        Projected { input, projection, reduced }: Projected,
        gradient: Matrix,
        wanted: Option<(Matrix, bool)>,
        deferrable: bool,
    ) {
        if let Some(sums) = projection.bias.and_then(|bias| self.gradient_of(weight(bias))) {
            self.column_sums(gradient, sums, deferrable);
        }
        self.weight_gradient(gradient, input, projection.weight, deferrable);
        if let Some((output, accumulate)) = wanted {
            let base = product(Form::InputGradient, gradient, weight(projection.weight), output);
            self.call(Call::Product(Product { accumulate, ..base }));
        }

        let Some((adapter, reduced)) = self.layout.adapter(projection.weight).zip(reduced) else {
            return;
        };
        self.weight_gradient(gradient, reduced, adapter.up, deferrable);
        let narrow = self.reduce(Form::InputGradient, gradient, adapter.up, adapter.scale);
        self.weight_gradient(narrow, input, adapter.down, deferrable);
        if let Some((output, _)) = wanted {
            let change = product(Form::InputGradient, narrow, weight(adapter.down), output);
            self.call(Call::Product(Product { accumulate: true, ..change }));
        }
    }

    /// Multiplies `wide` by one of an adapter's factors, which leaves as many columns as its rank.
    fn reduce(&mut self, form: Form, wide: Matrix, factor: Param, scale: f32) -> Matrix {
        let rank = if form == Form::Forward { factor.rows } else { factor.columns };
        let [input, output] = [(); 2].map(|()| self.arena.matrix(wide.rows, rank));
        self.call(Call::Product(product(form, wide, weight(factor), input)));
        let mask = self.program.data.one(Mask::scaling(scale));
        self.call(Call::Dropout { input, mask, output });
        output
    }

    fn weight_gradient(&mut self, gradient: Matrix, input: Matrix, param: Param, deferrable: bool) {
        let Some(output) = self.gradient_of(weight(param)) else { return };
        let sum = product(Form::WeightGradient, gradient, input, output);
        self.call_maybe_late(Call::Product(Product { accumulate: true, ..sum }), deferrable);
    }
}

fn product(form: Form, left: Matrix, right: Matrix, output: Matrix) -> Product {
    Product { form, left, right, output, bias: None, relu: false, accumulate: false }
}
