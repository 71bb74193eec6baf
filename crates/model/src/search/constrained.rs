//! The beam whose hypotheses all meet a constraint.
//!
//! A required token is often unlikely, so a plain beam would put it off to the end. As in dynamic
//! beam allocation (Post and Vilar, 2018), prefixes therefore compete only within a bank of those
//! that have as much left to write, and the banks take turns at the beam's places.
//!
//! Scores have no length penalty here. It would divide what the required tokens cost, and so reward
//! a translation for saying everything twice. The constraint charges for ending too soon instead.

use std::collections::HashMap;

use mmt_ops::Candidate;

use super::hypotheses::{Ended, Frontier, Hypothesis, Offer, Prefix};

/// Says what a translation must hold, and what it may not.
///
/// The search is sure to find a translation if two rules hold. Where something is missing, one of
/// the wanted tokens leaves less missing. Where nothing is, `<eos>` is allowed.
pub trait Constraint {
    /// The tokens that would write more of what `prefix` lacks.
    fn wanted(&self, prefix: &[u32]) -> Vec<u32>;

    /// Judges each of the `next` tokens after `prefix`, and gives `None` for one that is forbidden.
    /// `<eos>` is always among them.
    fn judge(&self, prefix: &[u32], next: &[u32]) -> Vec<Option<Verdict>>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// The most tokens that must still be written after this one, not counting `<eos>`.
    pub missing: usize,
    /// This is taken from the score, to steer the search. It is not negative.
    pub cost: f32,
}

pub(super) struct ConstrainedBeam<'a, C> {
    constraint: &'a C,
    live: Vec<Prefix>,
    width: usize,
    ended: Ended,
    limit: usize,
    eos: u32,
}

/// A way to carry on a live prefix.
struct Choice<'a> {
    parent: &'a Prefix,
    next: Candidate,
    cache_row: u32,
    verdict: Verdict,
}

impl Choice<'_> {
    fn score(&self) -> f32 {
        let Self { parent, next, verdict, .. } = self;
        (parent.log_probability + next.log_probability) - (parent.cost + verdict.cost)
    }
}

impl<'a, C: Constraint> ConstrainedBeam<'a, C> {
    pub fn new(constraint: &'a C, width: usize, limit: usize, hypotheses: usize, eos: u32) -> Self {
        let (live, ended) = (vec![Prefix::default()], Ended::new(hypotheses));
        Self { constraint, live, width, ended, limit, eos }
    }

    /// Ends the prefix if it may end, and gives the ways in which it may go on.
    fn choices<'p>(&mut self, parent: &'p Prefix, offer: Offer) -> Vec<Choice<'p>> {
        let Offer { likeliest: mut candidates, asked, cache_row } = offer;
        let is_end_likely = candidates.iter().any(|next| next.token == self.eos);
        for next in asked {
            if candidates.iter().all(|other| other.token != next.token) {
                candidates.push(next);
            }
        }
        let tokens: Vec<_> = candidates.iter().map(|next| next.token).collect();
        let verdicts = self.constraint.judge(&parent.tokens, &tokens);
        let (end, mut choices): (Vec<_>, Vec<_>) = (candidates.into_iter().zip(verdicts))
            .filter_map(|(next, verdict)| {
                Some(Choice { parent, next, cache_row, verdict: verdict? })
            })
            .partition(|choice| choice.next.token == self.eos);
        // A prefix goes on only while it has room for what it lacks and for `<eos>`.
        choices.retain(|choice| parent.tokens.len() + choice.verdict.missing + 2 <= self.limit);

        if let Some(end) = end.first().filter(|_| is_end_likely || choices.is_empty()) {
            self.ended.add(Hypothesis {
                tokens: parent.tokens.clone(),
                log_probability: parent.log_probability + end.next.log_probability,
                score: end.score(),
                is_cut_off: !is_end_likely && parent.tokens.len() + 1 == self.limit,
            });
        }
        choices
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
        let parents = std::mem::take(&mut self.live);
        let mut choices = Vec::new();
        for (parent, offer) in parents.iter().zip(offers) {
            choices.extend(self.choices(parent, offer));
        }
        choices.sort_by(|a, b| b.score().total_cmp(&a.score()));
        // Scores only fall from here on.
        if choices.first().is_none_or(|leader| !self.ended.admits(leader.score())) {
            return;
        }

        // The best of each bank come first, then the second best, and so on.
        let mut banks = HashMap::new();
        let mut ranked: Vec<_> = (choices.into_iter())
            .map(|choice| {
                let rank = banks.entry(choice.verdict.missing).or_insert(0_usize);
                *rank += 1;
                (*rank, choice)
            })
            .collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let kept = ranked.into_iter().take(self.width);
        self.live.extend(kept.map(|(_, Choice { parent, next, cache_row, verdict })| Prefix {
            cost: parent.cost + verdict.cost,
            ..parent.extended(next, cache_row)
        }));
    }

    fn into_ended(self) -> Vec<Hypothesis> {
        self.ended.best
    }
}
