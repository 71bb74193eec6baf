//! The beam whose hypotheses all meet a constraint.
//!
//! A required token is often unlikely, so a plain beam would put it off to the end. As in dynamic
//! beam allocation (Post and Vilar, 2018), prefixes therefore compete only within a bank of those
//! that have met as many requirements, and the banks take turns at the beam's places.
//!
//! A prefix that takes a required token against the model's choice is bound to finish that
//! requirement. It pays for the first token alone, which shows whether the place is right. The
//! others would cost about the same anywhere, and would push a long requirement out of the beam.
//!
//! Scores have no length penalty here. It would divide what the required tokens cost, and so reward
//! a translation for saying everything twice. The constraint charges for ending too soon instead.

use std::collections::HashMap;

use mmt_ops::Candidate;

use super::hypotheses::{Ended, Frontier, Hypothesis, Offer, Prefix};

/// Where there are more banks than places, a prefix is credited so much for each requirement that
/// it has paid for, since the others still have to.
const CREDIT: f32 = 5.0;

/// Says what a translation must hold, and what it may not.
///
/// The search is sure to find a translation if two rules hold. Where something is missing, one of
/// the wanted tokens leaves less missing. Where nothing is, `<eos>` is allowed.
pub trait Constraint {
    /// The [`Verdict::missing`] of an empty translation.
    fn missing(&self) -> usize;

    /// The tokens that would write more of what `prefix` lacks.
    fn wanted(&self, prefix: &[u32]) -> Vec<u32>;

    /// Judges each of the `next` tokens after `prefix`, and gives `None` for one that is forbidden.
    /// The model's own choice comes first, and `<eos>` is always among them.
    fn judge(&self, prefix: &[u32], next: &[u32]) -> Vec<Option<Verdict>>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    /// How many requirements are met with this token.
    pub met: usize,
    /// The most tokens that must still be written after this one, not counting `<eos>`.
    pub missing: usize,
    /// This is taken from the score, to steer the search. It is not negative.
    pub cost: f32,
    /// About what it will cost to finish a requirement that this token has begun or carried on.
    pub cost_ahead: f32,
}

pub(super) struct ConstrainedBeam<'a, C> {
    constraint: &'a C,
    live: Vec<Prefix>,
    /// There is one for each live prefix.
    states: Vec<State>,
    width: usize,
    ended: Ended,
    limit: usize,
    eos: u32,
}

#[derive(Clone, Copy, Default)]
struct State {
    met: usize,
    missing: usize,
    /// The log-probability, without what was waived and less what the constraint has charged.
    score: f32,
    is_bound: bool,
}

/// A way to carry on a live prefix.
struct Choice<'a> {
    parent: &'a Prefix,
    next: Candidate,
    cache_row: u32,
    state: State,
    /// The score, less any cost that it can no longer avoid.
    outlook: f32,
}

impl<'a, C: Constraint> ConstrainedBeam<'a, C> {
    pub fn new(constraint: &'a C, width: usize, limit: usize, hypotheses: usize, eos: u32) -> Self {
        let (live, ended) = (vec![Prefix::default()], Ended::new(hypotheses));
        let states = vec![State { missing: constraint.missing(), ..State::default() }];
        Self { constraint, live, states, width, ended, limit, eos }
    }

    /// Ends the prefix if it may end, and gives the ways in which it may go on.
    fn choices<'p>(&mut self, parent: &'p Prefix, before: State, offer: Offer) -> Vec<Choice<'p>> {
        let Offer { likeliest, asked, cache_row } = offer;
        let is_likely = |token: u32| likeliest.iter().any(|next| next.token == token);
        let forced = asked.iter().filter(|next| !is_likely(next.token));
        let candidates: Vec<_> = likeliest.iter().chain(forced).copied().collect();
        let tokens: Vec<_> = candidates.iter().map(|next| next.token).collect();
        let verdicts = self.constraint.judge(&parent.tokens, &tokens);
        let (end, mut allowed): (Vec<_>, Vec<_>) = (candidates.into_iter().zip(verdicts))
            .filter_map(|(next, verdict)| Some((next, verdict?)))
            .partition(|(next, _)| next.token == self.eos);

        // Whatever else a model wrote after it had meant to end would be padding.
        let is_done = likeliest.first().is_some_and(|best| best.token == self.eos);
        let must_advance = before.is_bound || (is_done && before.missing > 0);
        allowed.retain(|(next, verdict)| {
            // A prefix goes on only while it has room for what it lacks and for `<eos>`.
            let has_room = parent.tokens.len() + verdict.missing + 2 <= self.limit;
            let advances = verdict.missing < before.missing;
            has_room && (advances || (!must_advance && is_likely(next.token)))
        });
        if let Some((end, verdict)) = end.first()
            && (is_likely(self.eos) || allowed.is_empty())
        {
            self.ended.add(Hypothesis {
                tokens: parent.tokens.clone(),
                log_probability: parent.log_probability + end.log_probability,
                score: before.score + end.log_probability - verdict.cost,
                is_cut_off: !is_likely(self.eos) && parent.tokens.len() + 1 == self.limit,
            });
        }

        let best = allowed.iter().map(|(next, _)| next.log_probability).fold(f32::MIN, f32::max);
        let waived = if before.is_bound { best } else { 0.0 };
        let choice = |(next, verdict): (Candidate, Verdict)| {
            let Verdict { met, missing, cost, cost_ahead } = verdict;
            let is_forced = must_advance || !is_likely(next.token);
            let is_bound = is_forced && met <= before.met && missing > 0;
            let score = before.score + (next.log_probability - waived) - cost;
            let outlook = if is_bound { score - cost_ahead } else { score };
            Choice {
                parent,
                next,
                cache_row,
                state: State { met, missing, score, is_bound },
                outlook,
            }
        };
        allowed.into_iter().map(choice).collect()
    }
}

impl<C: Constraint> Frontier for ConstrainedBeam<'_, C> {
    fn live(&mut self) -> &mut Vec<Prefix> {
        &mut self.live
    }

    fn asked(&self) -> Vec<Vec<u32>> {
        let asked = |prefix: &Prefix| [self.constraint.wanted(&prefix.tokens), vec![self.eos]];
        self.live.iter().map(|prefix| asked(prefix).concat()).collect()
    }

    fn advance(&mut self, offers: impl Iterator<Item = Offer>) {
        let (parents, states) = (std::mem::take(&mut self.live), std::mem::take(&mut self.states));
        let mut choices = Vec::new();
        for ((parent, state), offer) in parents.iter().zip(states).zip(offers) {
            choices.extend(self.choices(parent, state, offer));
        }
        // Scores only fall from here on.
        if !choices.iter().any(|choice| self.ended.admits(choice.state.score)) {
            return;
        }

        // The best of each bank come first, then the second best, and so on.
        let bank = |choice: &Choice| 2 * choice.state.met + usize::from(choice.state.is_bound);
        let value = |choice: &Choice| choice.outlook + CREDIT * bank(choice).div_ceil(2) as f32;
        choices.sort_by(|a, b| value(b).total_cmp(&value(a)));
        let mut sizes = HashMap::new();
        let mut ranked: Vec<_> = (choices.into_iter())
            .map(|choice| {
                let size = sizes.entry(bank(&choice)).or_insert(0_usize);
                *size += 1;
                (*size, choice)
            })
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        for (_, Choice { parent, next, cache_row, state, .. }) in
            ranked.into_iter().take(self.width)
        {
            self.live.push(parent.extended(next, cache_row));
            self.states.push(state);
        }
    }

    fn into_ended(self) -> Vec<Hypothesis> {
        self.ended.best
    }
}
