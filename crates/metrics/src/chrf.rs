//! chrF (Popović 2015): an F-score of character n-grams, spaces left out.

use std::array;

use rayon::prelude::*;

use crate::{Score, Segment, ngrams::Ngrams, tokenize::is_space};

const ORDERS: usize = 6;
/// Recall weighs twice as much as precision.
const BETA_SQUARED: f64 = 4.0;

/// The n-grams of one order.
#[derive(Clone, Copy, Default)]
struct Counts {
    hypothesis: usize,
    reference: usize,
    matches: usize,
}

pub(crate) fn score(segments: &[Segment]) -> Score {
    let counts =
        segments.par_iter().map(against_best_reference).reduce(Default::default, |one, other| {
            array::from_fn(|order| Counts {
                hypothesis: one[order].hypothesis + other[order].hypothesis,
                reference: one[order].reference + other[order].reference,
                matches: one[order].matches + other[order].matches,
            })
        });
    Score::new(f_score(&counts), segments, "case:mixed|eff:yes|nc:6|nw:0|space:no")
}

/// The first reference wins a tie.
fn against_best_reference(segment: &Segment) -> [Counts; ORDERS] {
    let characters = |text: &str| text.chars().filter(|&c| !is_space(c)).collect::<Vec<_>>();
    let hypothesis = characters(segment.hypothesis);
    let against = |reference: Vec<char>| {
        array::from_fn(|order| {
            let [found, wanted] =
                [&hypothesis, &reference].map(|text| Ngrams::new(text, order + 1));
            match wanted.total() {
                // An order that the reference is too short for costs no precision.
                0 => Counts::default(),
                reference => Counts {
                    hypothesis: found.total(),
                    reference,
                    matches: found.matches(&[wanted]),
                },
            }
        })
    };
    (segment.references.iter().map(|text| against(characters(text))))
        .reduce(|best, next| if f_score(&next) > f_score(&best) { next } else { best })
        .unwrap_or_default()
}

/// Precision and recall are means over the orders that both sides have.
fn f_score(counts: &[Counts; ORDERS]) -> f64 {
    let (mut precision, mut recall, mut orders) = (0.0, 0.0, 0.0);
    for counts in counts.iter().filter(|counts| counts.hypothesis > 0 && counts.reference > 0) {
        precision += counts.matches as f64 / counts.hypothesis as f64;
        recall += counts.matches as f64 / counts.reference as f64;
        orders += 1.0;
    }
    if precision == 0.0 {
        return 0.0;
    }
    let (precision, recall) = (precision / orders, recall / orders);
    100.0 * ((1.0 + BETA_SQUARED) * precision * recall / (BETA_SQUARED * precision + recall))
}
