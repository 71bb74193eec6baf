//! The samples of an `utterance` or `speaker` loss. A positive and its negative share a shard.

use std::{collections::BTreeMap, fmt};

use mmt_dialogue::Side;
use mmt_spec::{MAX_ROW_TOKENS, Sides};

use super::contrast::{NoSample, PairBuilder, Task};
use super::schedule::Schedule;
use super::{Discrimination, Sampling, Totals, mix, pool::Pool};
use crate::Corpus;
use crate::corpus::StoredTurn;

fn each_of(sides: Sides) -> &'static [Side] {
    match sides {
        Sides::Source => &[Side::Source],
        Sides::Target => &[Side::Target],
        Sides::Both => &[Side::Source, Side::Target],
    }
}

pub(super) fn held_out(
    corpus: &Corpus,
    task: Task,
    sides: Sides,
    context_turns: usize,
) -> Vec<Discrimination<'_>> {
    let of_side = |&side| {
        let builder = PairBuilder::new(corpus, task, side, context_turns, MAX_ROW_TOKENS, 0);
        corpus.turns().flat_map(move |turn| builder.samples(corpus, turn, 0).ok()).flatten()
    };
    each_of(sides).iter().flat_map(of_side).collect()
}

/// The samples of one side. Each side has epochs of its own.
struct Stream {
    side: Side,
    /// Each corpus of the pool has one.
    builders: Vec<PairBuilder>,
    /// The pool's numbers for the turns in each class of the schedule.
    classes: Vec<Vec<u32>>,
    schedule: Schedule,
    too_long: usize,
}

impl Stream {
    /// The error says why there are no samples.
    fn new(
        pool: &Pool,
        task: Task,
        side: Side,
        budget: usize,
        sampling: &Sampling,
    ) -> Result<Self, String> {
        let (key, max_row_tokens) = (sampling.key(), MAX_ROW_TOKENS.min(budget / 2));
        let builders: Vec<_> = (pool.corpora.iter())
            .map(|corpus| {
                PairBuilder::new(corpus, task, side, sampling.window.turns, max_row_tokens, key)
            })
            .collect();
        let mut by_tokens = BTreeMap::<usize, Vec<u32>>::new();
        let mut too_long = 0;
        for (number, corpus, turn) in pool.turns() {
            match builders[corpus].samples(&pool.corpora[corpus], turn, 0) {
                Ok([one, other]) => {
                    by_tokens
                        .entry(one.row.tokens() + other.row.tokens())
                        .or_default()
                        .push(number);
                }
                Err(NoSample::TooLong) => too_long += 1,
                Err(NoSample::Missing) => {}
            }
        }
        if by_tokens.is_empty() {
            return Err(why_none(pool, task, side, sampling));
        }
        let sizes: Vec<_> = by_tokens.iter().map(|(&n, turns)| ([n, 0], turns.len())).collect();
        let schedule =
            Schedule::new(&sizes, budget, sampling.shards, mix(!key, side.index() as u64));
        Ok(Self { side, builders, classes: by_tokens.into_values().collect(), schedule, too_long })
    }
}

fn why_none(pool: &Pool, task: Task, side: Side, sampling: &Sampling) -> String {
    let language = pool.language(side);
    let turns = || pool.turns().map(|(_, _, turn)| turn).filter(|turn| turn.has(side));
    let sides = [Sides::Source, Sides::Target][side.index()];
    let fits_rows = |corpus| !held_out(corpus, task, sides, sampling.window.turns).is_empty();
    if sampling.window.turns == 0 {
        "it needs a stage with `context`".into()
    } else if turns().next().is_none() {
        format!("no turn has text in {language}")
    } else if turns().all(StoredTurn::is_first) {
        "it needs dialogues, and these are single sentences".into()
    } else if pool.corpora.iter().any(fits_rows) {
        format!(
            "`tokens: {}` is too few for a positive and a negative of each side",
            sampling.tokens
        )
    } else if task == Task::Utterance {
        format!("no {language} turn has both a context and a different turn in another dialogue")
    } else if turns().all(|turn| turn.speaker().is_none()) {
        "the turns have no speakers".into()
    } else {
        format!("no {language} turn comes after turns of both its own speaker and another")
    }
}

pub(super) struct Discriminations {
    pool: Pool,
    /// There is at least one.
    streams: Vec<Stream>,
    /// A side that was asked for and has no samples, and why.
    absent: Option<(Side, String)>,
}

impl Discriminations {
    /// The sides share the budget. If only one has samples, it takes all.
    pub fn new(pool: Pool, task: Task, sides: Sides, sampling: &Sampling) -> Result<Self, String> {
        let stream = |side, budget| Stream::new(&pool, task, side, budget, sampling);
        let (streams, absent) = match *each_of(sides) {
            [side] => (vec![stream(side, sampling.tokens)?], None),
            _ => match [Side::Source, Side::Target].map(|side| stream(side, sampling.tokens / 2)) {
                [Ok(source), Ok(target)] => (vec![source, target], None),
                [Ok(_), Err(why)] => {
                    (vec![stream(Side::Source, sampling.tokens)?], Some((Side::Target, why)))
                }
                [Err(why), Ok(_)] => {
                    (vec![stream(Side::Target, sampling.tokens)?], Some((Side::Source, why)))
                }
                [Err(source), Err(target)] if source == target => return Err(source),
                [Err(source), Err(target)] => return Err(format!("{source}; {target}")),
            },
        };
        Ok(Self { pool, streams, absent })
    }

    pub fn batch(&self, step: u64, shard: usize) -> Vec<Discrimination<'_>> {
        let mut batch = Vec::new();
        for Stream { builders, classes, schedule, .. } in &self.streams {
            let epoch_key = !schedule.epoch_key(step);
            for (class, rank) in schedule.shard(step, shard) {
                let (corpus, turn) = self.pool.turn(classes[class][rank]);
                let samples = builders[corpus].samples(&self.pool.corpora[corpus], turn, epoch_key);
                batch.extend(samples.ok().expect("a scheduled turn has samples in every epoch"));
            }
        }
        batch
    }

    pub fn totals(&self, step: u64) -> Totals {
        let mut totals = Totals::default();
        for stream in &self.streams {
            totals.samples[stream.side.index()] = 2 * stream.schedule.totals(step).0;
        }
        totals
    }

    pub fn steps_per_epoch(&self) -> u64 {
        self.streams.iter().map(|stream| stream.schedule.steps_per_epoch()).fold(0, u64::max)
    }
}

impl fmt::Display for Discriminations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Stream { side, schedule, .. } in &self.streams {
            write!(f, "{side} samples: {}; ", 2 * schedule.examples())?;
        }
        write!(f, "steps an epoch: {}", self.steps_per_epoch())?;
        let too_long: usize = self.streams.iter().map(|stream| 2 * stream.too_long).sum();
        if too_long > 0 {
            write!(f, "; dropped as too long: {too_long}")?;
        }
        match &self.absent {
            Some((side, why)) => write!(f, "; no {side} samples: {why}"),
            None => Ok(()),
        }
    }
}
