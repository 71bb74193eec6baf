//! BLEU (Papineni et al. 2002), with the exponential smoothing of mteval.

use mmt_spec::BleuTokenizer;
use rayon::prelude::*;

use crate::segment::Segment;
use crate::{Score, Statistics, ngrams::Ngrams, tokenize};

const ORDERS: usize = 4;

/// The words of the reference, then each order's n-grams in the hypothesis and their matches.
type Counts = [f64; 1 + 2 * ORDERS];

pub(crate) fn score(segments: &[Segment], tokenizer: BleuTokenizer) -> Score {
    let counts = segments.par_iter().map(|segment| count(segment, tokenizer)).collect();
    let name = match tokenizer {
        BleuTokenizer::Mteval13a => "13a",
        BleuTokenizer::Zh => "zh",
        BleuTokenizer::Char => "char",
        BleuTokenizer::None => "none",
    };
    let settings = format!("case:mixed|eff:no|tok:{name}|smooth:exp");
    Score::new(Statistics::new(counts, bleu), segments, &settings)
}

fn count(segment: &Segment, tokenizer: BleuTokenizer) -> Counts {
    let texts: Vec<_> = segment.texts().map(|text| tokenize::for_bleu(text, tokenizer)).collect();
    let ngrams: Vec<Ngrams<ORDERS>> =
        tokenize::numbered(&texts).map(|words| Ngrams::new(words.into_iter())).collect();
    let (hypothesis, references) = (&ngrams[0], &ngrams[1..]);
    // The reference closest in length, the shorter on a tie.
    let lengths = references.iter().map(|reference| reference.total(1));
    let closest = lengths.min_by_key(|&words| (words.abs_diff(hypothesis.total(1)), words));

    let mut counts = Counts::default();
    counts[0] = closest.unwrap_or(0) as f64;
    for (order, counts) in (1..).zip(counts[1..].as_chunks_mut().0) {
        *counts =
            [hypothesis.total(order), hypothesis.matches(order, references)].map(|n| n as f64);
    }
    counts
}

fn bleu(counts: &[f64]) -> f64 {
    let (reference_words, orders) = (counts[0], counts[1..].as_chunks().0);
    let [words, matched_words] = orders[0];
    if matched_words == 0.0 || orders.iter().any(|&[ngrams, _]| ngrams == 0.0) {
        return 0.0;
    }
    // The orders without a match are credited with 1/2, 1/4 and 1/8 of one.
    let mut credit = 1.0;
    let mut log_precisions = 0.0;
    for &[ngrams, matches] in orders {
        if matches == 0.0 {
            credit /= 2.0;
        }
        log_precisions += (matches.max(credit) / ngrams).ln();
    }
    let log_brevity = (1.0 - reference_words / words).min(0.0);
    100.0 * (log_brevity + log_precisions / ORDERS as f64).exp()
}
