//! The samples of a `translate` loss.

use std::fmt;

use mmt_dialogue::Side;
use mmt_spec::Turns;

use super::schedule::Schedule;
use super::{Sampling, Totals, Translation, pool::Pool};
use crate::{Window, shards::Class};

pub(super) struct Translations {
    pool: Pool,
    /// The schedule's classes, each with the place of its corpus in the pool.
    classes: Vec<(usize, Class)>,
    schedule: Schedule,
    window: Window,
    untranslated: usize,
    too_long: usize,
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
        for (corpus, class) in pool.classes() {
            if turns == Turns::Spoken && class.spoken == 0 {
                continue;
            }
            let ([source, target], count) =
                (class.tokens.map(|n| n as usize), class.count as usize);
            if source == 0 || target == 0 {
                untranslated += count;
            } else if source > max_source
                || target > max_target
                || source.max(target) + 1 > sampling.tokens
            {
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
        let schedule = Schedule::new(&sizes, sampling.tokens, sampling.shards, sampling.key());
        Ok(Self { pool, classes, schedule, window: sampling.window, untranslated, too_long })
    }

    pub fn batch(&self, step: u64, shard: usize) -> Vec<Translation<'_>> {
        let sample = |(class, rank): (usize, usize)| {
            let (corpus, class) = &self.classes[class];
            let turn = self.pool.corpora[*corpus].member(class, rank);
            Translation { row: turn.source_row(self.window), target: turn.target() }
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
