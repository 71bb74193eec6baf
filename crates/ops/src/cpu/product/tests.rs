//! Each way of multiplying that this processor can run, against sums in f64.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

/// Gives the largest error that a product may make in the dot product of two rows. It follows the
/// terms, however small they are beside the rest of a row.
fn bound(a: &[f32], b: &[f32]) -> f64 {
    // Each step of the sum rounds once, by at most half an epsilon of what has been added up.
    let rounding = a.len() as f64 * f64::from(f32::EPSILON) / 2.0;
    let by_norms = 3e-6 * (terms(a, a).sum::<f64>() * terms(b, b).sum::<f64>()).sqrt();
    (rounding * terms(a, b).map(f64::abs).sum::<f64>()).min(by_norms)
}

fn terms(a: &[f32], b: &[f32]) -> impl Iterator<Item = f64> {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b))
}

/// The last is the fastest way to multiply bf16 here.
fn ways() -> [Elements; 3] {
    [Elements::F32, Elements::Rounded, Elements::new(Precision::Bf16)]
}

/// The factor that a way of multiplying really uses.
fn as_used(way: Elements, rows: &[Vec<f32>]) -> Vec<Vec<f32>> {
    let round = |&value: &f32| match way {
        Elements::F32 => value,
        _ => half::bf16::from_f32(value).to_f32(),
    };
    rows.iter().map(|row| row.iter().map(round).collect()).collect()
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
fn multiply(way: &mut Panels, left: &[Vec<f32>], right: &[Vec<f32>], transposed: bool) -> Vec<f32> {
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
    let task = Task { left: factor(0), onto: Onto::Zero, relu: false };
    task.run(way, ViewMut::new(&mut output, right.len()));
    output
}

/// Counts the elements of `found` that are further from `left · rightᵀ` than [`bound`] allows.
fn inaccurate(found: &[f32], left: &[Vec<f32>], right: &[Vec<f32>]) -> usize {
    let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
    let accurate = pairs.zip(found).filter(|&((a, b), &found)| {
        (f64::from(found) - terms(a, b).sum::<f64>()).abs() <= bound(a, b)
    });
    left.len() * right.len() - accurate.count()
}

#[test]
fn every_element_is_accurate_for_the_size_of_its_row_and_column() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for way in ways() {
        // One buffer serves all shapes, so that what an earlier one left would show.
        let mut panels = Panels::new(way);
        for [height, depth, width] in [[70, 257, 530], [1, 1, 1], [260, 601, 33], [5, 2, 17]] {
            let (left, right) = (rows(&mut random, height, depth), rows(&mut random, width, depth));
            let found = multiply(&mut panels, &left, &right, true);
            assert!(found == multiply(&mut panels, &left, &right, false));
            let (left, right) = (as_used(way, &left), as_used(way, &right));
            assert_eq!(inaccurate(&found, &left, &right), 0, "at depth {depth}");
        }
    }
}

#[test]
fn the_bound_tells_bf16_from_f32() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let (left, right) = (rows(&mut random, 20, 64), rows(&mut random, 20, 64));
    let found = multiply(&mut Panels::new(Elements::new(Precision::Bf16)), &left, &right, true);
    assert!(inaccurate(&found, &left, &right) > 100);
}

#[test]
fn what_is_not_finite_spoils_its_own_row_and_no_other() {
    for way in ways() {
        for bad in [f32::NAN, f32::INFINITY] {
            let left = [vec![1.0, 2.0, 3.0, 4.0], vec![0.0, 0.0, 0.0, bad]];
            let found = multiply(&mut Panels::new(way), &left, &[vec![1.0; 4], vec![0.0; 4]], true);
            assert_eq!(found[..2], [10.0, 0.0]);
            assert!(found[2..].iter().all(|value| !value.is_finite()), "{found:?}");
        }
    }
}
