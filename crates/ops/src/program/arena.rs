//! Packs a program's scratch matrices into one buffer, reusing the room of dead ones.

use std::collections::HashMap;
use std::ops::Range;

use super::{Call, Matrix, Region};
use crate::layout::ALIGNMENT;

/// Hands out room that never overlaps, until [`Arena::pack`] knows what is live when.
#[derive(Default)]
pub(super) struct Arena {
    blocks: Vec<Range<usize>>,
    /// Where each block that was lined up with others now starts, within a larger one.
    moves: HashMap<usize, usize>,
}

impl Arena {
    pub fn matrix(&mut self, rows: usize, columns: usize) -> Matrix {
        let start = self.blocks.last().map_or(0, |block| block.end);
        self.blocks.push(start..start + (rows * columns).next_multiple_of(2 * ALIGNMENT));
        Matrix::dense(Region::Arena, start, rows, columns)
    }

    /// Whether these matrices can come to lie at equal distances, in this order.
    pub fn can_line_up(&self, matrices: &[Matrix]) -> bool {
        self.are_lined_up(matrices) || self.are_free(matrices)
    }

    /// Does what [`Self::can_line_up`] has allowed. [`Self::pack`] then moves the matrices.
    pub fn line_up(&mut self, matrices: &[Matrix]) {
        if self.are_lined_up(matrices) {
            return;
        }
        let step = self.blocks[self.block(matrices[0])].len();
        let start = self.matrix(matrices.len(), step).offset;
        for (place, &matrix) in matrices.iter().enumerate() {
            self.moves.insert(self.block(matrix), start + place * step);
        }
    }

    fn are_lined_up(&self, matrices: &[Matrix]) -> bool {
        let moved: Vec<_> = matrices.iter().map(|&matrix| self.moved(matrix)).collect();
        let step = moved[1].offset.checked_sub(moved[0].offset);
        moved.windows(2).all(|pair| {
            self.block(pair[0]) == self.block(pair[1])
                && step.is_some_and(|step| pair[0].offset + step == pair[1].offset)
        })
    }

    /// Whether each starts its own block, and all these have one size and have not moved.
    fn are_free(&self, matrices: &[Matrix]) -> bool {
        let size = self.blocks[self.block(matrices[0])].len();
        matrices.iter().enumerate().all(|(place, &matrix)| {
            let block = self.block(matrix);
            self.blocks[block] == (matrix.offset..matrix.offset + size)
                && !self.moves.contains_key(&block)
                && matrices[..place].iter().all(|other| other.offset != matrix.offset)
        })
    }

    fn block(&self, matrix: Matrix) -> usize {
        self.blocks.partition_point(|block| block.end <= matrix.offset)
    }

    fn moved(&self, matrix: Matrix) -> Matrix {
        let block = self.block(matrix);
        let Some(start) = self.moves.get(&block) else { return matrix };
        Matrix { offset: matrix.offset - self.blocks[block].start + start, ..matrix }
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
                *matrix = self.moved(*matrix);
                visit(self.block(*matrix), matrix);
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
