//! Types a text as people do in a hurry. Links, codes, numbers and other spans stay as they are.

use std::ops::Range;

use mmt_dialogue::random::{below, mix};
use unicode_segmentation::UnicodeSegmentation;

use super::words::plain_words;

/// A typo in a shorter word too often makes another word.
const MIN_TYPO_LETTERS: usize = 4;
const FULL_STOPS: [char; 4] = ['.', '!', '。', '！'];

#[derive(Clone, Copy)]
enum Noise {
    LowerCase,
    NoPunctuation,
    LowerCaseAndNoPunctuation,
    Typo,
    WordInCapitals,
}

/// Typos are listed twice, since they have the most variety to learn from.
const KINDS: [Noise; 6] = [
    Noise::LowerCase,
    Noise::Typo,
    Noise::NoPunctuation,
    Noise::WordInCapitals,
    Noise::LowerCaseAndNoPunctuation,
    Noise::Typo,
];

/// The source with one kind of noise, which `key` picks from those that would change it.
pub(super) fn add(source: &str, target: &str, key: u64) -> Option<String> {
    let text = Text::new(source);
    let mut words = plain_words(source, &text.spans);
    if words.is_empty() {
        return None;
    }
    // A model must copy a name letter for letter, and not learn to correct it.
    words.retain(|word| !target.contains(&source[word.clone()]));
    words.retain(|word| source[word.clone()].graphemes(true).count() >= MIN_TYPO_LETTERS);
    let word = words.get(below(words.len(), key, 0));

    let first = below(KINDS.len(), key, 1);
    let mut kinds = KINDS.into_iter().cycle().skip(first).take(KINDS.len());
    kinds.find_map(|kind| {
        let noisy = match kind {
            Noise::LowerCase => text.lower_case(),
            Noise::NoPunctuation => text.without_punctuation(),
            Noise::LowerCaseAndNoPunctuation => Text::new(&text.without_punctuation()).lower_case(),
            Noise::Typo => text.with_word(word?, |word| mistype(word, mix(key, 2))),
            Noise::WordInCapitals => text.with_word(word?, str::to_uppercase),
        };
        (noisy != source).then_some(noisy)
    })
}

struct Text<'a> {
    text: &'a str,
    spans: Vec<Range<usize>>,
}

impl<'a> Text<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, spans: mmt_protect::spans(text) }
    }

    fn is_in_span(&self, at: usize) -> bool {
        self.spans.iter().any(|span| span.contains(&at))
    }

    fn lower_case(&self) -> String {
        let mut lower = String::new();
        for (at, character) in self.text.char_indices() {
            match self.is_in_span(at) {
                true => lower.push(character),
                false => lower.extend(character.to_lowercase()),
            }
        }
        lower
    }

    /// Removes commas, the apostrophes within words and the last full stop. A question mark stays,
    /// since it may be all that marks a question.
    fn without_punctuation(&self) -> String {
        let end = self.text.trim_end_matches(FULL_STOPS).len();
        let is_kept = |&(at, character): &(usize, char)| {
            let (before, after) = (&self.text[..at], &self.text[at + character.len_utf8()..]);
            let follows_word = before.ends_with(char::is_alphabetic);
            let is_needless = match character {
                ',' => follows_word && after.starts_with(' '),
                '，' => follows_word,
                '\'' | '’' => follows_word && after.starts_with(char::is_alphabetic),
                _ => at >= end,
            };
            !is_needless || self.is_in_span(at)
        };
        let kept: String = self.text.char_indices().filter(is_kept).map(|(_, it)| it).collect();
        kept.trim_end().to_owned()
    }

    fn with_word(&self, word: &Range<usize>, change: impl FnOnce(&str) -> String) -> String {
        let mut changed = self.text.to_owned();
        changed.replace_range(word.clone(), &change(&self.text[word.clone()]));
        changed
    }
}

/// Drops or doubles a letter, or swaps it with the next. People seldom miss a word's first letter.
fn mistype(word: &str, key: u64) -> String {
    let mut letters: Vec<_> = word.graphemes(true).collect();
    let at = 1 + below(letters.len() - 2, key, 0);
    match below(3, key, 1) {
        0 => drop(letters.remove(at)),
        1 => letters.insert(at, letters[at]),
        _ => letters.swap(at, at + 1),
    }
    letters.concat()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn all_noise(source: &str, target: &str) -> HashSet<String> {
        (0..500).filter_map(|seed| add(source, target, mix(seed, 0))).collect()
    }

    #[test]
    fn each_kind_occurs_and_none_misspells_a_name() {
        let expected = [
            "hi, marta, it's on my desk.",
            "Hi Marta its on my desk",
            "hi marta its on my desk",
            "Hi, Marta, it's on my DESK.",
            "Hi, Marta, it's on my dsek.",
            "Hi, Marta, it's on my dek.",
            "Hi, Marta, it's on my deesk.",
        ];
        let all = all_noise("Hi, Marta, it's on my desk.", "Hallo Marta, es liegt bei mir.");
        assert!(expected.iter().all(|text| all.contains(*text)), "{all:?}");
        assert!(all.iter().all(|text| text.contains("Marta") || text.contains("marta")));
    }

    #[test]
    fn spans_and_question_marks_stay() {
        let spans = ["https://Example.com/Some,Path", "Ann.Lee@example.org", "1,284.50", "AB-1234"];
        let all = all_noise(&format!("Could you check {}?", spans.join(", and ")), "Ja.");
        assert!(all.len() > 10);
        for text in all {
            assert!(spans.iter().all(|span| text.contains(span)) && text.ends_with('?'), "{text}");
        }
    }

    #[test]
    fn other_scripts_get_what_suits_them() {
        assert_eq!(all_noise("好的，谢谢。", "OK"), HashSet::from(["好的谢谢".to_owned()]));
        assert!(all_noise("Спасибо", "Thanks").contains("Спсаибо"));
        for text in ["...", "👍", "42.", "ok"] {
            assert_eq!(all_noise(text, "x"), HashSet::new());
        }
    }
}
