//! Keeps the states that the backward pass will read in half the room until it does.

use std::collections::BTreeMap;

use super::arena::Arena;
use super::{AddNorm, Call, Lowering, Matrix, Region};

/// Copies states to their stash, or back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stash {
    pub states: Matrix,
    /// A row has an f32 unit for every [`Self::COLUMNS`] columns, and then a 16-bit multiple of
    /// its unit for each column.
    pub stash: Matrix,
}

impl Stash {
    pub const COLUMNS: usize = 256;
}

/// What becomes of one value.
#[derive(Clone, Copy)]
struct Fate {
    states: Matrix,
    last_forward_call: usize,
    /// A norm's output needs no stash: it is computed again from the input, which has one.
    norm: Option<AddNorm>,
    /// Its new room, once the backward pass has read it.
    restored: Option<Matrix>,
}

struct Stashing<'a> {
    arena: &'a mut Arena,
    /// By the offsets of the values.
    fates: BTreeMap<usize, Fate>,
    /// A new call has the index of the one that it goes with.
    calls: Vec<(usize, Call)>,
}

impl Lowering<'_> {
    /// Stashes each value after the last of the first `forward` calls that uses it, and restores it
    /// before the first of the others. Those never write a value.
    pub(super) fn stash(&mut self, forward: usize) {
        let fate = |states| Fate { states, last_forward_call: 0, norm: None, restored: None };
        let fates = self.values.iter().flatten().map(|&it| (it.offset, fate(it))).collect();
        let mut stashing = Stashing { arena: &mut self.arena, fates, calls: Vec::new() };
        for (index, mut call) in std::mem::take(&mut self.program.calls).into_iter().enumerate() {
            if let Call::AddNorm(norm) = call {
                stashing.fate_of(norm.normed).expect("a norm gives a value").norm = Some(norm);
            }
            call.visit(|matrix| {
                if index >= forward {
                    *matrix = stashing.restored(*matrix, index);
                } else if let Some(fate) = stashing.fate_of(*matrix) {
                    fate.last_forward_call = index;
                }
            });
            stashing.calls.push((index, call));
        }
        // The sort is stable, so a stash follows its call, and what restores precedes its own.
        stashing.calls.sort_by_key(|&(index, _)| index);
        self.program.deferrable = vec![false; stashing.calls.len()];
        self.program.calls = stashing.calls.into_iter().map(|(_, call)| call).collect();
    }
}

impl Stashing<'_> {
    /// Where the backward call of that `index` finds `matrix`.
    fn restored(&mut self, matrix: Matrix, index: usize) -> Matrix {
        let Some(&mut fate) = self.fate_of(matrix) else { return matrix };
        let room = fate.restored.unwrap_or_else(|| self.restore(fate, index));
        self.fates.insert(fate.states.offset, Fate { restored: Some(room), ..fate });
        Matrix { offset: matrix.offset - fate.states.offset + room.offset, ..matrix }
    }

    fn restore(
        &mut self,
        Fate { states, last_forward_call, norm, .. }: Fate,
        index: usize,
    ) -> Matrix {
        let room = self.arena.matrix(states.rows, states.columns);
        let call = if let Some(norm) = norm {
            let sum = self.restored(norm.sum, index);
            Call::AddNorm(AddNorm {
                residual: sum,
                branch: None,
                mask: None,
                sum,
                normed: room,
                ..norm
            })
        } else {
            let words = states.columns.div_ceil(Stash::COLUMNS) + states.columns.div_ceil(2);
            let stash = self.arena.matrix(states.rows, words);
            self.calls.push((last_forward_call, Call::Stash(Stash { states, stash })));
            Call::Restore(Stash { states: room, stash })
        };
        self.calls.push((index, call));
        room
    }

    /// That of the value which `matrix` is a part of, if any.
    fn fate_of(&mut self, matrix: Matrix) -> Option<&mut Fate> {
        let (start, fate) = self.fates.range_mut(..=matrix.offset).next_back()?;
        let end = start + fate.states.rows * fate.states.columns;
        (matrix.region == Region::Arena && matrix.offset < end).then_some(fate)
    }
}
