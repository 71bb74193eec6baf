//! The launches that end a step, and the report that they leave.
//!
//! All of them run on the network's stream. The check of the gradient comes first, since no weight
//! may change before its norm is known. Adam then takes a bucket at a time, beside the next step.

use bytemuck::{Pod, Zeroable};

use super::shares::overlap;
use super::sums::Sums;
use super::{Driver, Launch, StreamId};
use crate::{Meter, Readings, Report, Result, Update};

/// The twin of `StepStatus` in `kernels/adam.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct StepStatus {
    meters: [f32; Meter::FLOATS],
    norm: f32,
    clip_factor: f32,
    failed: u32,
}

fn real(value: f32) -> u64 {
    f64::from(value).to_bits()
}

/// How many floats the tally has: the meters, and each chunk's sum of squares.
pub(super) fn tally_size(chunks: usize) -> usize {
    (Meter::FLOATS + chunks).next_multiple_of(4)
}

/// Finds the norm of the summed gradient, and from that whether to clip or skip the update.
pub(super) fn check(sums: Sums, clip: Option<f32>) -> Result<()> {
    let Sums { driver, buffers, shares, .. } = sums;
    let (tally, chunks) = (buffers.tally.address(), shares.chunks_before(shares.buckets.len()));
    // Each number comes from one rank, and adding the others' zeros is exact in any order.
    if shares.ranks > 1 {
        driver.all_reduce(tally, tally_size(chunks))?;
    }
    let arguments =
        [tally, chunks as u64, real(clip.unwrap_or(f32::INFINITY)), buffers.status.address()];
    driver
        .launch(StreamId::Network, &Launch::new("check_gradient", [1, 1], 256).with(arguments))?;
    if shares.ranks > 1 {
        driver.launch(StreamId::Network, &Launch::zero(tally, 4 * tally_size(chunks)))?;
    }
    Ok(())
}

/// Applies `update` to the rank's share of a bucket, zeroes its gradients, and fetches the others'
/// shares.
pub(super) fn apply(sums: Sums, update: &Update, bucket: usize) -> Result<()> {
    let Sums { driver, buffers, shares, .. } = sums;
    let launch = |launch: Launch| driver.launch(StreamId::Network, &launch);
    let copies = |start: usize| match buffers.weight_copies.address() {
        0 => 0,
        address => address + 2 * start as u64,
    };
    let (own, before) = (shares.share(bucket, shares.rank), shares.owned_before(bucket));
    for [flat, packed] in shares.pieces(own.clone()) {
        for group in &update.ranges {
            let Some(part) = overlap(&flat, &group.range) else { continue };
            let gradient = packed.start + (part.start - flat.start);
            let moment = before + (gradient - own.start);
            // A parameter is followed by zeros up to the next one, and Adam leaves zeros as they are.
            let count = part.len().next_multiple_of(4);
            launch(
                Launch::over("adam", count / 4)
                    .with([buffers.weights.float(part.start), buffers.gradients.float(gradient)])
                    .with(buffers.moments.each_ref().map(|moments| moments.float(moment)))
                    .with([copies(part.start), count as u64, buffers.status.address()])
                    .with([real(update.rate)])
                    .with(update.betas.map(real))
                    .with(update.corrections(group).map(real))
                    .with([real(update.epsilon)]),
            )?;
        }
    }
    sums.gather(bucket)?;
    if copies(0) != 0 {
        for [flat, _] in shares.foreign(bucket).flat_map(|part| shares.pieces(part)) {
            launch(Launch::narrow(
                buffers.weights.float(flat.start),
                copies(flat.start),
                flat.len(),
            ))?;
        }
    }
    Ok(())
}

/// Waits for the oldest step under way.
pub(super) fn collect(driver: &dyn Driver) -> Result<Report> {
    let mut status = StepStatus::zeroed();
    driver.collect(bytemuck::bytes_of_mut(&mut status))?;
    Ok(Report { readings: Readings::new(&status.meters), gradient_norm: status.norm })
}
