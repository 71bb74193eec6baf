//! The words by which a text is indexed and searched.

use std::sync::LazyLock;

use jieba_rs::Jieba;
use mmt_dialogue::normalize::{Punctuation, is_han_or_kana, normalize};
use mmt_language::Writing;

/// Its dictionary is loaded only if there is Chinese text.
static JIEBA: LazyLock<Jieba> = LazyLock::new(Jieba::new);

/// Gives runs of letters and digits in lower case, and Chinese words, with a space after each.
/// In the other scripts without spaces, each two neighbouring letters are a term.
pub(super) fn terms(text: &str, writing: Writing) -> String {
    let text = normalize(text, Punctuation::ToAscii).to_lowercase();
    let mut terms = String::with_capacity(text.len() + 1);
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        if run.contains(is_han_or_kana) {
            terms.extend(JIEBA.cut(run, false).iter().flat_map(|token| [token.word, " "]));
        } else if writing == Writing::Unspaced && !run.is_ascii() {
            terms.extend(run.chars().zip(run.chars().skip(1)).flat_map(|(a, b)| [a, b, ' ']));
        } else {
            terms.extend([run, " "]);
        }
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thai_word_has_the_same_terms_within_a_sentence() {
        assert_eq!(terms("มาก WiFi", Writing::Unspaced), "มา าก wifi ");
        assert!(terms("ขอบคุณมากครับ", Writing::Unspaced).contains(" มา าก "));
    }
}
