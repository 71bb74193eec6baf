//! Finds validation and test data in training data.
//!
//! Two turns match if their normalised texts are equal in either language.

use ahash::{AHashMap, AHashSet};
use mmt_corpus::encode::{Encoded, Keys, NO_TEXT};
use mmt_corpus::{Corpus, Flag};
use mmt_dialogue::Meter;
use mmt_spec::Overlap;

/// How many turns are compared between two reports of progress.
const CHUNK_TURNS: usize = 65_536;
/// A whole dialogue with fewer words than this is a stock phrase, such as "Thank you."
const MIN_COPY_WORDS: usize = 4;
/// A part of a dialogue needs this many words, since short turns recur by chance.
const MIN_PART_WORDS: usize = 10;
/// A turn in this many different held-out chats is a stock phrase, such as a scripted greeting.
const STOCK_CHATS: usize = 3;

/// A text, as its side's index and its key.
type Text = (usize, u64);

fn texts(keys: Keys) -> impl Iterator<Item = Text> {
    keys.into_iter().enumerate().filter(|&(_, key)| key != NO_TEXT)
}

/// Whether all turns of `part` follow each other somewhere in `whole`.
fn is_excerpt(part: &[Keys], whole: &[Keys]) -> bool {
    let matches = |(&one, other): (&Keys, &Keys)| texts(one).any(|(side, key)| other[side] == key);
    whole.windows(part.len()).any(|run| part.iter().zip(run).all(matches))
}

/// What a training dialogue gives away of the held-out ones.
pub(crate) enum Leak {
    /// It is a copy of one.
    Whole,
    /// It is an excerpt of one, or has one as an excerpt. These are the places of the shared turns, if any.
    Turns(AHashSet<usize>),
}

/// The different dialogues of some held-out corpora, indexed by their texts.
pub(crate) struct HeldOut {
    dialogues: Vec<Vec<Keys>>,
    index: AHashMap<Text, Occurrences>,
}

#[derive(Default)]
struct Occurrences {
    /// The places of the dialogues that have the text, in rising order.
    dialogues: Vec<usize>,
    /// How many of them have several turns.
    chats: usize,
}

impl HeldOut {
    pub fn new(corpora: &[Corpus]) -> Self {
        let mut dialogues = Vec::<Vec<Keys>>::new();
        for (turn, &keys) in corpora.iter().flat_map(|it| it.turns().zip(it.keys())) {
            match dialogues.last_mut() {
                Some(dialogue) if !turn.is_first() => dialogue.push(keys),
                _ => dialogues.push(vec![keys]),
            }
        }
        dialogues.sort_unstable();
        dialogues.dedup();

        let mut index = AHashMap::<Text, Occurrences>::new();
        for (place, dialogue) in dialogues.iter().enumerate() {
            for text in dialogue.iter().copied().flat_map(texts) {
                let found = index.entry(text).or_default();
                if found.dialogues.last() != Some(&place) {
                    found.dialogues.push(place);
                    found.chats += usize::from(dialogue.len() > 1);
                }
            }
        }
        Self { dialogues, index }
    }

    /// The rule of `exclude`: whether over half of the turns are in one held-out dialogue.
    pub fn has_most_of(&self, turns: &[Encoded]) -> bool {
        let has_most = |dialogue| 2 * self.shared(turns, dialogue).len() > turns.len();
        self.has_any_of(turns)
            && self.with_rarest(turns, turns.len().div_ceil(2)).into_iter().any(has_most)
    }

