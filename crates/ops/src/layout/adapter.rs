//! Low-rank adaptation, or LoRA (Hu et al., 2021).

use rayon::prelude::*;

use super::{Layout, Param};

/// Makes every projection by the frozen `weight` act as one by `weight` + `scale` · `up` · `down`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adapter {
    /// `[outputs, inputs]`.
    pub weight: Param,
    /// The paper's A, `[rank, inputs]`.
    pub down: Param,
    /// The paper's B, `[outputs, rank]`.
    pub up: Param,
    /// The paper's α / r.
    pub scale: f32,
}

impl Layout {
    /// Freezes a matrix, and adds the parameters `NAME.down` and `NAME.up` that train in its
    /// place. Only projections see them, so the matrix must not be an embedding's table too.
    pub fn adapt(&mut self, name: &str, weight: Param, rank: usize, scale: f32) -> Adapter {
        assert!(rank > 0 && weight.rows > 1 && self.adapter(weight).is_none());
        self.freeze(weight);
        let down = self.add(format!("{name}.down"), rank, weight.columns);
        let up = self.add(format!("{name}.up"), weight.rows, rank);
        let adapter = Adapter { weight, down, up, scale };
        self.adapters.push(adapter);
        adapter
    }

    pub fn adapters(&self) -> &[Adapter] {
        &self.adapters
    }

    /// The adapter of a matrix, or of some of its rows.
    pub(crate) fn adapter(&self, weight: Param) -> Option<Adapter> {
        let whole = self.adapters.iter().find(|it| it.weight.range().contains(&weight.offset))?;
        let first = (weight.offset - whole.weight.offset) / weight.columns;
        Some(Adapter { weight, up: whole.up.select_rows(first..first + weight.rows), ..*whole })
    }

    /// Adds each adapter to its matrix and zeroes its `up`, so that the weights compute the same
    /// with the adapters or without them.
    pub fn merged(&self, weights: &[f32]) -> Vec<f32> {
        let mut merged = weights.to_vec();
        for &Adapter { weight, down, up, scale } in &self.adapters {
            let rows = merged[weight.range()].par_chunks_mut(weight.columns);
            rows.zip(weights[up.range()].par_chunks(up.columns)).for_each(|(row, factors)| {
                // The change is summed apart, so that a weight is rounded only once.
                let mut change = vec![0.0; row.len()];
                for (factor, terms) in factors.iter().zip(weights[down.range()].chunks(row.len())) {
                    change.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
                }
                row.iter_mut().zip(change).for_each(|(weight, change)| *weight += scale * change);
            });
            merged[up.range()].fill(0.0);
        }
        merged
    }
}
