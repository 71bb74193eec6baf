//! An engine's device memory.

use super::{Address, Allocation, Driver, Operand};
use crate::program::{List, Matrix, Region};
use crate::slots::Slots;
use crate::{Precision, Result};

/// Empty until it is first needed, so that an engine that only translates holds only weights.
#[derive(Default)]
pub(super) struct Buffer {
    allocation: Option<Box<dyn Allocation>>,
    bytes: usize,
}

impl Buffer {
    /// The address is null while it is empty.
    pub fn address(&self) -> Address {
        self.allocation.as_ref().map_or(0, |allocation| allocation.address())
    }

    /// Gives the address of the element `index` of a buffer of f32s.
    pub fn float(&self, index: usize) -> Address {
        self.address() + 4 * index as u64
    }

    /// Makes it at least `bytes` long, and says whether it moved. If so, it is all zeros.
    pub fn fit(&mut self, driver: &dyn Driver, bytes: usize) -> Result<bool> {
        if bytes <= self.bytes {
            return Ok(false);
        }
        *self = Self::default();
        *self = Self { allocation: Some(driver.allocate(bytes)?), bytes };
        Ok(true)
    }

    /// Grows scratch space with room to spare, so that it soon stops moving.
    pub fn fit_loosely(&mut self, driver: &dyn Driver, bytes: usize) -> Result<bool> {
        Ok(bytes > self.bytes && self.fit(driver, bytes + bytes / 8)?)
    }
}

#[derive(Default)]
pub(super) struct Buffers {
    pub weights: Buffer,
    /// The weights in bf16, for matrix products. Empty in an f32 engine.
    pub weight_copies: Buffer,
    /// All zeros once an update is done. These and the moments leave out the frozen parameters.
    pub gradients: Buffer,
    /// Adam's first and second moments, of this rank's shares alone.
    pub moments: [Buffer; 2],
    /// The scratch and the terms of the route.
    pub partial_sums: Buffer,
    pub terms: Buffer,
    /// What the check of a gradient reads.
    pub tally: Buffer,
    /// Where rank 0 receives another's moments, on their way to the host.
    pub relay: Buffer,
    pub sinusoids: Buffer,
    pub arena: Buffer,
    pub memory: Buffer,
    pub slots: Slots<Buffer>,
    pub data: Buffer,
    pub results: Buffer,
    pub status: Buffer,
}

impl Buffers {
    pub fn bytes(&self) -> usize {
        let model = [&self.weights, &self.weight_copies, &self.gradients];
        let sums = [&self.partial_sums, &self.terms, &self.tally, &self.relay];
        let rest =
            [&self.sinusoids, &self.arena, &self.memory, &self.data, &self.results, &self.status];
        let all = model.into_iter().chain(&self.moments).chain(sums).chain(rest);
        all.chain(self.slots.parked()).map(|buffer| buffer.bytes).sum()
    }
}

/// Finds a program's matrices and lists on the device.
#[derive(Clone, Copy)]
pub(super) struct Addresses<'a> {
    pub buffers: &'a Buffers,
    pub precision: Precision,
}

impl Addresses<'_> {
    /// Weights are the f32 masters.
    pub fn matrix(self, matrix: Matrix) -> Address {
        let states =
            |buffer: &Buffer| buffer.address() + (matrix.offset * self.precision.bytes()) as u64;
        match matrix.region {
            Region::Weights => self.buffers.weights.float(matrix.offset),
            Region::Gradients => self.buffers.gradients.float(matrix.offset),
            Region::Arena => states(&self.buffers.arena),
            Region::Memory => states(&self.buffers.memory),
        }
    }

    /// Weights are in the states' precision.
    pub fn operand(self, matrix: Matrix) -> (Address, Operand) {
        let Matrix { region, offset, rows, columns, stride } = matrix;
        let address = match (region, self.precision) {
            (Region::Weights, Precision::Bf16) => {
                self.buffers.weight_copies.address() + 2 * offset as u64
            }
            _ => self.matrix(matrix),
        };
        let precision = if region == Region::Gradients { Precision::F32 } else { self.precision };
        (address, Operand { rows, columns, stride, step: 0, precision })
    }

    pub fn list<T>(self, list: List<T>) -> Address {
        self.buffers.data.float(list.offset)
    }
}
