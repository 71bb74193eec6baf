//! The counts that a vocabulary is learnt from.

use ahash::AHashMap;
use mmt_dialogue::random::{hash, mix};
use mmt_dialogue::{Meter, Progress};
use rayon::prelude::*;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::{OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer};

use super::words::words;

/// The bound on distinct words. Learning takes time and memory for each of their bytes.
const WORDS_A_TOKEN: usize = 5;
/// The bound is never lower than this.
const MIN_WORDS: usize = 160_000;
/// The same bound in bytes, for Chinese, where a word between spaces is a whole sentence.
const BYTES_A_WORD: usize = 32;

/// How often each run of letters, digits or marks occurs, for a vocabulary of `size`.
pub(super) fn count(
    texts: &[impl AsRef<str> + Sync],
    size: usize,
    splitter: ByteLevel,
    progress: Progress,
) -> tokenizers::Result<Vec<(String, u64)>> {
    let words = thin(count_words(texts, progress), MIN_WORDS.max(WORDS_A_TOKEN * size));
    let meter = Meter::start(words.len() as u64, progress);
    let split = |(word, count)| {
        let mut pieces = PreTokenizedString::from(format!(" {word}"));
        splitter.pre_tokenize(&mut pieces)?;
        meter.advance(1);
        let pieces = pieces.get_splits(OffsetReferential::Normalized, OffsetType::None);
        Ok(pieces.into_iter().map(|(piece, ..)| (piece.to_owned(), count)).collect())
    };
    let pieces: Vec<Vec<_>> =
        words.into_par_iter().map(split).collect::<tokenizers::Result<_>>()?;
    Ok(add(AHashMap::new(), pieces.into_iter().flatten()).into_iter().collect())
}

fn count_words<'a>(texts: &'a [impl AsRef<str> + Sync], progress: Progress) -> Vec<(&'a str, u64)> {
    let meter = Meter::start(texts.len() as u64, progress);
    let of_share = |texts: &'a [_]| {
        let texts = texts.iter().map(AsRef::as_ref).inspect(|_| meter.advance(1));
        add(AHashMap::new(), texts.flat_map(words).map(|word| (word, 1)))
    };
    let shares = texts.par_chunks(texts.len().div_ceil(rayon::current_num_threads()));
    shares.map(of_share).reduce_with(add).into_iter().flatten().collect()
}

fn add<T: Eq + std::hash::Hash>(
    mut counts: AHashMap<T, u64>,
    more: impl IntoIterator<Item = (T, u64)>,
) -> AHashMap<T, u64> {
    more.into_iter().for_each(|(item, count)| *counts.entry(item).or_default() += count);
    counts
}

/// Samples the rare words until all fit. Those that stay stand for those that go, so a language
/// whose words are nearly all rare keeps its share of the tokens.
fn thin(mut counts: Vec<(&str, u64)>, max_words: usize) -> Vec<(&str, u64)> {
    let bytes = |counts: &[(&str, u64)]| counts.iter().map(|(word, _)| word.len()).sum::<usize>();
    let mut least = 1;
    while counts.len() > max_words || bytes(&counts) > max_words * BYTES_A_WORD {
        least *= 2;
        counts.retain_mut(|(word, count)| {
            let stays = mix(hash(word), least) % least < *count;
            *count = least.max(*count);
            stays
        });
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::thin;

    #[test]
    fn thinning_keeps_common_words_and_the_weight_of_rare_ones() {
        for (width, kept) in [(5, 1000..2000), (128, 240..500)] {
            let rare: Vec<_> = (0..20_000).map(|number| format!("{number:0width$}")).collect();
            let counts = rare.iter().map(|word| (word.as_str(), 1)).chain([("the", 5000)]);
            let counts = thin(counts.collect(), 2000);
            assert!(kept.contains(&counts.len()), "{}", counts.len());
            assert_eq!(counts.last(), Some(&("the", 5000)));
            let weight: u64 = counts.iter().map(|(_, count)| count).sum();
            assert!((22_000..28_000).contains(&weight), "{weight}");
        }
    }
}
