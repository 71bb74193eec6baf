//! Gathers goals into batches, and encodes a batch's sources.

use std::ops::Range;

use mmt_ops::{Memory, Result, Tape};

use super::hypotheses::Goal;
use super::member::Member;
use crate::decoder::{Cache, CacheSize, Source};
use crate::encoder::Encoded;
use crate::row::Extent;

/// One batch's cache holds at most 512 MiB in f32 for each model. Only a lone sentence may take more.
const MAX_CACHE_ELEMENTS: usize = 1 << 27;

/// The most work in one step, which nothing can interrupt. Only a lone sentence may take more.
#[derive(Clone, Copy, Debug)]
pub struct StepSize {
    hypotheses: usize,
    /// Context is included.
    encoder_tokens: usize,
}

impl StepSize {
    /// This gives a GPU its highest throughput.
    pub const LARGE: Self = Self { hypotheses: 512, encoder_tokens: 1 << 14 };
    /// On a CPU, such a step takes about as long as all the steps of one short sentence.
    pub const SMALL: Self = Self { hypotheses: 96, encoder_tokens: 192 };

    /// This gives so many cores their highest throughput. A larger step would only push its states
    /// out of their caches.
    pub fn for_cores(cores: usize) -> Self {
        Self {
            hypotheses: Self::LARGE.hypotheses.min(128 * cores),
            encoder_tokens: Self::LARGE.encoder_tokens.min(240 * cores),
        }
    }
}

/// The goals that are searched together.
pub(super) struct Batch<'a> {
    goals: Vec<Goal<'a>>,
    /// The room that each member's cache needs.
    rooms: Vec<CacheSize>,
    width: usize,
    step: StepSize,
}

/// What one member keeps between the steps of a batch.
pub(super) struct Cached {
    pub source: Source,
    pub cache: Cache,
    pub memory: Memory,
    /// There is one for each goal.
    pub starts: Vec<Start>,
    /// The rows that hypotheses add to the cache follow so many of the starts.
    pub given_rows: usize,
}

/// What the decoder is given before it writes: `<bos>`, its prompt and any earlier turns.
pub(super) struct Start {
    /// Where all but its last word lie in the cache.
    pub rows: Range<u32>,
    pub last_word: u32,
}

impl<'a> Batch<'a> {
    pub fn new(members: usize, width: usize, step: StepSize) -> Self {
        Self { goals: Vec::new(), rooms: vec![CacheSize::default(); members], width, step }
    }

    pub fn goals(&self) -> &[Goal<'a>] {
        &self.goals
    }

    /// Takes the goal if it fits, which the first one always does.
    pub fn admit(&mut self, members: &[Member], goal: Goal<'a>) -> bool {
        let mut fits = self.goals.len() < self.step.hypotheses / self.width;
        let mut rooms = Vec::new();
        for (Member { model, .. }, room) in members.iter().zip(&self.rooms) {
            let source = model.source_size(goal.row);
            let grown = CacheSize {
                utterances: room.utterances + source.utterances,
                histories: room.histories + source.histories,
                targets: room.targets + source.targets + self.width * goal.limit,
            };
            fits &= model.decoder.cache_elements(grown) <= MAX_CACHE_ELEMENTS;
            rooms.push(grown);
        }
        let is_taken = fits || self.goals.is_empty();
        if is_taken {
            self.goals.push(goal);
            self.rooms = rooms;
        }
        is_taken
    }

    /// Has each member encode the goals, of which there is at least one, and read their starts.
    pub fn encode(&self, members: &mut [Member]) -> Result<Vec<Cached>> {
        let members = members.iter_mut().zip(&self.rooms);
        members.map(|(member, &room)| self.encode_for(member, room)).collect()
    }

    fn encode_for(&self, Member { model, infer }: &mut Member, room: CacheSize) -> Result<Cached> {
        let mut memory = Memory::default();
        let cache = model.decoder.plan_cache(&mut memory, room);
        let (mut whole, mut filled) = (None::<Source>, CacheSize::default());
        let (mut rest, mut starts) = (&self.goals[..], Vec::<Start>::new());
        while let Some(first) = rest.first() {
            // The answer can wait for the decoder, but the question lets other work in.
            (first.is_wanted)();
            let totals = rest.iter().scan(0, |total, goal| {
                let size = model.source_size(goal.row);
                *total += size.utterances + size.histories + size.targets;
                Some(*total)
            });
            let count = totals.take_while(|&total| total <= self.step.encoder_tokens).count();
            let goals;
            (goals, rest) = rest.split_at(count.max(1));

            let mut tape = Tape::without_dropout();
            let source = model.encode_for_decoder(&mut tape, goals.iter().map(|goal| goal.row));
            model.decoder.cache_source(&mut tape, &source, &cache, filled);
            infer(&memory, &tape)?;
            let first_rows = filled;
            filled.utterances += source.utterances.states.rows;
            filled.histories += source.histories.as_ref().map_or(0, |it| it.states.rows);
            match &mut whole {
                None => whole = Some(source),
                Some(Source { utterances, histories }) => {
                    append(utterances, &source.utterances, first_rows.utterances);
                    if let Some((histories, more)) = histories.as_mut().zip(source.histories) {
                        append(histories, &more, first_rows.histories);
                    }
                }
            }

            let (earlier_goals, mut given) = (starts.len(), Vec::new());
            for goal in goals {
                let mut prefix = model.config().target_prefix(goal.row);
                let last_word = prefix.words.pop().expect("a prefix has `<bos>`");
                let rows = filled.targets as u32..(filled.targets + prefix.words.len()) as u32;
                starts.push(Start { rows, last_word });
                filled.targets += prefix.words.len();
                given.push(prefix);
            }
            if let Some(source) = whole.as_mut().filter(|_| filled.targets > first_rows.targets) {
                let mut tape = Tape::without_dropout();
                model.cache_given(&mut tape, &given, source, &cache, first_rows.targets);
                infer(&memory, &tape)?;
                // From here on, each goal attends only to its utterance.
                let extents = &mut source.utterances.extents;
                let mut turns = extents.split_off(earlier_goals).into_iter();
                extents.extend(given.iter().filter_map(|row| turns.nth(row.turns().len() - 1)));
            }
        }
        let source = whole.expect("a batch has a goal");
        Ok(Cached { source, cache, memory, starts, given_rows: filled.targets })
    }
}

/// Adds rows whose keys and values were cached from `first_row` on.
fn append(encoded: &mut Encoded, more: &Encoded, first_row: usize) {
    encoded.extents.extend(more.extents.iter().map(|&Extent { start, utterance, end }| {
        let [start, utterance, end] = [start, utterance, end].map(|row| row + first_row as u32);
        Extent { start, utterance, end }
    }));
}
