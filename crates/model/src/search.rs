//! Batched beam search over a key-value cache, for one model or an ensemble.

mod batch;
mod beam;
mod constrained;
mod hypotheses;
mod member;
mod steps;

use std::cmp::Reverse;

use mmt_ops::{Engine, MAX_ROW, Result};
use mmt_spec::Row;

use self::batch::Batch;
pub use self::batch::StepSize;
use self::beam::Beam;
pub use self::beam::Search;
use self::constrained::ConstrainedBeam;
pub use self::constrained::{Constraint, Verdict};
use self::hypotheses::Frontier;
pub use self::hypotheses::{Goal, Hypothesis};
pub use self::member::Member;
use self::steps::Steps;
use crate::Model;

/// One or more models of one vocabulary, which search together.
///
/// The first proposes each step's tokens, and a token's log-probability is the mean of all the
/// models'. What a row gives does not depend on the other rows, and any number of rows fit in
/// bounded memory.
pub struct Ensemble<'a> {
    /// There is at least one.
    pub members: Vec<Member<'a>>,
    pub step: StepSize,
}

impl<'a> Ensemble<'a> {
    /// One model, on an engine that holds its weights.
    pub fn of(model: &'a Model, engine: &'a mut dyn Engine) -> Self {
        Self { members: vec![Member::new(model, engine)], step: StepSize::LARGE }
    }

    /// Gives the best hypotheses of each goal, best first. An empty utterance has none.
    pub fn search(&mut self, goals: &[Goal], search: Search) -> Result<Vec<Vec<Hypothesis>>> {
        assert!(search.beam > 0, "a beam holds at least one hypothesis");
        let eos = self.members[0].model.config().special_tokens.eos;
        self.run(goals, search.beam, search.beam, |at, limit| {
            Beam::new(search, limit, goals[at].hypotheses, eos)
        })
    }

    /// Gives only hypotheses that meet their goal's constraint, from a beam of `width`.
    pub fn search_constrained(
        &mut self,
        goals: &[Goal],
        constraints: &[impl Constraint],
        width: usize,
    ) -> Result<Vec<Vec<Hypothesis>>> {
        assert_eq!(goals.len(), constraints.len());
        let eos = self.members[0].model.config().special_tokens.eos;
        self.run(goals, width, width.div_ceil(2), |at, limit| {
            ConstrainedBeam::new(&constraints[at], width, limit, goals[at].hypotheses, eos)
        })
    }

    /// `open` makes the beam of a goal, given its index and its limit. A beam holds at most
    /// `width` prefixes, and each prefix is offered its `k` likeliest tokens.
    fn run<B: Frontier>(
        &mut self,
        goals: &[Goal],
        width: usize,
        k: usize,
        open: impl Fn(usize, usize) -> B,
    ) -> Result<Vec<Vec<Hypothesis>>> {
        let longest = |row: &Row| {
            let given = self.members.iter().map(|it| it.model.source_size(row).targets);
            MAX_ROW - given.max().unwrap_or(0)
        };
        let mut queue: Vec<_> = (goals.iter().enumerate())
            .filter(|(_, goal)| !goal.row.utterance.is_empty())
            .map(|(at, goal)| (at, Goal { limit: goal.limit.min(longest(goal.row)), ..*goal }))
            .collect();
        // Sentences of one length end at about the same step, which keeps the batches full. The
        // longest go first, so that the engine's memory need not grow again.
        queue.sort_by_key(|(_, goal)| Reverse(goal.limit));

        let mut found = vec![Vec::new(); goals.len()];
        let mut queue = queue.into_iter().filter(|(_, goal)| (goal.is_wanted)()).peekable();
        while queue.peek().is_some() {
            let (mut batch, mut places) =
                (Batch::new(self.members.len(), width, self.step), Vec::new());
            while let Some((at, _)) = queue.next_if(|&(_, goal)| batch.admit(&self.members, goal)) {
                places.push(at);
            }
            let mut beams: Vec<_> =
                places.iter().zip(batch.goals()).map(|(&at, goal)| open(at, goal.limit)).collect();
            Steps::begin(&mut self.members, &batch)?.finish(&mut beams, batch.goals(), k)?;
            places.into_iter().zip(beams).for_each(|(at, beam)| found[at] = beam.into_ended());
        }
        Ok(found)
    }
}

impl Model {
    /// The best translation of each row, in order, by an `engine` that holds this model's weights.
    ///
    /// A translation is empty only if its utterance is, and at most twice as long as that plus 20
    /// tokens.
    pub fn translate(
        &self,
        engine: &mut dyn Engine,
        rows: &[Row],
        search: Search,
    ) -> Result<Vec<Hypothesis>> {
        self.translate_within(engine, rows, search, |tokens| 2 * tokens + 20)
    }

    /// Translates as [`Self::translate`] does. Given an utterance's length, `limit` says how many
    /// tokens to generate at most, `<eos>` included.
    pub fn translate_within(
        &self,
        engine: &mut dyn Engine,
        rows: &[Row],
        search: Search,
        limit: impl Fn(usize) -> usize,
    ) -> Result<Vec<Hypothesis>> {
        let goals: Vec<_> = (rows.iter())
            .map(|row| Goal {
                row,
                limit: limit(row.utterance.len()),
                hypotheses: 1,
                is_wanted: &|| true,
            })
            .collect();
        let found = Ensemble::of(self, engine).search(&goals, search)?;
        Ok(found.into_iter().map(|best| best.into_iter().next().unwrap_or_default()).collect())
    }
}
