//! What OPUS-MT does to text before SentencePiece sees it.
//!
//! Its models never saw a curly apostrophe, for one, and have no token for it. SentencePiece's own
//! NFKC already deals with the ellipsis and most full-width forms, so those are not listed.

use tokenizers::NormalizerWrapper;

use crate::sentencepiece::replace;

/// Each of the characters becomes the text beside it.
const REPLACEMENTS: [(&str, &str); 11] = [
    ("’", "'"),
    ("“”《》「」", "\""),
    ("。．", ". "),
    ("、", ","),
    ("∶", ":"),
    ("～", "~"),
    ("━", "-"),
    ("\u{3008}", "<"),
    ("\u{3009}", ">"),
    ("【", "["),
    ("】", "]"),
];

/// A source is prepared as the original model's were, where invisible characters became spaces.
pub(super) fn for_source() -> Vec<NormalizerWrapper> {
    let mut steps = for_target(|_| false);
    steps.push(replace(r"\p{C}", " "));
    steps
}

/// A target keeps each character that the model `can_write`. Others would be learnt as `<unk>`.
pub(super) fn for_target(can_write: impl Fn(char) -> bool) -> Vec<NormalizerWrapper> {
    let step = |(characters, plain): (&str, &str)| {
        let replaced: String = characters.chars().filter(|&each| !can_write(each)).collect();
        (!replaced.is_empty()).then(|| replace(&format!("[{replaced}]"), plain))
    };
    REPLACEMENTS.into_iter().filter_map(step).collect()
}
