//! BLEU (Papineni et al. 2002), with the exponential smoothing of mteval.

use std::array;

use mmt_spec::BleuTokenizer;
use rayon::prelude::*;

use crate::{Score, Segment, ngrams::Ngrams, tokenize};

const ORDERS: usize = 4;

#[derive(Default)]
struct Counts {
    /// Of the reference closest in length, the shorter on a tie.
    reference_words: usize,
    /// By order. The first is the hypothesis's length.
    ngrams: [usize; ORDERS],
    matches: [usize; ORDERS],
}

pub(crate) fn score(segments: &[Segment], tokenizer: BleuTokenizer) -> Score {
    let counts = (segments.par_iter().map(|segment| Counts::of(segment, tokenizer)))
        .reduce(Counts::default, Counts::plus);
    let name = match tokenizer {
        BleuTokenizer::Mteval13a => "13a",
        BleuTokenizer::Zh => "zh",
        BleuTokenizer::Char => "char",
        BleuTokenizer::None => "none",
    };
    Score::new(counts.bleu(), segments, &format!("case:mixed|eff:no|tok:{name}|smooth:exp"))
}

impl Counts {
    fn of(segment: &Segment, tokenizer: BleuTokenizer) -> Self {
        let hypothesis = tokenize::for_bleu(segment.hypothesis, tokenizer);
        let references: Vec<_> =
            segment.references.iter().map(|text| tokenize::for_bleu(text, tokenizer)).collect();
        let lengths = references.iter().map(Vec::len);
        let closest = lengths.min_by_key(|&words| (words.abs_diff(hypothesis.len()), words));

        let mut counts = Self { reference_words: closest.unwrap_or(0), ..Self::default() };
        for order in 1..=ORDERS {
            let ngrams = Ngrams::new(&hypothesis, order);
            let allowed: Vec<_> =
                references.iter().map(|words| Ngrams::new(words, order)).collect();
            counts.ngrams[order - 1] = ngrams.total();
            counts.matches[order - 1] = ngrams.matches(&allowed);
        }
        counts
    }

    fn plus(self, other: Self) -> Self {
        Self {
            reference_words: self.reference_words + other.reference_words,
            ngrams: array::from_fn(|order| self.ngrams[order] + other.ngrams[order]),
            matches: array::from_fn(|order| self.matches[order] + other.matches[order]),
        }
    }

    fn bleu(&self) -> f64 {
        if self.matches[0] == 0 || self.ngrams.contains(&0) {
            return 0.0;
        }
        // The orders without a match are credited with 1/2, 1/4 and 1/8 of one.
        let mut credit = 1.0;
        let mut log_precisions = 0.0;
        for (&matches, &ngrams) in self.matches.iter().zip(&self.ngrams) {
            if matches == 0 {
                credit /= 2.0;
            }
            log_precisions += ((matches as f64).max(credit) / ngrams as f64).ln();
        }
        let log_brevity = (1.0 - self.reference_words as f64 / self.ngrams[0] as f64).min(0.0);
        100.0 * (log_brevity + log_precisions / ORDERS as f64).exp()
    }
}
