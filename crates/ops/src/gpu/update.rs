//! The launches that end a step, and the report that they leave.

use bytemuck::{Pod, Zeroable};

use super::buffers::Buffers;
use super::{Driver, Launch, StreamId};
use crate::layout::Trained;
use crate::{Meter, Readings, Report, Result, Update};

const NORM_BLOCKS: usize = 1024;

/// The twin of `StepStatus` in `kernels/adam.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct StepStatus {
    head: Head,
    clip_factor: f32,
    failed: u32,
    squares: [f32; NORM_BLOCKS],
}

/// The part of a [`StepStatus`] that the host reads.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    meters: [f32; Meter::FLOATS],
    norm: f32,
}

/// Applies `update` to the weights that train, zeroes the gradients, and posts the report.
pub(super) fn queue(
    driver: &dyn Driver,
    buffers: &Buffers,
    trained: &Trained,
    update: &Update,
) -> Result<()> {
    let launch = |launch: Launch| driver.launch(StreamId::Main, &launch);
    let real = |value: f32| f64::from(value).to_bits();
    let (gradients, status) = (buffers.gradients.address(), buffers.status.address());

    let size = trained.size();
    let blocks = size.div_ceil(4096).min(NORM_BLOCKS);
    launch(Launch::new("sum_squares", [blocks, 1], 256).with([gradients, size as u64, status]))?;
    let clip = real(update.clip.unwrap_or(f32::INFINITY));
    launch(Launch::new("check_gradient", [1, 1], Meter::FLOATS).with([
        gradients,
        blocks as u64,
        clip,
        status,
    ]))?;

    let parts = update
        .ranges
        .iter()
        .flat_map(|group| trained.parts(group.range.clone()).map(move |part| (group, part)));
    for (group, [flat, packed]) in parts {
        // A parameter is followed by zeros up to the next one, and Adam leaves zeros as they are.
        let (start, count) = (flat.start, flat.len().next_multiple_of(4));
        let parts = [&buffers.gradients, &buffers.first_moments, &buffers.second_moments];
        let copies = match buffers.weight_copies.address() {
            0 => 0,
            address => address + 2 * start as u64,
        };
        launch(
            Launch::over("adam", count / 4)
                .with([buffers.weights.float(start)])
                .with(parts.map(|part| part.float(packed.start)))
                .with([copies, count as u64, status, real(update.rate)])
                .with(update.betas.map(real))
                .with(update.corrections(group).map(real))
                .with([real(update.epsilon)]),
        )?;
    }
    driver.post(status, size_of::<Head>())
}

/// Waits for the oldest step under way.
pub(super) fn collect(driver: &dyn Driver) -> Result<Report> {
    let mut head = Head::zeroed();
    driver.collect(bytemuck::bytes_of_mut(&mut head))?;
    Ok(Report { readings: Readings::new(&head.meters), gradient_norm: head.norm })
}
