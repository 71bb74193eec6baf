//! The byte-level BPE vocabulary that both languages share.

mod export;
mod pieces;
mod words;

use std::fmt::Display;
use std::sync::OnceLock;

use mmt_dialogue::{Error, Progress, Result};
use serde::Deserialize;
use serde_json::Value;
use tokenizers::AddedToken;
use tokenizers::decoders::{sequence::Sequence, strip::Strip};
use tokenizers::models::bpe::{BPE, BpeTrainer};
use tokenizers::normalizers::Prepend;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use self::words::{Tables, WordEncoder, words};

/// In the order of their ids.
const SPECIAL_TOKENS: [&str; 5] = ["<pad>", "<bos>", "<eos>", "<sep>", "[cls]"];
const MIN_SIZE: usize = SPECIAL_TOKENS.len() + 256;
/// Where the file says that text is normalised first. `tokenizers` passes over an unknown key
/// here, though not at the top, so other programs can still read the file.
const NORMALIZE: [&str; 2] = ["normalizer", "mmt_normalize"];

/// Any text survives encoding and decoding, and none encodes to a special token.
#[derive(Clone)]
pub struct Bpe {
    inner: tokenizers::Tokenizer,
    words: WordEncoder,
    spellings: OnceLock<Vec<Box<[u8]>>>,
    /// Whether it was learnt from normalised text.
    pub normalizes: bool,
}

impl Bpe {
    /// Learns at most `size` tokens. The order of the texts and the number of threads have no say.
    pub fn learn(
        texts: &[impl AsRef<str> + Sync],
        size: usize,
        progress: Progress,
    ) -> Result<Self> {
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
        let counts = pieces::count(texts, size, bytes, progress).map_err(failed)?;
        let counts = counts.into_iter().map(|(piece, count)| (piece.into(), count)).collect();
        let mut model = BPE::default();
        let special_tokens = trainer.do_train(&counts, &mut model).map_err(failed)?;

        let mut inner = tokenizers::Tokenizer::new(model);
        inner.with_normalizer(Some(Prepend::new(" ".into()))).map_err(failed)?;
        inner.with_pre_tokenizer(Some(bytes));
        inner.with_decoder(Some(Sequence::new(vec![bytes.into(), Strip::new(' ', 1, 0).into()])));
        inner.add_special_tokens(special_tokens).map_err(failed)?;
        Self::from_json(&serde_json::to_value(&inner).map_err(failed)?).map_err(failed)
    }

    /// The error says what is wrong with the file.
    pub fn from_json(json: &Value) -> Result<Self, String> {
        let inner: tokenizers::Tokenizer =
            json.to_string().parse().map_err(|cause| format!("not a tokenizer: {cause}"))?;
        if !(0..).zip(SPECIAL_TOKENS).all(|(id, token)| inner.token_to_id(token) == Some(id)) {
            return Err(format!("its first tokens must be {}", SPECIAL_TOKENS.join(" ")));
        }
        let words = Tables::deserialize(&json["model"]).ok().and_then(WordEncoder::new);
        let words = words.ok_or("not a byte-level BPE tokenizer")?;
        let normalizes = json[NORMALIZE[0]][NORMALIZE[1]] == true;
        Ok(Self { inner, words, spellings: OnceLock::new(), normalizes })
    }

    pub fn to_json(&self) -> Result<Value> {
        let mut json = serde_json::to_value(&self.inner).map_err(failed)?;
        json[NORMALIZE[0]][NORMALIZE[1]] = self.normalizes.into();
        Ok(json)
    }

    pub fn size(&self) -> usize {
        self.inner.get_vocab_size(true)
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = Vec::with_capacity(text.len() / 2);
        words(text).for_each(|word| self.words.append(word, &mut tokens));
        Ok(tokens)
    }

    pub(crate) fn token_bytes(&self, id: u32) -> &[u8] {
        let spellings = self.spellings.get_or_init(|| {
            let text =
                |id| self.inner.id_to_token(id as u32).filter(|_| id >= SPECIAL_TOKENS.len());
            words::spell((0..self.size()).map(|id| text(id).unwrap_or_default()))
        });
        spellings.get(id as usize).map_or(&[], |bytes| bytes)
    }

    /// Leaves out special tokens. Bytes that form no character become U+FFFD.
    pub fn decode(&self, ids: &[u32]) -> String {
        self.inner.decode(ids, true).expect("byte-level decoding takes any ids")
    }
}

fn failed(cause: impl Display) -> Error {
    Error::invalid(format_args!("the tokenizer failed: {cause}"))
}

#[cfg(test)]
mod tests {
    use mmt_dialogue::random::below;

    use super::words::MAX_PIECE_BYTES;
    use super::*;

    #[test]
    fn encoding_word_by_word_gives_the_tokens_of_the_library() {
        let parts = "a|a|b|it|'s|'ll|'|1|½|.|ü|\u{301}|👍🏽|好|吗|，|<sep>|\0| | | | |\t|\n|\u{a0}";
        let parts: Vec<_> = parts.split('|').collect();
        let text =
            |key: u64| (0..key % 13).map(|n| parts[below(parts.len(), key << 8, n)]).collect();
        let mut texts: Vec<String> = (0..10_000).map(text).collect();
        texts.push(format!("b {} b", "a".repeat(MAX_PIECE_BYTES - 1)));
        texts.push("好吗，".repeat(MAX_PIECE_BYTES));
        for size in [MIN_SIZE, 300, 2000] {
            let mut bpe = Bpe::learn(&texts[..3000], size, &|_, _| {}).unwrap();
            bpe.inner.set_encode_special_tokens(true);
            for text in &texts {
                let expected = bpe.inner.encode_fast(text.as_str(), false).unwrap();
                assert_eq!(bpe.encode(text).unwrap(), expected.get_ids(), "{text:?}");
            }
        }
    }

    #[test]
    fn an_endless_word_is_merged_in_parts_and_survives() {
        let bpe = Bpe::learn(&["好好 好好好好"], 300, &|_, _| {}).unwrap();
        let text = "好".repeat(2 * MAX_PIECE_BYTES);
        let tokens = bpe.encode(&text).unwrap();
        assert_eq!(bpe.decode(&tokens), text);
        assert_ne!(tokens, bpe.inner.encode_fast(text, false).unwrap().get_ids());
    }
}
