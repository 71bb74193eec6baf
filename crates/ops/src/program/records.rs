//! The records in a program's data that describe its losses. `kernels/losses.cuh` holds their twins.

use bytemuck::{Pod, Zeroable};

/// A [`crate::Term`], as kernels read it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LossTerm {
    pub share: f32,
    pub weight: f32,
    /// Where in the gradients its [`crate::Reading`] lies.
    pub meter: u32,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SoftmaxTerm {
    pub tally: LossTerm,
    pub smoothing: f32,
}

/// A [`crate::Sample`], as kernels read it. If its call has partial sums, the places of its meter
/// and its gradients are columns of those.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ClassifierSample {
    /// [`super::NONE`] in padding.
    pub context: u32,
    pub utterance: [u32; 2],
    /// 0 or 1. The answer is 1 if the logit is above zero.
    pub label: u32,
    /// Where the head's weight and bias lie in the flat buffers.
    pub weight: u32,
    pub bias: u32,
    /// Where their gradients lie, or [`super::NONE`] if they are frozen.
    pub weight_gradient: u32,
    pub bias_gradient: u32,
    /// 1 if the head also reads the two vectors' product.
    pub product: u32,
    pub tally: LossTerm,
}
