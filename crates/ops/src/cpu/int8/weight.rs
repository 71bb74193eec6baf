//! A weight, rounded and laid out for the kernels.
//!
//! Two changes that leave its products as they are make it round better. The mean of its rows is
//! taken out, since the rows of an output layer have much in common. And each input's weights are
//! brought to the same size, while the input is scaled the other way.

use super::kernel::{OFFSET, PANEL, Quad, Step};
use super::rounding;
use crate::cpu::buffer::Buffer;
use crate::cpu::simd::{add_scaled, vectorised};
use crate::cpu::threads::each;
use crate::cpu::view::{View, blocks};

pub(super) struct Weight {
    /// The mean of its parameter's rows, which the panels lack.
    pub mean: Vec<f32>,
    /// What each input must be multiplied by.
    pub balance: Vec<f32>,
    /// Each panel has the [`Step`]s of [`PANEL`] outputs.
    panels: Buffer,
    /// What 1 stands for, in each output's weights.
    scales: Vec<[f32; PANEL]>,
}

impl Weight {
    /// `weight` is `[outputs, inputs]`, and has some or all of the rows of `whole`. One batch may use
    /// a parameter whole and another in parts, so only the whole may shape how a row is rounded.
    pub fn new(weight: View, whole: View) -> Self {
        let (mean, balance) = mean_and_deviation(whole);
        let inverse = |&size: &f32| if size.is_normal() { size.recip() } else { 0.0 };
        let inverses: Vec<f32> = balance.iter().map(inverse).collect();
        let (count, depth) = (weight.rows().div_ceil(PANEL), depth(weight.columns()));
        let (mut panels, mut scales) = (Buffer::default(), vec![[0.0; PANEL]; count]);
        let steps: &mut [Step] = bytemuck::cast_slice_mut(panels.resize(count * depth * PANEL));
        let tasks = steps.chunks_mut(depth).zip(&mut scales).zip(blocks(weight.rows(), PANEL));
        each(tasks, |((steps, scales), rows)| {
            let (mut values, mut quads) = (vec![0.0; mean.len()], vec![Quad::default(); depth]);
            vectorised! {
                for (place, row) in rows.enumerate() {
                    let terms = weight.row(row).iter().zip(&mean).zip(&inverses);
                    for (value, ((weight, mean), inverse)) in values.iter_mut().zip(terms) {
                        *value = (weight - mean) * inverse;
                    }
                    scales[place] = rounding::round(&mut values, quads.as_flattened_mut());
                    for (step, quad) in steps.iter_mut().zip(&quads) {
                        step[place] = quad.map(|integer| OFFSET.wrapping_add_signed(integer));
                    }
                }
            }
        });
        Self { mean, balance, panels, scales }
    }

    /// How many [`Quad`]s hold a row of inputs.
    pub fn depth(&self) -> usize {
        depth(self.mean.len())
    }

    /// A panel's steps, and its scales.
    #[inline(always)]
    pub fn panel(&self, index: usize) -> (&[Step], &[f32; PANEL]) {
        let steps: &[Step] = bytemuck::cast_slice(&self.panels);
        (&steps[index * self.depth()..][..self.depth()], &self.scales[index])
    }
}

fn depth(inputs: usize) -> usize {
    inputs.div_ceil(size_of::<Quad>())
}

/// The mean of each column, and its standard deviation.
fn mean_and_deviation(weight: View) -> (Vec<f32>, Vec<f32>) {
    let [mut mean, mut variance] = [(); 2].map(|()| vec![0.0; weight.columns()]);
    let share = 1.0 / weight.rows() as f32;
    vectorised! {
        for row in 0..weight.rows() {
            add_scaled(&mut mean, share, weight.row(row));
        }
        for row in 0..weight.rows() {
            for ((variance, mean), weight) in variance.iter_mut().zip(&mean).zip(weight.row(row)) {
                *variance += share * (weight - mean) * (weight - mean);
            }
        }
    }
    (mean, variance.into_iter().map(f32::sqrt).collect())
}
