use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::program::Form;

/// The rows, inputs and outputs of products that end within a tile, a quad, a rotation and a panel.
const SHAPES: [[usize; 3]; 7] = [
    [1, 1, 1],
    [2, 7, 3],
    [3, 64, 64],
    [4, 257, 65],
    [5, 515, 200],
    [13, 2048, 70],
    [250, 30, 130],
];

struct Case {
    shape: [usize; 3],
    left: Vec<f32>,
    /// The weight, and then the bias.
    weights: Vec<f32>,
}

impl Case {
    fn new(shape @ [rows, inputs, outputs]: [usize; 3]) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut values = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect();
        Self { shape, left: values(rows * inputs), weights: values((inputs + 1) * outputs) }
    }

    /// The output holds ones before.
    fn run(&self, kernel: Kernel, accumulate: bool, relu: bool) -> Vec<f32> {
        let [rows, inputs, outputs] = self.shape;
        let (mut left, mut output) = (self.left.clone(), vec![1.0; rows * outputs]);
        let bias = Matrix::dense(Region::Weights, inputs * outputs, 1, outputs);
        let product = Product {
            form: Form::Forward,
            left: Matrix::dense(Region::Arena, 0, rows, inputs),
            right: Matrix::dense(Region::Weights, 0, outputs, inputs),
            output: Matrix::dense(Region::Memory, 0, rows, outputs),
            bias: (!accumulate).then_some(bias),
            relu,
            accumulate,
        };
        let operands = Operands::new(&self.weights, [&mut [], &mut left, &mut output]);
        let empty = Multiplier::new(&Layout::new(inputs, 1));
        Multiplier { kernel, params: vec![product.right], ..empty }.run(&product, &operands);
        output
    }

    /// The root mean square of the errors.
    fn error(&self, accumulate: bool, relu: bool) -> f64 {
        let [_, inputs, outputs] = self.shape;
        let found = self.run(Kernel::fastest(), accumulate, relu);
        let squares = found.iter().enumerate().map(|(at, &found)| {
            let left = &self.left[at / outputs * inputs..][..inputs];
            let terms = left.iter().zip(&self.weights[at % outputs * inputs..]);
            let start =
                if accumulate { 1.0 } else { self.weights[inputs * outputs + at % outputs] };
            let sum = terms.fold(f64::from(start), |sum, (&a, &b)| sum + f64::from(a * b));
            (f64::from(found) - if relu { sum.max(0.0) } else { sum }).powi(2)
        });
        (squares.sum::<f64>() / found.len() as f64).sqrt()
    }
}

/// The usual size of a sum of so many products of numbers from −1 to 1.
fn size(inputs: usize) -> f64 {
    (inputs as f64).sqrt() / 3.0
}

#[test]
fn products_are_within_two_percent() {
    for shape in SHAPES {
        for (accumulate, relu) in [(false, false), (false, true), (true, false), (true, true)] {
            let error = Case::new(shape).error(accumulate, relu) / size(shape[1]);
            assert!(error < 0.02, "{error} for {shape:?}");
        }
    }
}

#[test]
fn all_kernels_give_the_same_bits() {
    for case in SHAPES.map(Case::new) {
        let bits = |kernel| bytemuck::cast_vec::<_, u32>(case.run(kernel, false, false));
        for kernel in Kernel::all() {
            assert!(bits(kernel) == bits(Kernel::fastest()), "{kernel:?} on {:?}", case.shape);
        }
    }
}

#[test]
fn no_kernel_saturates() {
    const DEPTH: usize = 4096;
    for (kernel, rows) in Kernel::all().flat_map(|it| (1..=TILE_ROWS).map(move |rows| (it, rows))) {
        for (left, weight) in [(127, 127), (127, -127), (-127, 127), (-127, -127)] {
            let panel = vec![[[kernel::OFFSET.wrapping_add_signed(weight); 4]; PANEL]; DEPTH];
            let mut sums = vec![[1; PANEL]; rows];
            kernel.multiply(&vec![[left; 4]; rows * DEPTH], &panel, &mut sums);
            let term = i32::from(left) * (i32::from(weight) + kernel.offset());
            assert!(sums == vec![[4 * DEPTH as i32 * term; PANEL]; rows], "{kernel:?}");
        }
    }
}

/// The three cases need the mean row, the balance and the rotation, in that order.
#[test]
fn outliers_and_what_the_weights_have_in_common_cost_little() {
    let shape @ [_, inputs, outputs] = [8, 512, 256];
    let error = |change_left: fn(&mut [f32]), change_weights: fn(&mut [f32])| {
        let mut case = Case::new(shape);
        case.left.chunks_mut(inputs).for_each(change_left);
        case.weights.chunks_mut(inputs).take(outputs).for_each(change_weights);
        case.error(false, false) / size(inputs)
    };
    let common = error(|_| (), |row| row.iter_mut().step_by(2).for_each(|it| *it += 50.0));
    let unbalanced = error(|row| row[3] /= 100.0, |row| row[3] *= 100.0);
    let outlier = error(|row| row[3] = 30.0, |_| ());
    assert!(
        common < 0.02 && unbalanced < 0.02 && outlier < 0.05,
        "{common} {unbalanced} {outlier}"
    );
}

#[test]
fn zeros_give_the_bias_and_what_is_not_finite_spoils_only_its_row() {
    let shape @ [_, inputs, outputs] = [4, 300, 70];
    let mut case = Case::new(shape);
    let clean = case.run(Kernel::fastest(), false, false);
    case.left[..inputs].fill(0.0);
    (case.left[inputs], case.left[2 * inputs]) = (f32::NAN, f32::INFINITY);
    for kernel in Kernel::all() {
        let found = case.run(kernel, false, false);
        assert_eq!(found[..outputs], case.weights[inputs * outputs..]);
        assert!(!found[outputs..3 * outputs].iter().any(|value| value.is_finite()));
        assert_eq!(found[3 * outputs..], clean[3 * outputs..]);
    }
}