    /// The rule of `decontaminate`. Two dialogues are copies if they share over three quarters of
    /// the turns of each, which allows for a corrected turn.
    pub fn leak(&self, turns: &[Encoded]) -> Leak {
        let mut leaked = AHashSet::new();
        if !self.has_any_of(turns) {
            return Leak::Turns(leaked);
        }
        let is_stock = |turn| self.occurrences(turn).any(|found| found.chats >= STOCK_CHATS);
        let mut candidates = self.with_rarest(turns, turns.len().div_ceil(4));
        let telling = turns.iter().filter(|&turn| !is_stock(turn));
        candidates.extend(telling.flat_map(|turn| self.with(turn)));

        let keys: Vec<_> = turns.iter().map(|turn| turn.keys).collect();
        let own: AHashSet<Text> = keys.iter().copied().flat_map(texts).collect();
        let words = |places: &[usize]| places.iter().map(|&at| turns[at].words).sum::<usize>();
        for dialogue in candidates {
            let (mut shared, theirs) = (self.shared(turns, dialogue), &self.dialogues[dialogue]);
            let met = theirs.iter().filter(|&&keys| texts(keys).any(|text| own.contains(&text)));
            let shares = [(shared.len(), turns.len()), (met.count(), theirs.len())];
            let is_copy = shares.iter().all(|(shared, all)| 4 * shared > 3 * all);
            let is_part = shares.iter().any(|(shared, all)| shared == all)
                && (is_excerpt(&keys, theirs) || is_excerpt(theirs, &keys));
            if is_copy && words(&shared) >= MIN_COPY_WORDS {
                return Leak::Whole;
            }
            shared.retain(|&place| !is_stock(&turns[place]));
            if is_part && words(&shared) >= MIN_PART_WORDS {
                leaked.extend(shared);
            }
        }
        Leak::Turns(leaked)
    }

    fn occurrences(&self, turn: &Encoded) -> impl Iterator<Item = &Occurrences> {
        texts(turn.keys).filter_map(|text| self.index.get(&text))
    }

    fn has_any_of(&self, turns: &[Encoded]) -> bool {
        turns.iter().any(|turn| self.occurrences(turn).next().is_some())
    }

    /// The held-out dialogues that have the turn.
    fn with(&self, turn: &Encoded) -> impl Iterator<Item = usize> {
        self.occurrences(turn).flat_map(|found| &found.dialogues).copied()
    }

    /// The held-out dialogues that have one of the `count` rarest turns. Any that lacks fewer than
    /// `count` turns is among them, so a greeting that all dialogues share costs no time.
    fn with_rarest(&self, turns: &[Encoded], count: usize) -> AHashSet<usize> {
        let mut turns = Vec::from_iter(turns);
        turns.sort_by_cached_key(|turn| {
            self.occurrences(turn).map(|found| found.dialogues.len()).sum::<usize>()
        });
        turns.into_iter().take(count).flat_map(|turn| self.with(turn)).collect()
    }

    /// The places of the turns that a held-out dialogue has too.
    fn shared(&self, turns: &[Encoded], dialogue: usize) -> Vec<usize> {
        let is_there = |found: &Occurrences| found.dialogues.binary_search(&dialogue).is_ok();
        (0..turns.len()).filter(|&place| self.occurrences(&turns[place]).any(is_there)).collect()
    }
}

/// Counts the held-out turns that match a turn which training learns from, and gives their indexes.
/// Only `held_out` is held in memory. The meter counts the turns of `training`.
pub(crate) fn overlap(
    held_out: &Corpus,
    training: &Corpus,
    meter: &Meter,
) -> (Overlap, Vec<usize>) {
    let turns = || held_out.keys().iter().copied();
    let is_pair = |keys: &Keys| !keys.contains(&NO_TEXT);
    let all_texts: AHashSet<Text> = turns().flat_map(texts).collect();
    let mut unmet_texts = all_texts.clone();
    let mut unmet_pairs: AHashSet<Keys> = turns().filter(is_pair).collect();
    for (start, chunk) in (0..).step_by(CHUNK_TURNS).zip(training.keys().chunks(CHUNK_TURNS)) {
        for (index, keys) in (start..).zip(chunk) {
            // The keys come first, so that few turns are read from the disk.
            if texts(*keys).any(|text| all_texts.contains(&text))
                && !training.turn(index).is(Flag::Dropped)
            {
                texts(*keys).for_each(|text| _ = unmet_texts.remove(&text));
                unmet_pairs.remove(keys);
            }
        }
        meter.advance(chunk.len() as u64);
    }
    let is_seen = |keys| texts(keys).any(|text| !unmet_texts.contains(&text));
    let seen: Vec<_> =
        (0..).zip(turns()).filter_map(|(index, keys)| is_seen(keys).then_some(index)).collect();
    let same_pair = turns().filter(|keys| is_pair(keys) && !unmet_pairs.contains(keys));
    let overlap = Overlap {
        held_out: held_out.name().into(),
        training: training.name().into(),
        turns: turns().len() as u64,
        same_text: seen.len() as u64,
        same_pair: same_pair.count() as u64,
    };
    (overlap, seen)
}
