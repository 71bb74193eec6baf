//! A user's choices for the metrics, and the settings that follow for a test set.

use mmt_language::Writing;
use mmt_metrics::Settings;
use mmt_spec::BleuTokenizer;
use regex::Regex;

use crate::test_set::TestSet;

/// A job's `evaluate` has the same keys. What is left open follows from the language.
#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(default)]
pub struct MetricOptions {
    pub bleu_tokenizer: Option<BleuTokenizer>,
    pub ter_normalized: bool,
    pub ter_case_sensitive: bool,
}

impl MetricOptions {
    /// These choices, and `other`'s where they make none.
    pub fn or(self, other: Self) -> Self {
        Self {
            bleu_tokenizer: self.bleu_tokenizer.or(other.bleu_tokenizer),
            ter_normalized: self.ter_normalized || other.ter_normalized,
            ter_case_sensitive: self.ter_case_sensitive || other.ter_case_sensitive,
        }
    }

    /// If nobody has named the test set's language, the script of its references decides.
    pub fn settings(self, test: &TestSet) -> Settings {
        let mut settings = match &test.language {
            Some(language) => Settings::for_language(language),
            None => Settings::for_writing(writing_of(test.lines())),
        };
        settings.bleu_tokenizer = self.bleu_tokenizer.unwrap_or(settings.bleu_tokenizer);
        settings.ter.normalized |= self.ter_normalized;
        settings.ter.case_sensitive |= self.ter_case_sensitive;
        settings
    }
}

/// The way of writing that most lines show. Japanese comes first, as it has Chinese characters too.
fn writing_of(lines: &[String]) -> Writing {
    let scripts = [
        (Writing::Japanese, r"[\p{Hiragana}\p{Katakana}]"),
        (Writing::Korean, r"\p{Hangul}"),
        (Writing::Chinese, r"\p{Han}"),
        (Writing::Unspaced, r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"),
    ];
    let with_letters: Vec<_> =
        lines.iter().filter(|line| line.contains(char::is_alphabetic)).collect();
    let found = scripts.into_iter().find(|(_, letter)| {
        let letter = Regex::new(letter).expect("the pattern is valid");
        2 * with_letters.iter().filter(|line| letter.is_match(line)).count() > with_letters.len()
    });
    found.map_or(Writing::Spaced, |(writing, _)| writing)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_of_most_lines_tells_how_a_text_is_written() {
        for (expected, lines) in [
            (Writing::Chinese, ["包裹明天到。", "OK", "好的", "42"]),
            (Writing::Japanese, ["荷物は明日届きます。", "了解", "はい", "ありがとう"]),
            (Writing::Korean, ["내일 도착합니다", "네", "OK", ""]),
            (Writing::Unspaced, ["พัสดุจะมาถึง", "ครับ", "OK", ""]),
            (Writing::Spaced, ["It says 好.", "Yes", "No", "42"]),
        ] {
            assert_eq!(writing_of(&lines.map(String::from)), expected, "{lines:?}");
        }
    }
}
