//! Whether two runs of turns with one id are parts of one chat, and how they fit together.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::dialogue::{Dialogue, Turn};
use crate::order::{Order, Position};

/// The turns that one export has of a chat, in the order in which they were said.
#[derive(Default)]
pub(crate) struct Part(pub Vec<(Turn, Position)>);

/// What is needed of a part to compare it with another.
pub(super) struct Outline {
    /// A hash of each turn's speaker and text.
    keys: Vec<u64>,
    /// Its first and last `order`, if the file has that column.
    span: Option<[Order; 2]>,
}

/// How sure it is that two parts with one id are of one chat.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Evidence {
    /// They contradict each other.
    Against,
    /// They have nothing in common, and one could follow the other.
    Possible,
    /// One starts right where the other ends.
    Likely,
    /// They share turns.
    Certain,
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub evidence: Evidence,
    /// The place of the later file's first turn among the earlier file's turns, which is negative
    /// if it comes before them. Without it, the turns are interleaved by their times.
    offset: Option<isize>,
}

impl Part {
    /// `rows` is empty if the turns do not come from a table.
    pub fn new(turns: Vec<Turn>, rows: &[Position]) -> Self {
        let rows = rows.iter().copied().chain(std::iter::repeat(Position::default()));
        Self(turns.into_iter().zip(rows).collect())
    }

    pub fn into_dialogue(self, id: String) -> (Dialogue, Vec<Position>) {
        let (turns, rows) = self.0.into_iter().unzip();
        (Dialogue::chat(id, turns), rows)
    }

    pub fn sort(&mut self) {
        self.0.sort_by_key(|(_, row)| row.order);
    }

    pub(super) fn outline(&self) -> Outline {
        let orders = || self.0.iter().filter_map(|(_, row)| row.order);
        Outline {
            keys: self.0.iter().map(|(turn, _)| key(turn)).collect(),
            span: orders().min().zip(orders().max()).map(Into::into),
        }
    }

    pub fn link(&self, later: &Self) -> Link {
        self.outline().link(&later.outline())
    }

    /// Takes each turn once. Where both parts translate a turn, the later file's wording counts.
    pub fn join(mut self, later: Self, link: Link) -> Self {
        let update = |(old, _): &mut (Turn, Position), (new, _): (Turn, Position)| {
            if new.translation.as_ref().is_some_and(|text| !text.trim().is_empty()) {
                old.translation = new.translation;
            }
        };
        if let Some(offset) = link.offset {
            return Self(splice(self.0, later.0, offset, update));
        }
        let mut places: HashMap<_, Vec<usize>> = HashMap::new();
        for (place, (turn, row)) in self.0.iter().enumerate().rev() {
            places.entry((key(turn), row.order)).or_default().push(place);
        }
        for (turn, row) in later.0 {
            match places.get_mut(&(key(&turn), row.order)).and_then(Vec::pop) {
                Some(place) => update(&mut self.0[place], (turn, row)),
                None => self.0.push((turn, row)),
            }
        }
        self.sort();
        self
    }
}

impl Outline {
    pub fn link(&self, later: &Self) -> Link {
        use Evidence::{Against, Certain, Likely, Possible};
        let at = |evidence, offset| Link { evidence, offset: Some(offset) };
        let (after, before) = (self.keys.len() as isize, -(later.keys.len() as isize));

        // The ends that face each other and the offset, if the parts' orders do not intersect.
        let spans = self.span.zip(later.span).filter(|(a, b)| a[0].is_time() == b[0].is_time());
        let gap = spans.and_then(|([first, last], [next, end])| match () {
            () if last < next => Some((last.leads_to(next), after)),
            () if end < first => Some((end.leads_to(first), before)),
            () => None,
        });
        let is_timed = spans.is_some_and(|([first, _], _)| first.is_time());
        // Equal words at other times are other turns. Numbers may start again in each file.
        let aligned = if is_timed && gap.is_some() { None } else { align(&self.keys, &later.keys) };
        match (aligned, gap) {
            (Some((offset, shared)), _) if shared > 1 || is_timed => at(Certain, offset),
            (_, Some((true, offset))) | (Some((offset, _)), _) => at(Likely, offset),
            (None, Some((false, offset))) => at(Possible, offset),
            // A message was edited or deleted between the two exports.
            _ if is_timed && self.shares_most_with(later) => {
                Link { evidence: Certain, offset: None }
            }
            _ if spans.is_some() || self.shares_most_with(later) => at(Against, after),
            _ => at(Possible, after),
        }
    }

    /// Makes it the outline of both parts.
    pub fn extend(&mut self, later: Self, link: Link) {
        let keys = std::mem::take(&mut self.keys);
        self.keys = match link.offset {
            Some(offset) => splice(keys, later.keys, offset, |_, _| {}),
            None => std::cmp::max_by_key(keys, later.keys, Vec::len),
        };
        let both = self.span.zip(later.span);
        self.span = both.map(|([first, last], [next, end])| [first.min(next), last.max(end)]);
    }

    fn shares_most_with(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|it| HashSet::<_>::from_iter(&it.keys));
        2 * own.intersection(&other).count() > own.len().min(other.len())
    }
}

fn key(turn: &Turn) -> u64 {
    let speaker = turn.speaker.as_deref().unwrap_or_default();
    BuildHasherDefault::<DefaultHasher>::new().hash_one((speaker.trim(), turn.text.trim()))
}

/// The offset of `later` at which the two agree wherever they overlap, and the length of that
/// overlap. Of several, it takes the longest.
fn align(earlier: &[u64], later: &[u64]) -> Option<(isize, usize)> {
    let shared = |a: &[u64], b: &[u64]| {
        let length = a.len().min(b.len());
        (length > 0 && a[..length] == b[..length]).then_some(length)
    };
    let starts_before =
        (1..later.len()).map(|skip| (-(skip as isize), shared(earlier, &later[skip..])));
    let starts_within =
        (0..earlier.len()).map(|skip| (skip as isize, shared(&earlier[skip..], later)));
    let fitting = starts_before.chain(starts_within);
    fitting.filter_map(|(offset, length)| Some((offset, length?))).max_by_key(|&(_, length)| length)
}

/// Lays `later` over `earlier` from `offset` on, and calls `update` where both have an item.
fn splice<T>(earlier: Vec<T>, later: Vec<T>, offset: isize, update: impl Fn(&mut T, T)) -> Vec<T> {
    let mut later = later.into_iter();
    let mut all: Vec<T> = later.by_ref().take(offset.min(0).unsigned_abs()).collect();
    all.extend(earlier);
    for (old, new) in all.iter_mut().skip(offset.unsigned_abs()).zip(later.by_ref()) {
        update(old, new);
    }
    all.extend(later);
    all
}
