//! The plain beam, which follows the model alone.

use super::hypotheses::{Ended, Frontier, Hypothesis, Offer, Prefix};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Search {
    /// The beam size is at least 1, which is greedy search.
    pub beam: usize,
    /// α in the penalty ((5 + length) / 6)^α, by which a log-probability is divided.
    pub length_penalty: f32,
}

/// Each hypothesis that ends narrows the beam by one, so a beam of one is greedy search.
pub(super) struct Beam {
    /// The likeliest comes first.
    live: Vec<Prefix>,
    /// How many hypotheses may still end.
    width: usize,
    ended: Ended,
    limit: usize,
    length_penalty: f32,
    eos: u32,
}

impl Beam {
    pub fn new(search: Search, limit: usize, hypotheses: usize, eos: u32) -> Self {
        let Search { beam: width, length_penalty } = search;
        let (live, ended) = (vec![Prefix::default()], Ended::new(hypotheses));
        Self { live, width, ended, limit, length_penalty, eos }
    }

    /// The prefix's last token is `<eos>`, unless it has reached the limit.
    fn end(&mut self, Prefix { mut tokens, log_probability, .. }: Prefix) {
        self.width -= 1;
        let score = self.score(log_probability, tokens.len());
        let is_cut_off = tokens.pop_if(|last| *last == self.eos).is_none();
        self.ended.add(Hypothesis { tokens, log_probability, score, is_cut_off });
    }

    /// Whether no live prefix can still be kept, even if all its further tokens are certain.
    fn is_decided(&self) -> bool {
        self.live.first().is_some_and(|leader| {
            let lengths = [leader.tokens.len() + 1, self.limit];
            let scores = lengths.map(|length| self.score(leader.log_probability, length));
            !scores.into_iter().any(|score| self.ended.admits(score))
        })
    }

    fn score(&self, log_probability: f32, length: usize) -> f32 {
        log_probability / ((5.0 + length as f32) / 6.0).powf(self.length_penalty)
    }
}

impl Frontier for Beam {
    fn live(&mut self) -> &mut Vec<Prefix> {
        &mut self.live
    }

    fn asked(&self) -> Vec<Vec<u32>> {
        vec![Vec::new(); self.live.len()]
    }

    fn advance(&mut self, offers: impl Iterator<Item = Offer>) {
        let parents = std::mem::take(&mut self.live);
        let mut choices = Vec::new();
        for (parent, Offer { likeliest, cache_row, .. }) in parents.iter().zip(offers) {
            choices.extend(likeliest.into_iter().map(|next| {
                (parent.log_probability + next.log_probability, parent, next, cache_row)
            }));
        }
        choices.sort_by(|a, b| b.0.total_cmp(&a.0));
        choices.truncate(self.width);

        for (_, parent, next, cache_row) in choices {
            let prefix = parent.extended(next, cache_row);
            if next.token == self.eos || prefix.tokens.len() == self.limit {
                self.end(prefix);
            } else {
                self.live.push(prefix);
            }
        }
        if self.is_decided() {
            self.live.clear();
        }
    }

    fn into_ended(self) -> Vec<Hypothesis> {
        self.ended.best
    }
}
