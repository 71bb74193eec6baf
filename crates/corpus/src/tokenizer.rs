//! The byte-level BPE vocabulary that both languages share.

use std::{collections::HashMap, fmt::Display, fs, path::Path};

use indexmap::IndexSet;
use rayon::prelude::*;
use tokenizers::decoders::{sequence::Sequence, strip::Strip};
use tokenizers::models::bpe::{BPE, BpeTrainer};
use tokenizers::normalizers::Prepend;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{AddedToken, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer};

use crate::{Error, Result, sample::below};

/// In the order of their ids.
const SPECIAL_TOKENS: [&str; 5] = ["<pad>", "<bos>", "<eos>", "<sep>", "[cls]"];
const MIN_SIZE: usize = SPECIAL_TOKENS.len() + 256;

/// Any text survives encoding and decoding, and none encodes to a special token.
#[derive(Clone)]
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Learns at most `size` tokens. The order of the texts and the number of threads have no say.
    pub fn learn(texts: &[impl AsRef<str>], size: usize) -> Result<Self> {
        if size < MIN_SIZE {
            return Err(Error::invalid(format_args!(
                "a vocabulary of {size} is too small: bytes and special tokens take {MIN_SIZE}"
            )));
        }
        if texts.is_empty() {
            return Err(Error::invalid("the corpora of the vocabulary have no text"));
        }
        // A space before every text makes its first word like the others. `ByteLevel`'s own
        // option for that would lose a leading space of the text itself.
        let bytes = ByteLevel::default().add_prefix_space(false);
        let trainer = BpeTrainer::builder()
            .vocab_size(size)
            .show_progress(false)
            .special_tokens(SPECIAL_TOKENS.map(|token| AddedToken::from(token, true)).into())
            .initial_alphabet(ByteLevel::alphabet().into_iter().collect())
            .build();
        let counts =
            count_pieces(texts, bytes)?.into_iter().map(|(piece, count)| (piece.into(), count));
        let mut model = BPE::default();
        let special_tokens = trainer.do_train(&counts.collect(), &mut model).map_err(failed)?;

        let mut inner = tokenizers::Tokenizer::new(model);
        inner.with_normalizer(Some(Prepend::new(" ".into()))).map_err(failed)?;
        inner.with_pre_tokenizer(Some(bytes));
        inner.with_decoder(Some(Sequence::new(vec![bytes.into(), Strip::new(' ', 1, 0).into()])));
        inner.add_special_tokens(special_tokens).map_err(failed)?;
        Ok(Self::new(inner))
    }

    /// Reads a `tokenizer.json`.
    pub fn load(path: &Path) -> Result<Self> {
        let json = fs::read(path).map_err(Error::io(path))?;
        let inner = tokenizers::Tokenizer::from_bytes(json)
            .map_err(|cause| Error::in_file(path, format_args!("not a tokenizer: {cause}")))?;
        if !(0..).zip(SPECIAL_TOKENS).all(|(id, token)| inner.token_to_id(token) == Some(id)) {
            let tokens = SPECIAL_TOKENS.join(" ");
            return Err(Error::in_file(path, format_args!("its first tokens must be {tokens}")));
        }
        Ok(Self::new(inner))
    }

    fn new(mut inner: tokenizers::Tokenizer) -> Self {
        // Makes a typed `<sep>` text. The file does not keep this setting.
        inner.set_encode_special_tokens(true);
        Self(inner)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, self.0.to_string(true).map_err(failed)?).map_err(Error::io(path))
    }

    /// The number of tokens, special ones included.
    pub fn size(&self) -> usize {
        self.0.get_vocab_size(true)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, false).map_err(failed)?.get_ids().to_vec())
    }

    /// As [`Tokenizer::encode`] of each text, but a word is encoded once however often it occurs.
    pub(crate) fn encode_all(&self, texts: &[&str]) -> Result<Vec<Vec<u32>>> {
        let mut distinct = IndexSet::new();
        let texts: Vec<Vec<usize>> = (texts.iter())
            .map(|text| words(text).map(|word| distinct.insert_full(word).0).collect())
            .collect();
        let encoded: Vec<_> = (0..distinct.len())
            .into_par_iter()
            .map(|word| self.encode(distinct[word]))
            .collect::<Result<_>>()?;
        let join =
            |words: Vec<usize>| words.iter().flat_map(|&word| &encoded[word]).copied().collect();
        Ok(texts.into_iter().map(join).collect())
    }

    /// Leaves out special tokens. Bytes that form no character become U+FFFD.
    pub fn decode(&self, ids: &[u32]) -> String {
        self.0.decode(ids, true).expect("byte-level decoding takes any ids")
    }

    /// Decodes a model's output as one line that is safe to print.
    pub fn decode_line(&self, ids: &[u32]) -> String {
        let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        self.decode(ids).replace(breaks_line, " ").trim().to_owned()
    }
}

