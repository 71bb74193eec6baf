//! From turns to tokens, on all cores.

use ahash::AHashMap;
use mmt_spec::Languages;
use rayon::prelude::*;

use crate::normalize::{Punctuation, normalize};
use crate::sample::{hash, mix};
use crate::{Dialogue, Result, Side, Tokenizer, bpe::words, clean::count_normalized_words};

/// Turns that one thread encodes at a time.
const CHUNK_TURNS: usize = 512;
/// The common words come early, so a cache that is full just stays as it is.
const MAX_CACHED_WORDS: usize = 900_000;
/// A longer one, such as a Chinese sentence, will hardly come again.
const MAX_CACHED_WORD_BYTES: usize = 32;

/// The hash of a turn's normalised text on each side, by which turns are compared.
pub(crate) type Keys = [u64; 2];
/// The key of a side that has no text.
pub(crate) const NO_TEXT: u64 = 0;

type Cache = AHashMap<Box<str>, Box<[u32]>>;

/// What is worked out for one turn by itself.
#[derive(Default)]
pub(crate) struct Encoded {
    /// The source side's, then the target side's.
    pub tokens: Vec<u32>,
    pub lengths: [usize; 2],
    pub keys: Keys,
    /// Equal for turns that the model cannot tell apart.
    pub identity: u64,
    /// Of the longer side.
    pub words: usize,
}

/// Each dialogue with its part of what [`Encoder::encode`] gave.
pub(crate) fn by_dialogue<'a>(
    dialogues: &'a [Dialogue],
    mut encoded: &'a [Encoded],
) -> impl Iterator<Item = (&'a Dialogue, &'a [Encoded])> {
    dialogues.iter().map(move |dialogue| {
        (dialogue, encoded.split_off(..dialogue.turns.len()).expect("each turn was encoded"))
    })
}

pub(crate) struct Encoder<'a> {
    tokenizer: &'a Tokenizer,
    source_language: &'a str,
    punctuation: [Punctuation; 2],
    cache: Cache,
}

impl<'a> Encoder<'a> {
    pub fn new(tokenizer: &'a Tokenizer, Languages { source, target }: &'a Languages) -> Self {
        let punctuation = [source, target].map(|language| Punctuation::of(language));
        Self { tokenizer, source_language: source, punctuation, cache: Cache::new() }
    }

    /// Each turn of the dialogues, in order. A model that learnt from text as it was typed never
    /// gets it normalised, whatever `may_normalize` says.
    pub fn encode(&mut self, dialogues: &[Dialogue], may_normalize: bool) -> Result<Vec<Encoded>> {
        let normalizes = may_normalize && self.tokenizer.normalizes();
        let turns = dialogues.iter().flat_map(|dialogue| &dialogue.turns);
        let texts: Vec<_> = turns.map(|turn| turn.sides(self.source_language)).collect();
        let encode_chunk = |chunk: &[[&str; 2]]| {
            let mut fresh = Cache::new();
            let turns = chunk.iter().map(|&texts| self.turn(texts, normalizes, &mut fresh));
            Ok((turns.collect::<Result<Vec<_>>>()?, fresh))
        };
        let chunks: Vec<_> =
            texts.par_chunks(CHUNK_TURNS).map(encode_chunk).collect::<Result<_>>()?;

        let mut encoded = Vec::with_capacity(texts.len());
        for (turns, fresh) in chunks {
            encoded.extend(turns);
            self.cache.extend(fresh);
        }
        Ok(encoded)
    }

    fn turn(&self, texts: [&str; 2], normalizes: bool, fresh: &mut Cache) -> Result<Encoded> {
        let tokens = Vec::with_capacity((texts[0].len() + texts[1].len()) / 3);
        let mut turn = Encoded { tokens, ..Encoded::default() };
        for side in [Side::Source, Side::Target] {
            let typed = texts[side.index()].trim();
            let normal = normalize(typed, self.punctuation[side.index()]);
            let text = if normalizes { &normal } else { typed };
            let before = turn.tokens.len();
            self.append_tokens(text, side, fresh, &mut turn.tokens)?;
            turn.lengths[side.index()] = turn.tokens.len() - before;

            let key = if normal.is_empty() { NO_TEXT } else { hash(&normal) };
            turn.keys[side.index()] = key;
            turn.identity = mix(turn.identity, if text == normal { key } else { hash(text) });
            turn.words = turn.words.max(count_normalized_words(&normal));
        }
        Ok(turn)
    }

    /// `fresh` takes the words that the cache should learn.
    fn append_tokens(
        &self,
        text: &str,
        side: Side,
        fresh: &mut Cache,
        tokens: &mut Vec<u32>,
    ) -> Result<()> {
        if !self.tokenizer.encodes_by_word() {
            tokens.extend(self.tokenizer.encode(text, side)?);
            return Ok(());
        }
        for word in words(text) {
            if let Some(known) = self.cache.get(word).or_else(|| fresh.get(word)) {
                tokens.extend_from_slice(known);
                continue;
            }
            let ids = self.tokenizer.encode(word, side)?;
            tokens.extend_from_slice(&ids);
            if word.len() <= MAX_CACHED_WORD_BYTES && self.cache.len() < MAX_CACHED_WORDS {
                fresh.insert(word.into(), ids.into());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::below;

    #[test]
    fn encoding_word_by_word_gives_the_tokens_of_the_whole() {
        let parts = ["a", "it", "'s", "'", "1", ".", " ", " ", " ", "\t", "\u{a0}", "好", "<sep>"];
        let text =
            |key: u64| (0..key % 9).map(|n| parts[below(parts.len(), key << 8, n)]).collect();
        let texts: Vec<String> = (0..3000).map(text).collect();
        let tokenizer = Tokenizer::learn(&texts, 500).unwrap();
        let languages = Languages { source: "en".into(), target: "de".into() };
        let mut encoder = Encoder::new(&tokenizer, &languages);
        // The second half meets the cache that the first has filled.
        for half in texts.chunks(1500) {
            let pairs: Vec<_> = half.iter().map(|text| Dialogue::pair("en", text, "")).collect();
            for (text, turn) in half.iter().zip(encoder.encode(&pairs, false).unwrap()) {
                let whole = tokenizer.encode(text.trim(), Side::Source).unwrap();
                assert_eq!(turn.tokens, whole, "{text:?}");
            }
        }
    }
}
