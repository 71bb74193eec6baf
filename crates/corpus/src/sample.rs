//! The samples and batches of a loss, as a pure function of the step.

mod contrast;
mod discrimination;
mod negatives;
mod passages;
mod pool;
mod schedule;
mod slots;
mod translation;

use mmt_dialogue::random::{hash, mix};
use mmt_dialogue::{Error, Result, Side};
use mmt_spec::{MAX_TARGET_TOKENS, MAX_UTTERANCE_TOKENS, Objective, Row, TrainLoss, TrainTask};

use self::{contrast::Task, discrimination::Discriminations};
use self::{pool::Pool, translation::Translations};
use crate::{Corpus, Window};

/// Everything besides the data that decides a loss's batches.
#[derive(Clone, Copy, Debug)]
pub struct Sampling<'a> {
    pub seed: u64,
    pub stage: &'a str,
    pub loss: &'a str,
    pub objective: Objective,
    /// The most tokens in one shard.
    pub tokens: usize,
    pub shards: usize,
    pub window: Window,
}

impl<'a> Sampling<'a> {
    pub fn new(task: &'a TrainTask, loss: &'a TrainLoss) -> Self {
        Self {
            seed: task.seed,
            stage: &task.stage,
            loss: &loss.name,
            objective: loss.objective,
            tokens: loss.tokens,
            shards: task.shards,
            window: task.context.into(),
        }
    }

    fn key(&self) -> u64 {
        mix(mix(self.seed, hash(self.stage)), hash(self.loss))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Translation<'a> {
    pub row: Row<'a>,
    /// The tokens to write, without `<bos>` and `<eos>`.
    pub target: &'a [u32],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Discrimination<'a> {
    pub row: Row<'a>,
    pub positive: bool,
    pub side: Side,
}

/// What one loss puts in one shard. It may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Batch<'a> {
    Translation(Vec<Translation<'a>>),
    Discrimination(Vec<Discrimination<'a>>),
}

/// What one loss puts in all the shards of an update. It never has zero samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// It counts each sentence's `<eos>`, and is 0 for a discrimination loss.
    pub target_tokens: u64,
    /// The samples of each side, by [`Side::index`]. Translations count as [`Side::Source`].
    pub samples: [u64; 2],
}

/// Finds the batch of any step and shard, in any order, for one loss.
pub struct Sampler {
    samples: Samples,
    summary: String,
}

enum Samples {
    Translation(Translations),
    Discrimination(Discriminations),
}

impl Sampler {
    /// Pools the samples of `corpora`. It is an error if there are none.
    pub fn new(sampling: &Sampling, corpora: &[Corpus]) -> Result<Self> {
        Self::within(sampling, corpora, [MAX_UTTERANCE_TOKENS, MAX_TARGET_TOKENS])
    }

    /// As [`Sampler::new`], for a model whose prompts take part of each row. A translation may have
    /// at most `max_tokens` on the source and on the target side.
    pub fn within(sampling: &Sampling, corpora: &[Corpus], max_tokens: [usize; 2]) -> Result<Self> {
        let names: Vec<_> = corpora.iter().map(Corpus::name).collect();
        let loss = format!("loss {} of stage {}", sampling.loss, sampling.stage);
        let samples = Pool::new(corpora).and_then(|pool| match sampling.objective {
            Objective::Translate { turns } => {
                Translations::new(pool, turns, sampling, max_tokens).map(Samples::Translation)
            }
            Objective::Utterance { sides, .. } => {
                Discriminations::new(pool, Task::Utterance, sides, sampling)
                    .map(Samples::Discrimination)
            }
            Objective::Speaker { sides, .. } => {
                Discriminations::new(pool, Task::Speaker, sides, sampling)
                    .map(Samples::Discrimination)
            }
        });
        let samples = samples.map_err(|cause| {
            Error::invalid(format_args!("{loss} has no samples in {}: {cause}", names.join(", ")))
        })?;
        let summary = match &samples {
            Samples::Translation(samples) => format!("{loss}: {samples}"),
            Samples::Discrimination(samples) => format!("{loss}: {samples}"),
        };
        Ok(Self { samples, summary })
    }

    /// `step` is the stage's own, from 1, and `shard` counts from 0.
    pub fn batch(&self, step: u64, shard: usize) -> Batch<'_> {
        match &self.samples {
            Samples::Translation(samples) => Batch::Translation(samples.batch(step, shard)),
            Samples::Discrimination(samples) => Batch::Discrimination(samples.batch(step, shard)),
        }
    }

    /// Builds no batch: it costs one look-up a shard.
    pub fn totals(&self, step: u64) -> Totals {
        match &self.samples {
            Samples::Translation(samples) => samples.totals(step),
            Samples::Discrimination(samples) => samples.totals(step),
        }
    }

    /// How many steps visit every sample once. With two sides, that of the larger.
    pub fn steps_per_epoch(&self) -> u64 {
        match &self.samples {
            Samples::Translation(samples) => samples.steps_per_epoch(),
            Samples::Discrimination(samples) => samples.steps_per_epoch(),
        }
    }

    /// A line for the log: how many samples there are, and what was left out.
    pub fn summary(&self) -> &str {
        &self.summary
    }
}

/// The samples on which a discrimination head is validated: the same for every seed and stage,
/// half of them positive. Empty for translation, or if the corpora cannot serve the objective.
pub fn held_out(
    corpora: &[Corpus],
    objective: Objective,
    context_turns: usize,
) -> Vec<Discrimination<'_>> {
    let (task, sides) = match objective {
        Objective::Translate { .. } => return Vec::new(),
        Objective::Utterance { sides, .. } => (Task::Utterance, sides),
        Objective::Speaker { sides, .. } => (Task::Speaker, sides),
    };
    let of_corpus = |corpus| discrimination::held_out(corpus, task, sides, context_turns);
    corpora.iter().flat_map(of_corpus).collect()
}
