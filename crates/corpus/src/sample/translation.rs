//! The samples of a `translate` loss.

use std::collections::BTreeMap;
use std::fmt;

use mmt_dialogue::Side;
use mmt_dialogue::random::mix;
use mmt_spec::Turns;

use super::passages::{self, Passage, happens};
use super::schedule::{Schedule, Size};
use super::{Sampling, Totals, Translation, pool::Pool};
use crate::shards::{Class, Flag};
use crate::{Reading, StoredTurn, Window};

pub(super) struct Translations {
    pool: Pool,
    classes: Classes,
    schedule: Schedule,
    window: Window,
    untranslated: usize,
    too_long: usize,
}

/// The members of the schedule's classes.
enum Classes {
    /// Each class has the place of its corpus in the pool.
    Turns(Vec<(usize, Class)>),
    Passages(Vec<Vec<Passage>>),
}

impl Translations {
    /// The error says why there are no samples.
    pub fn new(
        pool: Pool,
        turns: Turns,
        sampling: &Sampling,
        [max_source, max_target]: [usize; 2],
    ) -> Result<Self, String> {
        let (mut classes, mut sizes) = (Vec::new(), Vec::new());
        let (mut untranslated, mut too_long) = (0, 0);
        let fits = |source: usize, target: usize| {
            source <= max_source && target <= max_target && source.max(target) < sampling.tokens
        };
        for (corpus, class) in pool.classes() {
            if turns == Turns::Spoken && class.spoken == 0 {
                continue;
            }
            let ([source, target], count) =
                (class.tokens.map(|n| n as usize), class.count as usize);
            if source == 0 || target == 0 {
                untranslated += count;
            } else if !fits(source, target) {
                too_long += count;
            } else {
                // Each side ends in `<eos>`.
                sizes.push(([source + 1, target + 1], count));
                classes.push((corpus, class));
            }
        }

        if classes.is_empty() {
            let [source, target] = [Side::Source, Side::Target].map(|side| pool.language(side));
            return Err(if too_long > 0 {
                format!("every pair is too long for a row or for `tokens: {}`", sampling.tokens)
            } else if untranslated > 0 || turns == Turns::All {
                format!("no turn that it takes has text in both {source} and {target}")
            } else {
                format!("no turn is spoken in {source}; `turns: all` takes the others too")
            });
        }
        let mut classes = Classes::Turns(classes);
        if sampling.window.reading == Reading::Both {
            let is_sample = |turn: StoredTurn| {
                let (source, target) = (turn.tokens(Side::Source).len(), turn.target().len());
                let is_taken = turns == Turns::All || turn.is(Flag::Spoken);
                is_taken
                    && !turn.is(Flag::Dropped)
                    && source.min(target) > 0
                    && fits(source, target)
            };
            let mut by_size = BTreeMap::<Size, Vec<Passage>>::new();
            for (place, corpus) in pool.corpora.iter().enumerate() {
                for passage in passages::cut(corpus, place, sampling, &is_sample) {
                    by_size.entry(passage.size(corpus)).or_default().push(passage);
                }
            }
            sizes = by_size.iter().map(|(&size, members)| (size, members.len())).collect();
            classes = Classes::Passages(by_size.into_values().collect());
        }
        let schedule = Schedule::new(&sizes, sampling.tokens, sampling.shards, sampling.key());
        Ok(Self { pool, classes, schedule, window: sampling.window, untranslated, too_long })
    }

    pub fn batch(&self, step: u64, shard: usize) -> Vec<Translation<'_>> {
        let sample = |(class, rank): (usize, usize)| match &self.classes {
            Classes::Turns(classes) => {
                let (corpus, class) = &classes[class];
                let turn = self.pool.corpora[*corpus].member(class, rank);
                let key =
                    mix(mix(self.schedule.epoch_key(step), *corpus as u64), turn.index as u64);
                let window = if happens(self.window.dropout, key) { 0.into() } else { self.window };
                Translation { row: turn.source_row(window), target: turn.target() }
            }
            Classes::Passages(classes) => {
                let passage = classes[class][rank];
                passage.sample(&self.pool.corpora[passage.corpus])
            }
        };
        self.schedule.shard(step, shard).map(sample).collect()
    }

    pub fn totals(&self, step: u64) -> Totals {
        let (samples, target_tokens) = self.schedule.totals(step);
        Totals { target_tokens, samples: [samples, 0] }
    }

    pub fn steps_per_epoch(&self) -> u64 {
        self.schedule.steps_per_epoch()
    }
}

impl fmt::Display for Translations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "samples: {}; steps an epoch: {}",
            self.schedule.examples(),
            self.steps_per_epoch()
        )?;
        if self.too_long > 0 {
            write!(f, "; dropped as too long: {}", self.too_long)?;
        }
        if self.untranslated > 0 {
            write!(f, "; left out for want of a translation: {}", self.untranslated)?;
        }
        Ok(())
    }
}
