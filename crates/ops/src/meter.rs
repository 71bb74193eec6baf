//! The sums of a step's losses, which travel at the start of its gradients.

use std::ops::{Index, Range};

use bytemuck::{Pod, Zeroable};

/// A place where losses are added up, from 0 to [`Meter::COUNT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Meter(pub usize);

impl Meter {
    pub const COUNT: usize = 64;
    /// The room that the meters take at the start of the gradients.
    pub(crate) const FLOATS: usize = 2 * Self::COUNT;
    /// The last meter, which no loss uses. It lets ranks agree on a step at no cost.
    pub const VOTES: Self = Self(Self::COUNT - 1);

    /// Gives its place in the gradients.
    pub(crate) fn range(self) -> Range<usize> {
        2 * self.0..2 * (self.0 + 1)
    }
}

/// What the losses added to each [`Meter`].
#[derive(Clone, Debug, PartialEq)]
pub struct Readings(Vec<Reading>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Reading {
    /// The sum of each item's loss times its [`crate::Term::share`].
    pub loss: f32,
    /// Cross-entropy puts its loss without smoothing here. Discrimination adds up the shares of
    /// the samples that were answered right.
    pub detail: f32,
}

impl Readings {
    /// Reads the start of a buffer of gradients.
    pub(crate) fn new(gradients: &[f32]) -> Self {
        Self(bytemuck::cast_slice(&gradients[..Meter::FLOATS]).to_vec())
    }
}

impl Index<Meter> for Readings {
    type Output = Reading;

    fn index(&self, meter: Meter) -> &Reading {
        &self.0[meter.0]
    }
}
