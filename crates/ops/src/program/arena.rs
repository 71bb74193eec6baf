//! Packs a program's scratch matrices into one buffer, reusing the room of dead ones.

use std::ops::Range;

use super::{Call, Matrix, Region};
use crate::layout::ALIGNMENT;

/// Hands out room that never overlaps, until [`Arena::pack`] knows what is live when.
#[derive(Default)]
pub(super) struct Arena {
    blocks: Vec<Range<usize>>,
}

impl Arena {
    pub fn matrix(&mut self, rows: usize, columns: usize) -> Matrix {
        let start = self.blocks.last().map_or(0, |block| block.end);
        self.blocks.push(start..start + (rows * columns).next_multiple_of(2 * ALIGNMENT));
        Matrix::dense(Region::Arena, start, rows, columns)
    }

    /// Moves the calls' matrices to their final places, and gives the arena's size. What a
    /// `lasting` call touches is never reused.
    pub fn pack(&self, calls: &mut [Call], lasting: impl Fn(usize) -> bool) -> usize {
        let mut last_uses = vec![0; self.blocks.len()];
        for (index, call) in calls.iter_mut().enumerate() {
            let until = if lasting(index) { usize::MAX } else { index };
            self.visit(call, |block, _| last_uses[block] = until.max(last_uses[block]));
        }

        let mut space = Space::default();
        let mut places = vec![None; self.blocks.len()];
        let mut dying = Vec::new();
        for (index, call) in calls.iter_mut().enumerate() {
            self.visit(call, |block, matrix| {
                let unpacked = &self.blocks[block];
                let place = *places[block].get_or_insert_with(|| space.take(unpacked.len()));
                matrix.offset = matrix.offset - unpacked.start + place;
                let room = place..place + unpacked.len();
                if last_uses[block] == index && !dying.contains(&room) {
                    dying.push(room);
                }
            });
            dying.drain(..).for_each(|room| space.give_back(room));
        }
        space.size
    }

    fn visit(&self, call: &mut Call, mut visit: impl FnMut(usize, &mut Matrix)) {
        call.visit(|matrix| {
            if matrix.region == Region::Arena {
                visit(self.blocks.partition_point(|block| block.end <= matrix.offset), matrix);
            }
        });
    }
}

#[derive(Default)]
struct Space {
    size: usize,
    /// They are in order, and never adjacent.
    gaps: Vec<Range<usize>>,
}

impl Space {
    /// Takes room from the smallest gap that fits, or else from the end.
    fn take(&mut self, len: usize) -> usize {
        let fitting = (0..self.gaps.len()).filter(|&gap| self.gaps[gap].len() >= len);
        let Some(gap) = fitting.min_by_key(|&gap| self.gaps[gap].len()) else {
            let start =
                self.gaps.pop_if(|gap| gap.end == self.size).map_or(self.size, |gap| gap.start);
            self.size = start + len;
            return start;
        };
        let start = self.gaps[gap].start;
        self.gaps[gap].start += len;
        if self.gaps[gap].is_empty() {
            self.gaps.remove(gap);
        }
        start
    }

    fn give_back(&mut self, mut room: Range<usize>) {
        let mut place = self.gaps.partition_point(|gap| gap.start < room.start);
        if self.gaps.get(place).is_some_and(|next| next.start == room.end) {
            room.end = self.gaps.remove(place).end;
        }
        if place > 0 && self.gaps[place - 1].end == room.start {
            place -= 1;
            room.start = self.gaps.remove(place).start;
        }
        self.gaps.insert(place, room);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each call reads the matrix that the one before wrote.
    fn packed_chain(lasting: impl Fn(usize) -> bool) -> usize {
        let mut arena = Arena::default();
        let matrices: Vec<_> = (0..10).map(|_| arena.matrix(4, 128)).collect();
        let copy = |pair: &[Matrix]| Call::Gather {
            input: pair[0],
            rows: None,
            output: pair[1],
            accumulate: false,
        };
        let mut calls: Vec<_> = matrices.windows(2).map(copy).collect();
        let size = arena.pack(&mut calls, lasting);
        for call in calls {
            let Call::Gather { input, output, .. } = call else { unreachable!() };
            assert!(input.offset.abs_diff(output.offset) >= 512);
        }
        size / 512
    }

    #[test]
    fn dead_matrices_give_up_their_room() {
        assert_eq!(packed_chain(|_| false), 2);
    }

    #[test]
    fn lasting_calls_keep_theirs() {
        assert_eq!(packed_chain(|call| call == 0), 4);
    }
}
