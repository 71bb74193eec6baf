//! The likeliest tokens of each row of logits, and their log-probabilities.

use super::simd::{exp, sum, vectorised};
use super::threads::each;
use super::view::View;
use crate::{Candidate, MAX_BANNED};

/// Each row's span says which of the asked `tokens` and `answers` are its own.
pub(super) fn top_k(
    logits: View,
    k: usize,
    banned: u32,
    candidates: &mut [Candidate],
    (spans, tokens, answers): (&[[u32; 2]], &[u32], &mut [f32]),
) {
    let mut rest = &mut answers[spans[0][0] as usize..];
    let asked = spans.iter().map(|&[start, end]| {
        let tokens = &tokens[start as usize..end as usize];
        (tokens, rest.split_off_mut(..tokens.len()).expect("each token has room for its answer"))
    });
    each(candidates.chunks_mut(k).zip(asked).enumerate(), |(row, (best, (tokens, answers)))| {
        let row = logits.row(row);
        find_best(row, banned, best);
        answers.iter_mut().zip(tokens).for_each(|(answer, &token)| *answer = row[token as usize]);
        // A banned token may have the largest logit.
        let early = row.iter().take(MAX_BANNED as usize).copied();
        let most = early.fold(best[0].log_probability, f32::max);
        let total = sum_of_powers(row, most);
        for logit in best.iter_mut().map(|best| &mut best.log_probability).chain(answers) {
            *logit = *logit - most - total.ln();
        }
    });
}

/// The sum of e^(logit − `most`).
fn sum_of_powers(logits: &[f32], most: f32) -> f32 {
    let mut totals = [0.0; 256];
    vectorised! {
        for logits in logits.chunks(totals.len()) {
            for (total, logit) in totals.iter_mut().zip(logits) {
                *total += exp(logit - most);
            }
        }
    }
    sum(&totals)
}

/// Fills `best` with tokens and their logits.
fn find_best(logits: &[f32], banned: u32, best: &mut [Candidate]) {
    const STRETCH: usize = 64;
    let (mut found, k) = (0, best.len());
    vectorised! {
        for (stretch, logits) in logits.chunks(STRETCH).enumerate() {
            let worst = best[k - 1].log_probability;
            if found == k && !logits.iter().fold(false, |any, &logit| any | (logit > worst)) {
                continue;
            }
            for (token, &logit) in ((stretch * STRETCH) as u32..).zip(logits) {
                let wanted = found < k || logit > best[k - 1].log_probability;
                if wanted && (token >= MAX_BANNED || banned >> token & 1 == 0) {
                    found = k.min(found + 1);
                    let place = best[..found - 1].partition_point(|c| c.log_probability >= logit);
                    best.copy_within(place..found - 1, place + 1);
                    best[place] = Candidate { token, log_probability: logit };
                }
            }
        }
    }
}
