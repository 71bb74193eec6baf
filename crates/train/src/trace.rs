//! Traces a few steps of every rank.

mod file;

use std::ops::RangeInclusive;
use std::path::Path;
use std::thread;
use std::time::Instant;

use mmt_ops::Tracer;
use mmt_spec::StepMetrics;

use self::file::Slice;
use crate::recipe::Step;
use crate::trainer::Trainer;
use crate::{RankId, Result, disk};

/// How many bytes the ranks hand on at once.
const CHUNK: usize = 1 << 16;

/// One rank's part of a trace. Every rank has the same steps.
pub(crate) struct Trace {
    steps: RangeInclusive<u64>,
    tracer: Tracer,
}

impl Trace {
    /// Chooses among the steps that are `left` to run. If they are too few, the last are traced.
    pub fn new(
        mmt_spec::Trace { after, steps }: mmt_spec::Trace,
        left: &RangeInclusive<u64>,
    ) -> Self {
        let last = left.start().saturating_add(after).saturating_add(steps - 1).min(*left.end());
        let first = (last + 1).saturating_sub(steps).max(*left.start());
        Self { steps: first..=last, tracer: Tracer::recording() }
    }

    /// Runs `build` for a step, on a builder's thread.
    pub fn build(trace: Option<&Self>, number: u64, build: impl FnOnce() -> Step) -> Step {
        let Some(trace) = trace.filter(|trace| trace.steps.contains(&number)) else {
            return build();
        };
        let describe = || ["Build the tapes".into(), format!("step {number}")];
        trace.tracer.time_on(thread::current().name().unwrap_or_default(), describe, build)
    }

    /// [`Trainer::step`], which is traced if it is one of the trace's.
    pub fn step(
        trace: Option<&Self>,
        trainer: &mut Trainer,
        step: Step,
    ) -> Result<Vec<StepMetrics>> {
        let number = step.number;
        let Some(trace) = trace.filter(|trace| trace.steps.contains(&number)) else {
            return trainer.step(step);
        };
        if number == *trace.steps.start() {
            trainer.trace(trace.tracer.clone())?;
        }
        let describe = || ["Step".into(), format!("step {number}")];
        trace.tracer.time_on(Tracer::ENGINE, describe, || trainer.step(step))
    }

    pub fn last_step(&self) -> u64 {
        *self.steps.end()
    }

    /// Has rank 0 write every rank's spans to `path`. They must all call it, after a flush.
    pub fn finish(&self, trainer: &mut Trainer, id: RankId, path: &Path) -> Result<()> {
        trainer.trace(Tracer::default())?;
        // The ranks leave a sum at about the same moment, whatever their machines' clocks say.
        trainer.sum_values(&mut [0.0])?;
        let now = Instant::now();
        let own: Vec<_> =
            self.tracer.take().into_iter().map(|span| Slice::new(span, now)).collect();
        let json = serde_json::to_vec(&own).expect("slices are plain data");
        let mut ranks = vec![own];
        for sender in 1..id.ranks {
            let json = broadcast(trainer, if sender == id.rank { &json } else { &[] })?;
            if id.is_first() {
                ranks.push(serde_json::from_slice(&json).expect("a rank sends what it serialised"));
            }
        }
        if id.is_first() { disk::write(path, file::json(&ranks)) } else { Ok(()) }
    }
}

/// Gives all ranks the `text` of the one that has any, by summing it with the others' zeros.
fn broadcast(trainer: &mut Trainer, text: &[u8]) -> Result<Vec<u8>> {
    let mut received = Vec::new();
    loop {
        let mut chunk = vec![0.0; CHUNK];
        chunk
            .iter_mut()
            .zip(text.iter().skip(received.len()))
            .for_each(|(to, &byte)| *to = byte.into());
        trainer.sum_values(&mut chunk)?;
        received.extend(chunk.iter().map(|&byte| byte as u8).take_while(|&byte| byte != 0));
        if chunk[CHUNK - 1] == 0.0 {
            return Ok(received);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_come_after_the_first_ones_or_else_last() {
        let steps = |after, left| Trace::new(mmt_spec::Trace { after, steps: 3 }, &left).steps;
        assert_eq!(steps(10, 1..=100), 11..=13);
        assert_eq!(steps(0, 1..=100), 1..=3);
        assert_eq!(steps(10, 51..=100), 61..=63);
        assert_eq!(steps(u64::MAX, 1..=8), 6..=8);
        assert_eq!(steps(10, 7..=8), 7..=8);
    }
}
