//! The words of a text, with what the rules need to know of each.

/// After one of these, German capitalises any word.
const SENTENCE_MARKS: &str = ".!?…:\n\"„“«»‚‘(*>–—";

pub(crate) fn is_english(language: &str) -> bool {
    mmt_language::same(language, "en")
}

pub(crate) fn is_german(language: &str) -> bool {
    mmt_language::same(language, "de")
}

pub(crate) struct Word {
    pub lower: String,
    pub is_capitalised: bool,
    pub starts_sentence: bool,
}

impl Word {
    /// Whether its capital tells something about it.
    pub fn is_capitalised_within_sentence(&self) -> bool {
        self.is_capitalised && !self.starts_sentence
    }

    /// `list` has lower-case words with spaces between them.
    pub fn is_in(&self, list: &str) -> bool {
        list.split(' ').any(|word| word == self.lower)
    }
}

/// Apostrophes and hyphens end a word. Links and addresses hold no words.
pub(crate) fn words(text: &str) -> Vec<Word> {
    let is_letter = |c: char| c.is_alphanumeric() || ('\u{300}'..='\u{36f}').contains(&c);
    let (mut words, mut starts_sentence) = (Vec::new(), true);
    for run in text.split_inclusive(char::is_whitespace) {
        if run.contains("://") || run.contains('@') || run.starts_with("www.") {
            starts_sentence = true;
            continue;
        }
        starts_sentence |= run.trim() == "-";
        for piece in run.split_inclusive(|c| !is_letter(c)) {
            let word = piece.trim_end_matches(|c| !is_letter(c));
            if !word.is_empty() {
                let is_capitalised =
                    word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
                words.push(Word { lower: word.to_lowercase(), is_capitalised, starts_sentence });
                starts_sentence = false;
            }
            starts_sentence |= piece.ends_with(|c| SENTENCE_MARKS.contains(c));
        }
    }
    words
}

pub(crate) fn has_any(words: &[Word], list: &str) -> bool {
    words.iter().any(|word| word.is_in(list))
}
