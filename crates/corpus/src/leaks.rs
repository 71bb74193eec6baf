//! Held-out turns in training data.

use ahash::{AHashMap, AHashSet};
use mmt_dialogue::Meter;
use mmt_spec::Overlap;

use crate::Corpus;
use crate::encode::{Encoded, Keys, NO_TEXT};

/// Turns between two reports of progress.
const CHUNK_TURNS: usize = 65_536;

/// A text, as its side's index and its key.
type Text = (usize, u64);

fn texts(keys: Keys) -> impl Iterator<Item = Text> {
    keys.into_iter().enumerate().filter(|&(_, key)| key != NO_TEXT)
}

/// The dialogues of some held-out corpora, found by their texts.
#[derive(Default)]
pub(crate) struct HeldOut(AHashMap<Text, Vec<u32>>);

impl HeldOut {
    pub fn new(corpora: &[Corpus]) -> Self {
        let mut index = AHashMap::<Text, Vec<u32>>::new();
        let mut dialogue = 0;
        for corpus in corpora {
            for (turn, &keys) in corpus.turns().zip(corpus.keys()) {
                dialogue += u32::from(turn.is_first());
                texts(keys).for_each(|text| index.entry(text).or_default().push(dialogue));
            }
        }
        Self(index)
    }

    /// Whether over half of a dialogue's turns are in one held-out dialogue, in either language.
    pub fn is_leaked_by(&self, turns: &[Encoded]) -> bool {
        let mut shared_turns = AHashMap::<u32, usize>::new();
        for turn in turns {
            let having = texts(turn.keys).filter_map(|text| self.0.get(&text)).flatten();
            for &dialogue in having.collect::<AHashSet<_>>() {
                *shared_turns.entry(dialogue).or_default() += 1;
            }
        }
        shared_turns.values().any(|shared| 2 * shared > turns.len())
    }
}

/// Only `held_out` is held in memory. The meter counts the turns of `training`.
pub(crate) fn overlap(held_out: &Corpus, training: &Corpus, meter: &Meter) -> Overlap {
    let turns = || held_out.keys().iter().copied();
    let is_pair = |keys: &Keys| !keys.contains(&NO_TEXT);
    let mut unmet_texts: AHashSet<Text> = turns().flat_map(texts).collect();
    let mut unmet_pairs: AHashSet<Keys> = turns().filter(is_pair).collect();
    for chunk in training.keys().chunks(CHUNK_TURNS) {
        for keys in chunk {
            texts(*keys).for_each(|text| _ = unmet_texts.remove(&text));
            unmet_pairs.remove(keys);
        }
        meter.advance(chunk.len() as u64);
    }
    let same_text = turns().filter(|&keys| texts(keys).any(|text| !unmet_texts.contains(&text)));
    let same_pair = turns().filter(|keys| is_pair(keys) && !unmet_pairs.contains(keys));
    Overlap {
        held_out: held_out.name().into(),
        training: training.name().into(),
        turns: turns().len() as u64,
        same_text: same_text.count() as u64,
        same_pair: same_pair.count() as u64,
    }
}
