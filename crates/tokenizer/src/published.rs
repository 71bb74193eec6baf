//! A published model's vocabulary: a list of tokens, and SentencePiece models that cut text.
//!
//! As in `transformers`, a side's model cuts a text, and the pieces are then looked up in the list.

mod adapt;
mod alphabet;
mod export;
mod file;
mod import;
mod prompt;
mod punctuation;
mod splitter;
mod vocabulary;

use std::sync::Arc;

use ahash::AHashSet;
use mmt_dialogue::normalize::{Punctuation, normalize};
use mmt_dialogue::{Result, Side};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

pub use self::adapt::Adaptation;
pub use self::export::Usage;
pub use self::import::Layout;
pub use self::prompt::Prompt;
use self::splitter::Splitter;
pub use self::vocabulary::Family;
use self::vocabulary::{Token, UNKNOWN, Vocabulary};
use crate::sentencepiece::SPACE;

pub(crate) struct Published {
    pub vocabulary: Vocabulary,
    /// By side.
    splitters: [Arc<Splitter>; 2],
    /// What each token adds to an output.
    spellings: Vec<Box<[u8]>>,
    /// The file that it was loaded from. Models and corpora name it by this file's digest.
    file: Option<String>,
}

impl Published {
    fn new(vocabulary: Vocabulary) -> Result<Self, String> {
        vocabulary.check()?;
        let source = Arc::new(Splitter::new(&vocabulary, Side::Source)?);
        let target = match vocabulary.models.len() {
            1 => source.clone(),
            _ => Splitter::new(&vocabulary, Side::Target)?.into(),
        };
        let spellings = vocabulary.tokens.iter().map(Token::bytes).collect();
        Ok(Self { vocabulary, splitters: [source, target], spellings, file: None })
    }

    fn splitter(&self, side: Side) -> &Splitter {
        &self.splitters[side.index()]
    }

    pub fn encode(&self, text: &str, side: Side) -> Result<Vec<u32>> {
        let (tag, text) = self.typed_tag(text, side).map_or((None, text), |it| (Some(it.0), it.1));
        let splitter = self.splitter(side);
        Ok(tag.into_iter().chain(splitter.encode(&splitter.normalize(text)?)?).collect())
    }

    /// A model that mmt 0.1 imported has no prompt, so its users type a tag such as `>>deu<<`.
    fn typed_tag<'a>(&self, text: &'a str, side: Side) -> Option<(u32, &'a str)> {
        let end = text.strip_prefix(">>")?.find("<<")?;
        let (tag, rest) = text.split_at(end + ">><<".len());
        self.vocabulary.family.language_of(tag)?;
        Some((self.vocabulary.id_of(tag, side)?, rest))
    }

    pub fn unknown_characters(&self, text: &str, side: Side) -> Vec<char> {
        let splitter = self.splitter(side);
        let pieces = splitter.unknown_pieces(text).unwrap_or_default();
        let unknown: AHashSet<_> = pieces.iter().flat_map(|piece| piece.chars()).collect();
        if unknown.is_empty() && !text.chars().any(has_own_meaning) {
            return Vec::new();
        }
        // Those are normalised. The text may have another form of one, or a letter and its accent.
        let accents: AHashSet<_> = pieces.iter().flat_map(|piece| piece.nfd()).collect();
        let is_unknown = |&character: &char| {
            let normal = splitter.normalize(&character.to_string()).unwrap_or_default();
            normal.chars().any(|part| part != SPACE && unknown.contains(&part))
                || (is_combining_mark(character) && accents.contains(&character))
                || (has_own_meaning(character) && !normal.contains(character))
        };
        let mut seen = AHashSet::new();
        text.chars().filter(|&character| seen.insert(character)).filter(is_unknown).collect()
    }

    pub fn token_bytes(&self, id: u32) -> &[u8] {
        self.spellings.get(id as usize).map_or(&[], |bytes| bytes)
    }

    /// Leaves out the special tokens. `<unk>` shows, so that nothing is lost unseen.
    pub fn decode(&self, ids: &[u32]) -> String {
        let is_unknown = |id| self.splitters.iter().any(|splitter| splitter.unknown == id);
        let bytes =
            |&id: &u32| if is_unknown(id) { UNKNOWN.as_bytes() } else { self.token_bytes(id) };
        let bytes: Vec<u8> = ids.iter().flat_map(bytes).copied().collect();
        String::from_utf8_lossy(&bytes).trim().to_owned()
    }
}

/// Whether a character means something else than the form that SentencePiece's usual rules give it,
/// as `²` and `™` do. Wide forms, ligatures and the ellipsis do not.
fn has_own_meaning(character: char) -> bool {
    let mut buffer = [0; 4];
    let text = &*character.encode_utf8(&mut buffer);
    !character.is_ascii()
        && !character.is_alphabetic()
        && !text.nfkc().eq(text.nfc())
        && normalize(text, Punctuation::ToAscii) == text
}
