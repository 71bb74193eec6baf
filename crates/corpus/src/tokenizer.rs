//! The byte-level BPE vocabulary that both languages share.

use std::{fmt::Display, fs, path::Path};

use tokenizers::AddedToken;
use tokenizers::decoders::{sequence::Sequence, strip::Strip};
use tokenizers::models::{TrainerWrapper, bpe::BPE, bpe::BpeTrainer};
use tokenizers::normalizers::Prepend;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use crate::{Error, Result, sample::below};

/// In the order of their ids.
const SPECIAL_TOKENS: [&str; 5] = ["<pad>", "<bos>", "<eos>", "<sep>", "[cls]"];
const MIN_SIZE: usize = SPECIAL_TOKENS.len() + 256;

/// Any text survives encoding and decoding, and none encodes to a special token.
#[derive(Clone)]
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Learns at most `size` tokens. The order of the texts and the number of threads have no say.
    pub fn learn(texts: &[impl AsRef<str> + Sync], size: usize) -> Result<Self> {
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
        let mut inner = tokenizers::Tokenizer::new(BPE::default());
        inner.with_normalizer(Some(Prepend::new(" ".into()))).map_err(failed)?;
        inner.with_pre_tokenizer(Some(bytes));
        inner.with_decoder(Some(Sequence::new(vec![bytes.into(), Strip::new(' ', 1, 0).into()])));

        let trainer = BpeTrainer::builder()
            .vocab_size(size)
            .show_progress(false)
            .special_tokens(SPECIAL_TOKENS.map(|token| AddedToken::from(token, true)).into())
            .initial_alphabet(ByteLevel::alphabet().into_iter().collect())
            .build();
        let texts = texts.iter().map(AsRef::as_ref);
        inner.train(&mut TrainerWrapper::from(trainer), texts).map_err(failed)?;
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
    use super::TextSample;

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
