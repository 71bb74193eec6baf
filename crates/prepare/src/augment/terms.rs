//! Finds words that translate each other, to stand in for the terms of a glossary.
//!
//! Two words are a term if each is the other's best match by Dice's coefficient, which measures how
//! often they come in the same pair of sentences.

use std::cmp::Ordering;
use std::ops::Range;

use ahash::{AHashMap, AHashSet};
use mmt_corpus::{Corpus, Flag};
use mmt_dialogue::Side;
use mmt_dialogue::random::hash;
use mmt_spec::Languages;
use unicode_segmentation::UnicodeSegmentation;

use super::words::plain_words;

/// A larger corpus is sampled evenly. With [`MAX_WORDS`], this bounds the memory of the counts.
const MAX_PAIRS: usize = 50_000;
/// A longer sentence says little about which of its words translates which.
const MAX_WORDS: usize = 24;
/// A word of fewer bytes is seldom a term.
const MIN_WORD_BYTES: usize = 4;
/// Two words that meet less often than this may meet by chance.
const MIN_MEETINGS: u32 = 3;
const MIN_DICE: f64 = 0.5;

/// The hash of a word in lower case.
type Word = u64;

/// Each source word's translation, and in how many pairs the two met.
#[derive(Default)]
pub(super) struct Terms(AHashMap<Word, (Word, u32)>);

impl Terms {
    /// Learns the terms for the direction `languages`, from the turns that training does not drop.
    pub fn learn(corpus: &Corpus, languages: &Languages) -> Self {
        let mut sides = [Side::Source, Side::Target];
        if corpus.languages() != *languages {
            sides.reverse();
        }
        // A scripted turn counts once, or all its words would seem to translate each other.
        let mut seen = AHashSet::new();
        let turns = corpus.turns().step_by(corpus.turns().len().div_ceil(MAX_PAIRS).max(1));
        let turns =
            turns.filter(|turn| !turn.is(Flag::Dropped) && seen.insert(corpus.keys()[turn.index]));
        Self::of_pairs(turns.map(|turn| sides.map(|side| turn.text(side))))
    }

    fn of_pairs<'a>(pairs: impl Iterator<Item = [&'a str; 2]>) -> Self {
        let mut counts = [AHashMap::<Word, u32>::new(), AHashMap::new()];
        let mut meetings = AHashMap::<[Word; 2], u32>::new();
        for pair in pairs {
            let words = pair.map(candidates);
            if words.iter().any(|side| side.is_empty() || side.len() > MAX_WORDS) {
                continue;
            }
            for (counts, words) in counts.iter_mut().zip(&words) {
                words.keys().for_each(|&word| *counts.entry(word).or_default() += 1);
            }
            for &source in words[0].keys() {
                words[1]
                    .keys()
                    .for_each(|&target| *meetings.entry([source, target]).or_default() += 1);
            }
        }
        meetings.retain(|_, met| *met >= MIN_MEETINGS);

        // Each word's highest coefficient, and its partner there unless several tie.
        let mut best = [AHashMap::<Word, (f64, Option<Word>)>::new(), AHashMap::new()];
        for (words, &met) in &meetings {
            let dice =
                2.0 * f64::from(met) / f64::from(counts[0][&words[0]] + counts[1][&words[1]]);
            for side in 0..2 {
                let (highest, partner) = best[side].entry(words[side]).or_default();
                match dice.total_cmp(highest) {
                    Ordering::Greater => (*highest, *partner) = (dice, Some(words[1 - side])),
                    Ordering::Equal => *partner = None,
                    Ordering::Less => {}
                }
            }
        }
        let term = |(&source, &(dice, target)): (&Word, &(f64, Option<Word>))| {
            let target = target.filter(|it| dice >= MIN_DICE && best[1][it].1 == Some(source))?;
            Some((source, (target, meetings[&[source, target]])))
        };
        Self(best[0].iter().filter_map(term).collect())
    }

    /// Where a term stands in the source and in the target. Of several it takes the rarest, which
    /// is the most like those of a real glossary.
    pub fn find(&self, source: &str, target: &str) -> Option<(Range<usize>, Range<usize>)> {
        let in_target = candidates(target);
        let found = candidates(source).into_iter().filter_map(|(word, place)| {
            let (translation, met) = self.0.get(&word)?;
            Some((met, place?, in_target.get(translation)?.clone()?))
        });
        let (_, source, target) = found.min_by_key(|(met, source, _)| (**met, source.start))?;
        Some((source, target))
    }
}

/// The words of a text that could be terms, each with its place unless it comes more than once.
fn candidates(text: &str) -> AHashMap<Word, Option<Range<usize>>> {
    let words = plain_words(text, &mmt_protect::spans(text));
    // In a script without spaces each character passes for a word, and most terms have two.
    let is_character = |word: &Range<usize>| text[word.clone()].graphemes(true).count() == 1;
    let neighbours = (words.windows(2))
        .filter(|two| two[0].end == two[1].start && two.iter().all(is_character))
        .map(|two| two[0].start..two[1].end);
    let mut found = AHashMap::new();
    for place in words.iter().cloned().chain(neighbours).filter(|it| it.len() >= MIN_WORD_BYTES) {
        let word = hash(&text[place.clone()].to_lowercase());
        found.entry(word).and_modify(|place| *place = None).or_insert(Some(place));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The term that is found in `pair`, after learning from `pairs`.
    fn term<'a>(pairs: &[[&str; 2]], [source, target]: [&'a str; 2]) -> Option<[&'a str; 2]> {
        let found = Terms::of_pairs(pairs.iter().copied()).find(source, target);
        found.map(|(in_source, in_target)| [&source[in_source], &target[in_target]])
    }

    #[test]
    fn the_rarest_word_with_one_clear_translation_is_the_term() {
        let pairs = [
            ["Your voucher, please.", "Ihr Gutschein, bitte."],
            ["Which voucher?", "Welcher Gutschein?"],
            ["The voucher ends.", "Der Gutschein endet."],
            ["Wait, please.", "Bitte warten."],
            ["Again, please.", "Nochmal, bitte."],
            ["Slowly, please.", "Langsam, bitte."],
            ["Bella Luna opens.", "Bella Luna öffnet."],
            ["Call Bella Luna.", "Ruf Bella Luna an."],
            ["At Bella Luna.", "Im Bella Luna."],
        ];
        for (pair, expected) in [
            (["Please, a Voucher", "Einen Gutschein bitte"], Some(["Voucher", "Gutschein"])),
            (["Please, a voucher", "Einen Coupon bitte"], Some(["Please", "bitte"])),
            (["voucher by voucher", "Gutschein für Gutschein"], None),
            (["See https://a.example/voucher", "Der Gutschein"], None),
            // These always come together, so nothing says which translates which.
            (["Bella Luna", "Bella Luna"], None),
            // These met only once.
            (["Wait", "warten"], None),
        ] {
            assert_eq!(term(&pairs, pair), expected, "{pair:?}");
        }
    }

    #[test]
    fn chinese_terms_have_two_characters() {
        let pairs = [
            ["My order", "我的订单"],
            ["Cancel order", "取消订单吧"],
            ["Order is late", "订单迟了"],
        ];
        assert_eq!(term(&pairs, ["That order", "那个订单呢"]), Some(["order", "订单"]));
    }
}
