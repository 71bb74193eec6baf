//! Which dialogues a `slice` keeps. A dialogue's place depends on nothing but its id, and one
//! without an id is named by its text, so no dialogue moves when others come or go.

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use crate::dialogue::Dialogue;
use crate::random::{hash, mix};

/// The constants of the 64-bit FNV-1a hash.
const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

impl Dialogue {
    /// The number from 0 to below 1 that a `slice` must contain to keep the dialogue.
    pub fn place(&self) -> f64 {
        // 53 bits are exact in an `f64`, so the place stays below 1.
        (hash(&self.id) >> 11) as f64 / (1_u64 << 53) as f64
    }
}

pub(crate) fn contains(slice: Option<[f64; 2]>, dialogue: &Dialogue) -> bool {
    slice.is_none_or(|[start, end]| (start..end).contains(&dialogue.place()))
}

/// An id for a dialogue that has none. Users' splits rest on it, so it must never change.
///
/// It hashes one side only, so that adding or correcting translations keeps it: the turns' `text`,
/// or with `by_translation` the other side. Only letters and digits count, so that normalising the
/// text keeps it too.
pub(crate) fn content_id(dialogue: &Dialogue, by_translation: bool) -> String {
    let mut state = FNV_OFFSET;
    for turn in &dialogue.turns {
        let text = match &turn.translation {
            Some(translation) if by_translation || turn.text.is_empty() => translation,
            _ => &turn.text,
        };
        state = match is_nfkc_quick(text.chars()) {
            IsNormalized::Yes => add_letters(state, text.chars()),
            _ => add_letters(state, text.nfkc()),
        };
    }
    format!("{:016x}", mix(state, 0))
}

/// Whether dialogues are named by their translations, where a source gives both languages.
///
/// Jobs of both directions must slice its files alike, so the side is chosen by its language: the
/// English one, or else the one whose code comes first in the alphabet.
pub(crate) fn is_named_by_translation(languages: [&str; 2]) -> bool {
    let rank = |name| (!mmt_language::same(name, "en"), mmt_language::code(name), name);
    rank(languages[1]) < rank(languages[0])
}

fn add_letters(state: u64, text: impl Iterator<Item = char>) -> u64 {
    let letters = text.filter(|c| c.is_alphanumeric());
    letters.fold(state, |state, c| (state ^ u64::from(c)).wrapping_mul(FNV_PRIME))
}
