//! The words by which a text is indexed and searched.

use std::sync::LazyLock;

use jieba_rs::Jieba;
use mmt_dialogue::normalize::{Punctuation, is_unspaced, normalize};

/// Its dictionary is loaded only if there is Chinese text.
static JIEBA: LazyLock<Jieba> = LazyLock::new(Jieba::new);

/// Runs of letters and digits in lower case, and Chinese words, with a space after each.
pub(super) fn terms(text: &str) -> String {
    let text = normalize(text, Punctuation::ToAscii).to_lowercase();
    let mut terms = String::with_capacity(text.len() + 1);
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        if run.contains(is_unspaced) {
            terms.extend(JIEBA.cut(run, false).iter().flat_map(|token| [token.word, " "]));
        } else {
            terms.extend([run, " "]);
        }
    }
    terms
}
