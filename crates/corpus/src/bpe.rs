//! The byte-level BPE vocabulary that both languages share.

use std::collections::HashMap;
use std::fmt::Display;

use rayon::prelude::*;
use serde_json::Value;
use tokenizers::decoders::{sequence::Sequence, strip::Strip};
use tokenizers::models::bpe::{BPE, BpeTrainer};
use tokenizers::normalizers::Prepend;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{AddedToken, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer};

use crate::progress::{Meter, Progress};
use crate::{Error, Result, sample::hash, sample::mix};

/// In the order of their ids.
const SPECIAL_TOKENS: [&str; 5] = ["<pad>", "<bos>", "<eos>", "<sep>", "[cls]"];
const MIN_SIZE: usize = SPECIAL_TOKENS.len() + 256;
/// Where the file says that text is normalised first. `tokenizers` passes over an unknown key
/// here, though not at the top, so other programs can still read the file.
const NORMALIZE: [&str; 2] = ["normalizer", "mmt_normalize"];
/// Of all distinct pieces together. Learning takes memory and time for each of these bytes.
const MAX_PIECE_BYTES: usize = 4 << 20;
/// Words that one thread cuts into pieces at a time.
const BATCH_WORDS: usize = 4096;

/// Any text survives encoding and decoding, and none encodes to a special token.
#[derive(Clone)]
pub(crate) struct Bpe {
    inner: tokenizers::Tokenizer,
    /// Whether it was learnt from normalised text.
    pub normalizes: bool,
}

impl Bpe {
    /// Learns at most `size` tokens. The order of the texts and the number of threads have no say.
    pub fn learn(texts: &[impl AsRef<str>], size: usize, progress: Progress) -> Result<Self> {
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
        let counts = thin(count_pieces(texts, bytes, progress)?, MAX_PIECE_BYTES);
        let counts = counts.into_iter().map(|(piece, count)| (piece.into(), count)).collect();
        let mut model = BPE::default();
        let special_tokens = trainer.do_train(&counts, &mut model).map_err(failed)?;

        let mut inner = tokenizers::Tokenizer::new(model);
        inner.with_normalizer(Some(Prepend::new(" ".into()))).map_err(failed)?;
        inner.with_pre_tokenizer(Some(bytes));
        inner.with_decoder(Some(Sequence::new(vec![bytes.into(), Strip::new(' ', 1, 0).into()])));
        inner.add_special_tokens(special_tokens).map_err(failed)?;
        Ok(Self::new(inner, false))
    }

    /// The error says what is wrong with the file.
    pub fn from_json(json: &Value) -> Result<Self, String> {
        let inner: tokenizers::Tokenizer =
            json.to_string().parse().map_err(|cause| format!("not a tokenizer: {cause}"))?;
        if !(0..).zip(SPECIAL_TOKENS).all(|(id, token)| inner.token_to_id(token) == Some(id)) {
            return Err(format!("its first tokens must be {}", SPECIAL_TOKENS.join(" ")));
        }
        Ok(Self::new(inner, json[NORMALIZE[0]][NORMALIZE[1]] == true))
    }

    fn new(mut inner: tokenizers::Tokenizer, normalizes: bool) -> Self {
        // Makes a typed `<sep>` text. The file does not keep this setting.
        inner.set_encode_special_tokens(true);
        Self { inner, normalizes }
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
        Ok(self.inner.encode_fast(text, false).map_err(failed)?.get_ids().to_vec())
    }

    /// Leaves out special tokens. Bytes that form no character become U+FFFD.
    pub fn decode(&self, ids: &[u32]) -> String {
        self.inner.decode(ids, true).expect("byte-level decoding takes any ids")
    }
}

/// Parts of a text whose tokens, one part after another, are those of the whole. No token spans
/// a lone space, and each part gets its space back. A text with other spacing stays whole.
pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    let plain = is_single_spaced(text);
    text.split(move |c| plain && c == ' ').filter(|word| !word.is_empty())
}

/// Whether its only white space is lone spaces between words.
fn is_single_spaced(text: &str) -> bool {
    let mut after_space = true;
    text.chars().all(|c| {
        let allowed = if c == ' ' { !after_space } else { !c.is_whitespace() };
        after_space = c == ' ';
        allowed
    }) && !after_space
}

/// How often each run of letters, digits or marks occurs. Merges stay within such a piece.
fn count_pieces(
    texts: &[impl AsRef<str>],
    splitter: ByteLevel,
    progress: Progress,
) -> Result<HashMap<String, u64>> {
    let meter = Meter::start(texts.len() as u64, progress);
    let mut word_counts = ahash::AHashMap::<&str, u64>::new();
    for text in texts {
        words(text.as_ref()).for_each(|word| *word_counts.entry(word).or_default() += 1);
        meter.advance(1);
    }

    let split = |&(word, count): &(&str, u64)| {
        let mut pieces = PreTokenizedString::from(format!(" {word}"));
        splitter.pre_tokenize(&mut pieces).map_err(failed)?;
        let pieces = pieces.get_splits(OffsetReferential::Normalized, OffsetType::None);
        Ok(pieces.into_iter().map(|(piece, ..)| (piece.to_owned(), count)).collect())
    };
    let word_counts: Vec<_> = word_counts.into_iter().collect();
    let meter = Meter::start(word_counts.len() as u64, progress);
    let mut counts = HashMap::new();
    for batch in word_counts.chunks(BATCH_WORDS * rayon::current_num_threads()) {
        let pieces: Vec<Vec<_>> = batch.par_iter().map(split).collect::<Result<_>>()?;
        for (piece, count) in pieces.into_iter().flatten() {
            *counts.entry(piece).or_default() += count;
        }
        meter.advance(batch.len() as u64);
    }
    Ok(counts)
}

/// Samples the rare pieces until all fit in `max_bytes`. Those that stay stand for those that go,
/// so Chinese, whose pieces are whole clauses and nearly all rare, keeps its share of the tokens.
fn thin(mut counts: HashMap<String, u64>, max_bytes: usize) -> HashMap<String, u64> {
    let mut least = 1;
    while counts.keys().map(|piece| piece.chars().count()).sum::<usize>() > max_bytes {
        least *= 2;
        counts.retain(|piece, count| {
            let stays = mix(hash(piece), least) % least < *count;
            *count = least.max(*count);
            stays
        });
    }
    counts
}

fn failed(cause: impl Display) -> Error {
    Error::invalid(format_args!("the tokenizer failed: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_common_pieces_and_the_weight_of_rare_ones() {
        let rare = (0..20_000).map(|number| (format!("{number:05}"), 1));
        let counts = thin(rare.chain([("the".into(), 5000)]).collect(), 10_000);
        assert!((1000..=2000).contains(&counts.len()), "{}", counts.len());
        assert_eq!(counts["the"], 5000);
        let weight: u64 = counts.values().sum();
        assert!((23_000..27_000).contains(&weight), "{weight}");
    }
}
