//! chrF (Popović 2015): an F-score of character n-grams, spaces left out.

use std::slice;

use rayon::prelude::*;

use crate::segment::Segment;
use crate::{Score, Statistics, ngrams::Ngrams, tokenize::is_space};

const ORDERS: usize = 6;
/// Recall weighs twice as much as precision.
const BETA_SQUARED: f64 = 4.0;

/// Each order's n-grams in the hypothesis, in the reference, and in both.
type Counts = [f64; 3 * ORDERS];

pub(crate) fn score(segments: &[Segment]) -> Score {
    let counts = segments.par_iter().map(against_best_reference).collect();
    Score::new(Statistics::new(counts, f_score), segments, "case:mixed|eff:yes|nc:6|nw:0|space:no")
}

/// The first reference wins a tie.
fn against_best_reference(segment: &Segment) -> Counts {
    let ngrams = |text: &str| Ngrams::new(text.chars().filter(|&c| !is_space(c)).map(u32::from));
    let hypothesis = ngrams(segment.hypothesis);
    (segment.references.iter().map(|text| count(&hypothesis, &ngrams(text))))
        .reduce(|best, next| if f_score(&next) > f_score(&best) { next } else { best })
        .unwrap_or_default()
}

fn count(hypothesis: &Ngrams<ORDERS>, reference: &Ngrams<ORDERS>) -> Counts {
    let mut counts = Counts::default();
    for (order, counts) in (1..).zip(counts.as_chunks_mut().0) {
        // An order that the reference is too short for costs no precision.
        if reference.total(order) > 0 {
            let matches = hypothesis.matches(order, slice::from_ref(reference));
            *counts = [hypothesis.total(order), reference.total(order), matches].map(|n| n as f64);
        }
    }
    counts
}

/// Precision and recall are means over the orders that both sides have.
fn f_score(counts: &[f64]) -> f64 {
    let (mut precision, mut recall, mut orders) = (0.0, 0.0, 0.0);
    for &[hypothesis, reference, matches] in counts.as_chunks().0 {
        if hypothesis > 0.0 && reference > 0.0 {
            precision += matches / hypothesis;
            recall += matches / reference;
            orders += 1.0;
        }
    }
    if precision == 0.0 {
        return 0.0;
    }
    let (precision, recall) = (precision / orders, recall / orders);
    100.0 * ((1.0 + BETA_SQUARED) * precision * recall / (BETA_SQUARED * precision + recall))
}
