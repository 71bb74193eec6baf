//! Chooses among the translations that a search found, and says how sure the model is of them.

use mmt_translate_protocol::Alternative;

/// So many candidates are tried for each alternative that is asked for.
const TRIES: usize = 8;

/// A translation of one row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub text: String,
    /// What the model wrote, with any masks. A later sentence continues from this.
    pub ids: Vec<u32>,
    pub log_probability: f32,
    /// How many tokens `log_probability` covers.
    pub tokens: usize,
    /// The search ranks by this.
    pub score: f32,
    pub is_cut_off: bool,
}

impl Candidate {
    /// Stands in where the search found nothing, as it does for weights that overflow.
    pub fn unlikely(text: &str) -> Self {
        let never = f32::NEG_INFINITY;
        Self {
            text: text.into(),
            ids: Vec::new(),
            log_probability: never,
            tokens: 1,
            score: never,
            is_cut_off: false,
        }
    }

    /// Whether the model wrote it, and to its end.
    pub fn is_whole(&self) -> bool {
        !self.ids.is_empty() && !self.is_cut_off
    }
}

/// The geometric mean of the probabilities of all the parts' tokens.
pub(crate) fn confidence(parts: &[&Candidate]) -> f32 {
    let tokens: usize = parts.iter().map(|part| part.tokens).sum();
    let total: f32 = parts.iter().map(|part| part.log_probability).sum();
    (total / tokens.max(1) as f32).exp().min(1.0)
}

/// Moves to the front the candidate of minimum Bayes risk: the one with the highest chrF against
/// all the candidates, each weighted by how likely it is. The best score comes first in the input.
pub(crate) fn prefer_least_risk(candidates: &mut [Candidate]) {
    let [best, _, ..] = &*candidates else { return };
    let expected_chrf = |own: &Candidate| -> f64 {
        let weighted = |other: &Candidate| {
            let chrf = mmt_metrics::chrf(&[&own.text], &[vec![&other.text]]);
            let weight = f64::from(other.score - best.score).exp();
            weight * chrf.expect("there is one reference for the one text").value
        };
        candidates.iter().map(weighted).sum()
    };
    let values = candidates.iter().map(expected_chrf).enumerate();
    let chosen = values.reduce(|chosen, next| if next.1 > chosen.1 { next } else { chosen });
    candidates[..=chosen.map_or(0, |(at, _)| at)].rotate_right(1);
}

/// Gives up to `count` translations of a turn other than its `own`, the best first. Each part of the
/// turn has its candidates, with the chosen one first, and an alternative differs in one part.
pub(crate) fn alternatives(
    parts: &[Vec<Candidate>],
    own: &str,
    count: usize,
    assemble: impl Fn(&[&Candidate]) -> String,
) -> Vec<Alternative> {
    let mut swaps: Vec<_> = (parts.iter().enumerate())
        .flat_map(|(at, part)| part[1..].iter().map(move |it| (part[0].score - it.score, at, it)))
        .collect();
    swaps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let chosen: Vec<_> = parts.iter().map(|part| &part[0]).collect();
    let mut found = Vec::<Alternative>::new();
    // Each try is a pass over the whole turn, which may have thousands of parts.
    for (_, at, candidate) in swaps.into_iter().take(TRIES * count) {
        if found.len() == count {
            break;
        }
        let mut swapped = chosen.clone();
        swapped[at] = candidate;
        // Different tokens can spell the same text.
        let text = assemble(&swapped);
        if text != own && found.iter().all(|other| other.text != text) {
            found.push(Alternative { text, confidence: confidence(&swapped) });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn candidates(scored: &[(&str, f32)]) -> Vec<Candidate> {
        let candidate = |&(text, score): &(&str, f32)| Candidate {
            log_probability: score,
            score,
            ..Candidate::unlikely(text)
        };
        scored.iter().map(candidate).collect()
    }

    #[test]
    fn the_least_risk_lies_with_what_the_likely_candidates_agree_on() {
        let chosen = |odd_score| {
            let mut found = candidates(&[
                ("Hallo!", odd_score),
                ("Ihr Paket kommt morgen.", -2.1),
                ("Ihr Paket kommt morgen an.", -2.2),
                ("Das Paket kommt morgen.", -2.3),
            ]);
            prefer_least_risk(&mut found);
            found.remove(0).text
        };
        assert_eq!(chosen(-2.0), "Ihr Paket kommt morgen an.");
        assert_eq!(chosen(-0.1), "Hallo!");
    }

    #[test]
    fn alternatives_are_distinct_and_come_by_how_little_they_lose() {
        let parts = [
            candidates(&[("a", -1.0), ("a", -1.1), ("b", -4.0)]),
            candidates(&[("x", -3.0), ("y", -3.5), ("y", -3.6), ("z", -9.0)]),
        ];
        let join = |parts: &[&Candidate]| parts.iter().map(|part| part.text.as_str()).collect();
        let expected = [("ay", -2.25_f32), ("bx", -3.5)]
            .map(|(text, mean)| Alternative { text: text.into(), confidence: mean.exp() });
        assert_eq!(alternatives(&parts, "ax", 2, join), expected);
        assert_eq!((confidence(&[]), confidence(&[&Candidate::unlikely("")])), (1.0, 0.0));
    }
}
