//! Each way of multiplying that this processor can run, against sums in f64.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

fn ways() -> Vec<Box<dyn Packed>> {
    let plain: Box<dyn Packed> = Box::<plain::Panels>::default();
    #[cfg(target_arch = "x86_64")]
    if let Some(strips) = winograd::Strips::new() {
        return vec![plain, Box::new(strips)];
    }
    vec![plain]
}

/// Rows of unlike sizes, as gradients are: zeros, one spike, all positive, or even.
fn rows(random: &mut ChaCha8Rng, count: usize, depth: usize) -> Vec<Vec<f32>> {
    let row = |at: usize| {
        let size = 10f32.powi(random.random_range(-12..6));
        let mut value = |k| match (at % 5, random.random_range(-size..size)) {
            (1, value) => value.max(0.0),
            (2, value) if k != at % depth => value * 1e-5,
            (3, _) => 0.0,
            (_, value) => value,
        };
        (0..depth).map(&mut value).collect()
    };
    (0..count).map(row).collect()
}

/// `left · rightᵀ`, with both factors lying either way.
fn multiply(
    way: &mut dyn Packed,
    left: &[Vec<f32>],
    right: &[Vec<f32>],
    transposed: bool,
) -> Vec<f32> {
    let depth = left[0].len();
    let lay = |rows: &[Vec<f32>]| match transposed {
        true => (rows.concat(), depth),
        false => {
            ((0..depth).flat_map(|k| rows.iter().map(move |row| row[k])).collect(), rows.len())
        }
    };
    let mut output = vec![f32::NAN; left.len() * right.len()];
    let laid = [lay(left), lay(right)];
    let factor = |at: usize| Factor { view: View::new(&laid[at].0, laid[at].1), transposed };
    way.pack(factor(1));
    let task = Task { left: factor(0), bias: None, accumulate: false, relu: false };
    task.run(way, ViewMut::new(&mut output, right.len()));
    output
}

#[test]
fn every_element_is_accurate_for_the_size_of_its_row_and_column() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let norm = |row: &[f32]| row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    for mut way in ways() {
        for [height, depth, width] in [[1, 1, 1], [5, 2, 17], [70, 257, 530], [260, 600, 33]] {
            let (left, right) = (rows(&mut random, height, depth), rows(&mut random, width, depth));
            let found = multiply(&mut *way, &left, &right, true);
            assert!(found == multiply(&mut *way, &left, &right, false));
            for (at, &found) in found.iter().enumerate() {
                let (a, b) = (&left[at / width], &right[at % width]);
                let exact: f64 = a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
                let error = (f64::from(found) - exact).abs();
                assert!(error <= 3e-6 * norm(a) * norm(b), "{found} for {exact}, depth {depth}");
            }
        }
    }
}

#[test]
fn what_is_not_finite_spoils_its_own_row_and_no_other() {
    for mut way in ways() {
        for bad in [f32::NAN, f32::INFINITY] {
            let left = [vec![1.0, 2.0, 3.0, 4.0], vec![0.0, 0.0, 0.0, bad]];
            let found = multiply(&mut *way, &left, &[vec![1.0; 4], vec![0.0; 4]], true);
            assert_eq!(found[..2], [10.0, 0.0]);
            assert!(found[2..].iter().all(|value| !value.is_finite()), "{found:?}");
        }
    }
}
