//! Holds a search to what a sentence requires, and steers each span towards its place.
//!
//! `mmt_protect` judges text, so it does not matter which tokens spelt it. The costs here only
//! choose among translations that keep the guarantee. A model that knows where a span belongs
//! outweighs them. One that has never seen such a span would otherwise leave it to the end, where
//! it disturbs the least.

use mmt_model::{Constraint, Verdict};
use mmt_protect::{Checker, Progress};
use mmt_tokenizer::Tokenizer;

use crate::spelling::Spelling;

/// A span may stand this share of the translation from its place in the source at no cost.
const FREE_SHARE: f32 = 0.15;
/// The cost of each token that is written while a span is overdue, for each such span.
const LATE_COST: f32 = 0.5;
/// The cost of each byte by which a span comes too soon.
const EARLY_COST: f32 = 0.5;
/// The cost of each byte by which the end does. A higher one makes a weak model pad its translation.
const SHORT_COST: f32 = 0.25;
/// The cost of a span within a word, and of a letter that clings to a number.
const SEAM_COST: f32 = 5.0;
/// The cost of writing a span before one that precedes it in the source.
const SWAP_COST: f32 = 2.0;
/// Of the ways to write more of what is missing, only so many of the earliest are tried.
const MAX_WAYS: usize = 8;

pub(crate) struct Requirements<'a> {
    pub checker: Checker<'a>,
    pub tokenizer: &'a Tokenizer,
    pub spelling: &'a Spelling,
    /// About how many bytes the translation should have.
    pub expected_bytes: f32,
}

impl Requirements<'_> {
    fn bytes(&self, tokens: &[u32]) -> Vec<u8> {
        tokens.iter().flat_map(|&token| self.tokenizer.token_bytes(token)).copied().collect()
    }

    /// How many bytes too soon `written` is, for what belongs at the share `place`.
    fn bytes_early(&self, place: f32, written: usize) -> f32 {
        ((place - FREE_SHARE) * self.expected_bytes - written as f32).max(0.0)
    }

    fn early_cost(&self, place: f32, written: usize) -> f32 {
        EARLY_COST * self.bytes_early(place, written)
    }

    /// The cost of a token that led from `before` to `after`, and ends at byte `written`.
    fn cost(&self, before: &Progress, token: &[u8], after: &Progress, written: usize) -> f32 {
        if after.met > before.met {
            let is_ended = |rest: &[u8]| token.trim_ascii().starts_with(rest.trim_ascii());
            let ended = before.next.iter().zip(&before.places).find(|(rest, _)| is_ended(rest));
            return ended.map_or(0.0, |(_, &place)| {
                let is_swapped = after.places.iter().any(|&other| other < place);
                self.early_cost(place, written) + if is_swapped { SWAP_COST } else { 0.0 }
            });
        }
        if after.missing < before.missing {
            return 0.0;
        }
        let reached = written as f32 / self.expected_bytes - FREE_SHARE;
        let mut overdue: Vec<_> = after.places.iter().filter(|&&place| place < reached).collect();
        // The forms of one span share its place.
        overdue.sort_by(|a, b| a.total_cmp(b));
        overdue.dedup();
        LATE_COST * overdue.len() as f32
    }
}

impl Constraint for Requirements<'_> {
    fn missing(&self) -> usize {
        self.checker.progress(b"").map_or(0, |progress| progress.missing)
    }

    fn wanted(&self, prefix: &[u32]) -> Vec<u32> {
        let written = self.bytes(prefix);
        let Progress { next, places, .. } = self.checker.progress(&written).unwrap_or_default();
        // A span needs no space after a bracket or a quotation mark, or in a script that has none.
        let may_join = written.last().is_some_and(|it| !it.is_ascii() || b"([\"'/-".contains(it));
        let mut ways: Vec<_> = next.iter().zip(places).collect();
        // The first way is the one that is sure to lead to an end.
        if let Some((_, others)) = ways.split_first_mut() {
            others.sort_by(|a, b| a.1.total_cmp(&b.1));
        }
        let mut tokens = Vec::new();
        for (text, _) in ways.into_iter().take(MAX_WAYS) {
            // The longest token is not always the one that the model has learnt to write.
            tokens.extend(self.spelling.beginnings(text).take(2));
            let joined = text.strip_prefix(b" ").filter(|_| may_join).unwrap_or_default();
            tokens.extend(self.spelling.beginnings(joined).next());
        }
        tokens.sort_unstable();
        tokens.dedup();
        tokens
    }

    fn judge(&self, prefix: &[u32], next: &[u32]) -> Vec<Option<Verdict>> {
        let mut text = self.bytes(prefix);
        let Some(before) = self.checker.progress(&text) else { return vec![None; next.len()] };
        let (written, eos) = (text.len(), self.tokenizer.special_tokens().eos);
        let is_whole = before.missing == 0 && !text.trim_ascii().is_empty();
        let last = text.last().copied().unwrap_or(b' ');
        let first = |token: u32| self.tokenizer.token_bytes(token).first().copied().unwrap_or(b' ');
        let is_within_word = last.is_ascii_alphabetic()
            && next.first().is_some_and(|&best| first(best).is_ascii_alphabetic());
        let judge = |&token: &u32| {
            if token == eos {
                let cost = SHORT_COST * self.bytes_early(1.0, written);
                return is_whole.then_some(Verdict { met: before.met, cost, ..Verdict::default() });
            }
            // These would not reach the output as they were judged.
            let bytes = self.tokenizer.token_bytes(token);
            if bytes.is_empty() || bytes.iter().any(u8::is_ascii_control) {
                return None;
            }
            text.truncate(written);
            text.extend_from_slice(bytes);
            let after = self.checker.progress(&text)?;
            let is_seam = match after.missing < before.missing {
                true => is_within_word && bytes[0] == b' ',
                false => last.is_ascii_digit() && bytes[0].is_ascii_alphabetic(),
            };
            let seam_cost = if is_seam { SEAM_COST } else { 0.0 };
            let cost = self.cost(&before, bytes, &after, text.len()) + seam_cost;
            let cost_ahead =
                after.places.first().map_or(0.0, |&it| self.early_cost(it, text.len()));
            Some(Verdict { met: after.met, missing: after.missing, cost, cost_ahead })
        };
        next.iter().map(judge).collect()
    }
}
