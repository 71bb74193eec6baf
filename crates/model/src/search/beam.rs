//! One sentence's hypotheses.

use mmt_ops::Candidate;

use super::{Hypothesis, Search};

/// Each hypothesis that ends narrows the beam by one, so a beam of one is greedy search.
pub(super) struct Beam {
    /// These all have one length, and the likeliest comes first.
    live: Vec<Prefix>,
    /// How many hypotheses may still end.
    width: usize,
    /// The best that has ended, and its score.
    best: Option<(Hypothesis, f32)>,
    limit: usize,
    length_penalty: f32,
    eos: u32,
}

/// A hypothesis that has not ended.
#[derive(Default)]
pub(super) struct Prefix {
    pub tokens: Vec<u32>,
    /// Where `<bos>` and all tokens but the last lie in the cache.
    pub cache_rows: Vec<u32>,
    log_probability: f32,
}

impl Beam {
    pub fn new(Search { beam, length_penalty }: Search, limit: usize, eos: u32) -> Self {
        Self { live: vec![Prefix::default()], width: beam, best: None, limit, length_penalty, eos }
    }

    pub fn live(&self) -> &[Prefix] {
        &self.live
    }

    pub fn into_best(self) -> Hypothesis {
        self.best.map(|(hypothesis, _)| hypothesis).unwrap_or_default()
    }

    /// Takes from `offers`, for each live prefix, its likeliest next tokens and the row in which
    /// its last token was cached. It picks none of the `banned`.
    pub fn advance<'a>(
        &mut self,
        offers: impl Iterator<Item = (&'a [Candidate], u32)>,
        banned: &[u32],
    ) {
        let parents = std::mem::take(&mut self.live);
        let mut choices = Vec::new();
        for (parent, (candidates, cache_row)) in parents.iter().zip(offers) {
            let total = |next: &Candidate| parent.log_probability + next.log_probability;
            choices
                .extend(candidates.iter().map(|next| (total(next), next.token, parent, cache_row)));
        }
        // Weights that overflow give NaN, which ranks nothing.
        choices.retain(|choice| !choice.0.is_nan() && !banned.contains(&choice.1));
        choices.sort_by(|a, b| b.0.total_cmp(&a.0));
        choices.truncate(self.width);

        for (log_probability, token, parent, cache_row) in choices {
            let length = parent.tokens.len() + 1;
            let word = (token != self.eos).then_some(token);
            let tokens = parent.tokens.iter().copied().chain(word).collect();
            if token == self.eos || length == self.limit {
                self.end(Hypothesis { tokens, log_probability }, length);
            } else {
                let cache_rows = parent.cache_rows.iter().copied().chain([cache_row]).collect();
                self.live.push(Prefix { tokens, cache_rows, log_probability });
            }
        }
        if self.is_decided() {
            self.live.clear();
        }
    }

    fn end(&mut self, hypothesis: Hypothesis, length: usize) {
        self.width -= 1;
        let score = self.score(hypothesis.log_probability, length);
        if self.best.as_ref().is_none_or(|&(_, best)| score > best) {
            self.best = Some((hypothesis, score));
        }
    }

    /// Whether no live prefix can still win, even if all its further tokens are certain.
    fn is_decided(&self) -> bool {
        let (Some((_, best)), Some(leader)) = (&self.best, self.live.first()) else { return false };
        let lengths = [leader.tokens.len() + 1, self.limit];
        lengths.iter().all(|&length| self.score(leader.log_probability, length) <= *best)
    }

    fn score(&self, log_probability: f32, length: usize) -> f32 {
        log_probability / ((5.0 + length as f32) / 6.0).powf(self.length_penalty)
    }
}
