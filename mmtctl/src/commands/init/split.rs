//! Chooses the slices of a corpus to train, validate and test on.

use std::ops::{Add, Range};

use mmt_dialogue::Dialogue;
use mmt_spec::Languages;

/// A slice starts and ends at a multiple of one over this.
const BINS: usize = 10_000;
/// The validation set and the test set each take one turn in so many.
const HELD_OUT_ONE_IN: usize = 20;
/// Neither needs more turns than these. Validation is repeated, so its set is the smaller.
const MAX_VALID_TURNS: usize = 500;
const MAX_TEST_TURNS: usize = 1000;

/// What some dialogues hold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub dialogues: usize,
    /// The turns that have both a text and a translation.
    pub turns: usize,
    /// Those of them that were spoken in the source language, and in the target language.
    pub spoken: [usize; 2],
    /// Their size in bytes, in both languages together.
    pub bytes: usize,
    /// The turns that have a text and no translation.
    pub untranslated: usize,
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            dialogues: self.dialogues + other.dialogues,
            turns: self.turns + other.turns,
            spoken: [0, 1].map(|side| self.spoken[side] + other.spoken[side]),
            bytes: self.bytes + other.bytes,
            untranslated: self.untranslated + other.untranslated,
        }
    }
}

/// How a corpus is spread over the range from 0 to 1 that `slice` cuts.
pub struct Census(Vec<Counts>);

/// One of the three parts of a split.
#[derive(Debug, PartialEq)]
pub struct Part {
    pub slice: [f64; 2],
    pub counts: Counts,
}

#[derive(Debug)]
pub struct Split {
    pub train: Part,
    pub valid: Part,
    pub test: Part,
}

impl Census {
    pub fn new() -> Self {
        Self(vec![Counts::default(); BINS])
    }

    pub fn add(&mut self, dialogue: &Dialogue, languages: &Languages) {
        let counts = &mut self.0[(dialogue.place() * BINS as f64) as usize];
        counts.dialogues += 1;
        for turn in &dialogue.turns {
            let sides = turn.sides(&languages.source);
            if sides.contains(&"") {
                counts.untranslated += usize::from(sides != [""; 2]);
                continue;
            }
            counts.turns += 1;
            counts.bytes += sides[0].len() + sides[1].len();
            for (spoken, language) in
                counts.spoken.iter_mut().zip([&languages.source, &languages.target])
            {
                *spoken += usize::from(turn.language == *language || dialogue.is_pair());
            }
        }
    }

    pub fn total(&self) -> Counts {
        self.part(0..BINS).counts
    }

    /// Every part has turns to score, in both directions if that is asked for. There is no split if
    /// that takes more than half of the corpus away from training.
    pub fn split(&self, both_directions: bool) -> Option<Split> {
        let total = self.total().turns;
        let can_be_scored =
            |counts: &Counts| counts.spoken[0] > 0 && (counts.spoken[1] > 0 || !both_directions);
        // Gives the start of the shortest slice up to `end` that will do.
        let start_before = |end: usize, most: usize| {
            let (mut counts, wanted) = (Counts::default(), most.min(total / HELD_OUT_ONE_IN));
            (0..end).rev().find(|&bin| {
                counts = counts + self.0[bin];
                counts.turns >= wanted && can_be_scored(&counts)
            })
        };
        let test = start_before(BINS, MAX_TEST_TURNS)?;
        let valid = start_before(test, MAX_VALID_TURNS)?;
        let [train, valid, test] = [0..valid, valid..test, test..BINS].map(|bins| self.part(bins));
        (train.counts.turns * 2 >= total).then_some(Split { train, valid, test })
    }

    fn part(&self, bins: Range<usize>) -> Part {
        let slice = [bins.start, bins.end].map(|bin| bin as f64 / BINS as f64);
        Part { slice, counts: self.0[bins].iter().copied().fold(Counts::default(), Add::add) }
    }
}

#[cfg(test)]
mod tests {
    use mmt_dialogue::Turn;

    use super::*;

    /// Counts chats whose turns are spoken in these languages.
    fn census(dialogues: usize, spoken: &[&str]) -> Census {
        let turn = |language: &&str| Turn {
            language: (*language).into(),
            text: "a".into(),
            translation: Some("b".into()),
            ..Turn::default()
        };
        let (mut census, languages) =
            (Census::new(), Languages { source: "en".into(), target: "de".into() });
        for id in 0..dialogues {
            census.add(
                &Dialogue::chat(id.to_string(), spoken.iter().map(turn).collect()),
                &languages,
            );
        }
        census
    }

    #[test]
    fn no_part_is_empty_however_few_the_dialogues() {
        for dialogues in 4..40 {
            let Split { train, valid, test } =
                census(dialogues, &["en", "de"]).split(true).unwrap();
            let sizes = [&train, &valid, &test].map(|part| part.counts.dialogues);
            assert!(!sizes.contains(&0) && sizes.iter().sum::<usize>() == dialogues, "{sizes:?}");
            assert_eq!([train.slice[1], valid.slice[1]], [valid.slice[0], test.slice[0]]);
        }
        assert!(census(3, &["en", "de"]).split(true).is_none());
    }

    #[test]
    fn a_large_corpus_holds_out_a_bounded_part() {
        let Split { valid, test, .. } = census(50_000, &["en", "de"]).split(true).unwrap();
        assert!((500..550).contains(&valid.counts.turns), "{valid:?}");
        assert!((1000..1050).contains(&test.counts.turns), "{test:?}");
    }

    #[test]
    fn a_direction_that_nobody_speaks_cannot_be_scored() {
        assert!(census(100, &["en"]).split(true).is_none());
        assert!(census(100, &["en"]).split(false).is_some());
        assert!(census(100, &["de"]).split(false).is_none());
    }
}
