//! What every back end offers.

use std::ops::Range;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use crate::{Checksum, Memory, Reading, Readings, Result, Saving, Tape, Tracer};

/// One rank's copy of a model, on one device. It stays on the thread that opened it.
pub trait Engine {
    /// Sets a flat buffer, which starts as zeros. The moments of frozen parameters stay zeros.
    fn load(&mut self, part: Part, values: &[f32]) -> Result<()>;

    /// Copies a flat buffer out, as it is after every step given so far. One of several GPUs has only
    /// its own share of the moments, and gives zeros for the rest.
    fn save(&mut self, part: Part) -> Result<Vec<f32>>;

    /// Starts to copy a whole flat buffer to rank 0, for which `is_first` is set. Every rank must call
    /// it, and no other gets anything. Later steps do not change the copy.
    fn start_saving(&mut self, part: Part, is_first: bool) -> Result<Option<Saving>> {
        let values = is_first.then(|| self.save(part)).transpose()?;
        Ok(values.map(|values| Box::new(move || Ok(values)) as Saving))
    }

    /// Sums up what every rank should hold alike of a flat buffer.
    fn checksum(&mut self, part: Part) -> Result<Checksum> {
        Ok(Checksum::of(&self.save(part)?))
    }

    /// Runs this rank's shards, at least one, sums the gradients of all ranks, and applies Adam.
    /// A shard is any number of tapes, whose losses add up. Among several ranks, each must have the
    /// same number of shards in every step.
    ///
    /// A GPU runs behind its host, so the reports are those of the steps that have ended since
    /// the last call, oldest first. Ranks that make the same calls get a report from the same one.
    /// Once a gradient is not finite, no update is applied again.
    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>>;

    /// Sets what this rank adds to [`crate::Meter::VOTES`] in the next step, which is otherwise nothing.
    fn vote(&mut self, votes: Reading) -> Result<()>;

    /// Has the next steps note their kernels on `tracer`, in place of the tracer before it. That one
    /// has all its spans once this returns. The reference notes none.
    fn trace(&mut self, _tracer: Tracer) -> Result<()> {
        Ok(())
    }

    /// Waits for the steps under way, and gives their reports.
    fn flush(&mut self) -> Result<Vec<Report>>;

    /// One shard's flat gradient and losses, with no update and no other rank.
    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)>;

    /// Makes room for `memory`'s matrices, and has the next tapes use its slot. What that slot holds
    /// is lost if its size changes. The other slots keep theirs.
    fn reserve(&mut self, memory: &Memory) -> Result<()>;

    /// Runs a tape forward only, on this rank alone.
    fn infer(&mut self, tape: &Tape) -> Result<Inference>;

    /// Replaces a few values by their sums over the ranks, which must all call it.
    fn sum_values(&mut self, values: &mut [f32]) -> Result<()>;

    /// How long the steps that have ended waited for the other ranks and the network, in all.
    fn waited(&self) -> Duration {
        Duration::ZERO
    }

    /// The most GPU memory that it has held, where it keeps count.
    fn peak_device_bytes(&self) -> Option<usize> {
        None
    }
}

/// A flat buffer, as planned by a [`crate::Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Weights,
    FirstMoments,
    SecondMoments,
}

/// One step of Adam: w -= rate · m̂ / (√v̂ + epsilon).
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub rate: f32,
    pub betas: [f32; 2],
    pub epsilon: f32,
    /// A gradient whose norm is larger is scaled down to this.
    pub clip: Option<f32>,
    /// Every parameter that the tapes use, with neighbours of one step count merged. Frozen ones
    /// are passed over.
    pub ranges: Vec<ParamGroup>,
}

/// Whole parameters whose moments have taken the same number of steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamGroup {
    pub range: Range<usize>,
    /// The count includes this step, so it is at least 1.
    pub steps: u64,
}

impl Update {
    /// What turns the moments of `group` into m̂ and v̂.
    pub(crate) fn corrections(&self, group: &ParamGroup) -> [f32; 2] {
        self.betas.map(|beta| (1.0 / (1.0 - f64::from(beta).powf(group.steps as f64))) as f32)
    }
}

/// What a step measured, over all shards of all ranks.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub readings: Readings,
    /// It is measured before clipping. If it is not finite, the update was not applied.
    pub gradient_norm: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inference {
    pub readings: Readings,
    /// [`Tape::top_k`] leaves `k` for each row, best first, and the lower token first in a tie.
    pub candidates: Vec<Candidate>,
    /// [`Tape::top_k_asking`] leaves the log-probabilities that it was asked for, row by row.
    pub asked: Vec<f32>,
    /// Each [`Tape::export`] leaves its value here, row by row.
    pub exports: Vec<Vec<f32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Candidate {
    pub token: u32,
    pub log_probability: f32,
}