/// Parts of a text whose tokens, one part after another, are those of the whole. No token spans
/// a lone space, and each part gets its space back. A text with other spacing stays whole.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let plain = text.split(' ').all(|word| !word.is_empty() && !word.contains(char::is_whitespace));
    text.split(move |c| plain && c == ' ').filter(|word| !word.is_empty())
}

/// How often each run of letters, digits or marks occurs. Merges stay within such a piece.
fn count_pieces(texts: &[impl AsRef<str>], splitter: ByteLevel) -> Result<HashMap<String, u64>> {
    let mut word_counts: HashMap<&str, u64> = HashMap::new();
    for word in texts.iter().flat_map(|text| words(text.as_ref())) {
        *word_counts.entry(word).or_default() += 1;
    }
    let mut counts = HashMap::new();
    for (word, count) in word_counts {
        let mut pieces = PreTokenizedString::from(format!(" {word}"));
        splitter.pre_tokenize(&mut pieces).map_err(failed)?;
        for (piece, ..) in pieces.get_splits(OffsetReferential::Normalized, OffsetType::None) {
            *counts.entry(piece.to_owned()).or_default() += count;
        }
    }
    Ok(counts)
}

fn failed(cause: impl Display) -> Error {
    Error::invalid(format_args!("the tokenizer failed: {cause}"))
}

/// An even sample of bounded size from a stream of texts (reservoir sampling).
#[derive(Default)]
pub(crate) struct TextSample<const CAPACITY: usize = 2_000_000> {
    pub texts: Vec<String>,
    pub offered: usize,
}

impl<const CAPACITY: usize> TextSample<CAPACITY> {
    pub fn offer(&mut self, text: String) {
        self.offered += 1;
        if self.texts.len() < CAPACITY {
            self.texts.push(text);
        } else if let Some(kept) = self.texts.get_mut(below(self.offered, 0, self.offered as u64)) {
            *kept = text;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_word_by_word_gives_the_tokens_of_the_whole() {
        let parts = ["a", "it", "'s", "'", "1", ".", " ", " ", " ", "\t", "\u{a0}", "好", "<sep>"];
        let text =
            |key: u64| (0..key % 9).map(|n| parts[below(parts.len(), key << 8, n)]).collect();
        let texts: Vec<String> = (0..3000).map(text).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let tokenizer = Tokenizer::learn(&texts, 500).unwrap();
        for (text, ids) in texts.iter().zip(tokenizer.encode_all(&texts).unwrap()) {
            assert_eq!(ids, tokenizer.encode(text).unwrap(), "{text:?}");
        }
    }

    #[test]
    fn a_sample_is_bounded_and_even() {
        let mut sample = TextSample::<1000>::default();
        (0..20_000).for_each(|index| sample.offer((index / 5000).to_string()));
        assert_eq!(sample.texts.len(), 1000);
        for quarter in ["0", "1", "2", "3"] {
            let kept = sample.texts.iter().filter(|text| *text == quarter).count();
            assert!((200..300).contains(&kept), "{kept} of quarter {quarter}");
        }
    }
}
