//! TER (Snover et al. 2006): word edits and shifts of phrases, per word of the reference.
//!
//! The fewest shifts cannot be found quickly. The score is defined by tercom's greedy search,
//! with sacreBLEU's limits and its order of ties.

mod alignment;

use std::cmp::Reverse;

use rayon::prelude::*;

use self::alignment::{Aligner, Alignment};
use crate::segment::Segment;
use crate::{Score, Statistics, TerOptions, tokenize};

const MAX_SHIFT_WORDS: usize = 10;
const MAX_SHIFT_DISTANCE: usize = 50;
/// The most shifts that are tried for a sentence, over all rounds. The round that reaches the limit
/// is not applied.
const MAX_TRIALS: usize = 1000;

pub(crate) fn score(segments: &[Segment], options: TerOptions) -> Score {
    let counts = segments.par_iter().map(|segment| count(segment, options)).collect();
    let case = if options.case_sensitive { "mixed" } else { "lc" };
    let [norm, asian] = [options.normalized, options.asian].map(|on| if on { "yes" } else { "no" });
    let tokenizer = if options.by_character { "char" } else { "tercom" };
    let settings = format!("case:{case}|tok:{tokenizer}|norm:{norm}|punct:yes|asian:{asian}");
    Score::new(Statistics::new(counts, rate), segments, &settings)
}

/// The edits to the nearest reference, and the references' mean length.
fn count(segment: &Segment, options: TerOptions) -> [f64; 2] {
    let mut texts: Vec<_> = segment.texts().map(|text| tokenize::for_ter(text, options)).collect();
    if options.normalized {
        // sacreBLEU tokenises references twice, and a second pass can split more, as in `it's.`.
        for text in &mut texts[1..] {
            *text = tokenize::for_ter(&Vec::from_iter(tokenize::words(text)).join(" "), options);
        }
    }
    let texts: Vec<_> = tokenize::numbered(&texts).collect();
    let (hypothesis, references) = (&texts[0], &texts[1..]);
    let fewest = references.iter().map(|reference| edits(hypothesis.clone(), reference)).min();
    let words: usize = references.iter().map(Vec::len).sum();
    [fewest.unwrap_or(0) as f64, words as f64 / references.len() as f64]
}

fn rate(counts: &[f64]) -> f64 {
    let (edits, words) = (counts[0], counts[1]);
    100.0 * if words > 0.0 { edits / words } else { edits.min(1.0) }
}

/// Shifts the phrase that saves the most edits, until none saves any.
fn edits(mut hypothesis: Vec<u32>, reference: &[u32]) -> usize {
    let mut aligner = Aligner::new(hypothesis.len(), reference);
    let (mut shifts, mut trials_left) = (0, MAX_TRIALS);
    loop {
        let alignment = aligner.align(&hypothesis);
        let trials: Vec<_> =
            candidates(&hypothesis, reference, &alignment).take(trials_left).collect();
        trials_left -= trials.len();
        if trials_left == 0 {
            return shifts + alignment.edits;
        }
        let tried =
            trials.into_iter().map(|shift| (aligner.edits(&shift.apply(&hypothesis)), shift));
        match tried.min() {
            Some((edits, shift)) if edits < alignment.edits => {
                hypothesis = shift.apply(&hypothesis)
            }
            _ => return shifts + alignment.edits,
        }
        shifts += 1;
    }
}

/// A move of a phrase of the hypothesis. Of equally good ones, the least is taken.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shift {
    words: Reverse<usize>,
    from: usize,
    to: usize,
}

impl Shift {
    fn apply(self, hypothesis: &[u32]) -> Vec<u32> {
        let Self { words: Reverse(words), from, to } = self;
        let mut shifted = hypothesis.to_vec();
        if to < from {
            shifted[to..from + words].rotate_right(words);
        } else {
            // A place within the phrase, or at its end, is where the phrase is to start.
            let end = if to > from + words { to } else { (to + words).min(hypothesis.len()) };
            shifted[from..end].rotate_left(words);
        }
        shifted
    }
}

/// The moves of a wrong phrase towards an unmatched occurrence of it in the reference.
fn candidates(
    hypothesis: &[u32],
    reference: &[u32],
    alignment: &Alignment,
) -> impl Iterator<Item = Shift> {
    let starts = (0..hypothesis.len()).flat_map(|from| {
        let near = from.saturating_sub(MAX_SHIFT_DISTANCE)
            ..reference.len().min(from + MAX_SHIFT_DISTANCE + 1);
        near.map(move |start| (from, start))
    });
    let phrases = starts.flat_map(move |(from, start)| {
        let pairs = hypothesis[from..].iter().zip(&reference[start..]).take(MAX_SHIFT_WORDS);
        let shared = pairs.take_while(|(one, other)| one == other).count();
        (1..=shared).map(move |words| (from, start, words))
    });
    let misplaced = phrases.filter(|&(from, start, words)| {
        alignment.hypothesis_wrong[from..from + words].contains(&true)
            && alignment.reference_wrong[start..start + words].contains(&true)
            && !(from + 1..=from + words).contains(&alignment.consumed[start + 1])
    });
    misplaced.flat_map(|(from, start, words)| {
        let places = alignment.consumed[start..=start + words].chunk_by(|one, other| one == other);
        places.map(move |same| Shift { words: Reverse(words), from, to: same[0] })
    })
}
