//! What the plain beam and the constrained one have in common.

use mmt_ops::Candidate;
use mmt_spec::Row;

/// A row to translate.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    pub row: &'a Row<'a>,
    /// The most tokens to generate, `<eos>` included. A row's length bounds it too.
    pub limit: usize,
    /// How many hypotheses to give at most. The best one does not depend on this.
    pub hypotheses: usize,
    /// The search asks this before each step, and gives up the row once it says no. No
    /// engine is in use at that moment.
    pub is_wanted: &'a dyn Fn() -> bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hypothesis {
    /// These include neither `<bos>`, the model's prompt, any earlier turns, nor `<eos>`.
    pub tokens: Vec<u32>,
    /// This covers the tokens and their `<eos>`, which a plain beam leaves out at the length limit.
    pub log_probability: f32,
    /// The search ranks hypotheses by this.
    pub score: f32,
    /// Whether the length limit ended it, and not the model.
    pub is_cut_off: bool,
}

/// A hypothesis that has not ended.
#[derive(Default)]
pub(super) struct Prefix {
    pub tokens: Vec<u32>,
    /// Where the decoder's steps lie in the cache, counted from the end of the batch's starts. It
    /// has not read the last token.
    pub cache_rows: Vec<u32>,
    pub log_probability: f32,
}

impl Prefix {
    /// The prefix with one more token. Its own last token lies in `cache_row`.
    pub fn extended(&self, next: Candidate, cache_row: u32) -> Self {
        Self {
            tokens: [&self.tokens[..], &[next.token]].concat(),
            cache_rows: [&self.cache_rows[..], &[cache_row]].concat(),
            log_probability: self.log_probability + next.log_probability,
        }
    }
}

/// What may follow one prefix.
pub(super) struct Offer {
    /// The model's own choices.
    pub likeliest: Vec<Candidate>,
    /// Those of [`Frontier::asked`].
    pub asked: Vec<Candidate>,
    /// The row in which the prefix's last token was cached.
    pub cache_row: u32,
}

/// One sentence's hypotheses.
pub(super) trait Frontier {
    /// The prefixes that go on, which all have one length.
    fn live(&mut self) -> &mut Vec<Prefix>;

    /// For each live prefix, the tokens to score however unlikely they are.
    fn asked(&self) -> Vec<Vec<u32>>;

    /// Takes an offer for each live prefix.
    fn advance(&mut self, offers: impl Iterator<Item = Offer>);

    /// Gives the best first.
    fn into_ended(self) -> Vec<Hypothesis>;
}

/// The best hypotheses that have ended.
pub(super) struct Ended {
    /// The best comes first, and the earlier one in a tie.
    pub best: Vec<Hypothesis>,
    room: usize,
}

impl Ended {
    pub fn new(room: usize) -> Self {
        Self { best: Vec::new(), room }
    }

    pub fn add(&mut self, hypothesis: Hypothesis) {
        let place = self.best.partition_point(|earlier| earlier.score >= hypothesis.score);
        self.best.insert(place, hypothesis);
        self.best.truncate(self.room);
    }

    /// Whether a hypothesis with this score would be kept.
    pub fn admits(&self, score: f32) -> bool {
        self.best.len() < self.room || self.best.last().is_some_and(|worst| score > worst.score)
    }
}
