//! Where parameters lie in the flat buffers, and where a decoder's caches lie in its memory.

mod adapter;
mod trained;

use std::collections::BTreeSet;
use std::ops::Range;

pub use adapter::Adapter;
pub(crate) use trained::Trained;

use crate::{Meter, Sinusoids};

/// Every block starts at a multiple of this many elements, for vector loads.
pub(crate) const ALIGNMENT: usize = 64;

/// The plan of the buffers of weights, gradients and Adam's moments, which all share it.
///
/// Add parameters in the order of their first use. The backward pass then finishes the buffer
/// from its end, and the finished part is summed over ranks while the rest is still computed.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    width: usize,
    head_size: usize,
    sinusoids: Sinusoids,
    params: Vec<(String, Param)>,
    /// The offsets of the parameters that training leaves alone.
    frozen: BTreeSet<usize>,
    adapters: Vec<Adapter>,
    position_tables: Vec<Param>,
    size: usize,
}

/// A row-major matrix in the flat buffers. A vector is a matrix of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub(crate) offset: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Layout {
    /// Starts the plan of a model whose states are `width` wide, in attention heads of `head_size`.
    pub fn new(width: usize, head_size: usize) -> Self {
        // The meters lead the gradients, so that one all-reduce carries both.
        let size = Meter::FLOATS;
        Self {
            width,
            head_size,
            sinusoids: Sinusoids::Interleaved,
            params: Vec::new(),
            frozen: BTreeSet::new(),
            adapters: Vec::new(),
            position_tables: Vec::new(),
            size,
        }
    }

    /// Picks the position vectors that embeddings add, which are otherwise interleaved.
    pub fn with_sinusoids(self, sinusoids: Sinusoids) -> Self {
        Self { sinusoids, ..self }
    }

    /// Computes the `[MAX_ROW, width]` position vectors, which an engine keeps beside the weights.
    pub fn position_table(&self) -> Vec<f32> {
        self.sinusoids.table(self.width)
    }

    pub fn add(&mut self, name: impl Into<String>, rows: usize, columns: usize) -> Param {
        let param = Param { offset: self.size, rows, columns };
        self.size = param.range().end.next_multiple_of(ALIGNMENT);
        self.params.push((name.into(), param));
        param
    }

    /// Adds the table of some [`crate::RelativePositions`], which alone may have any width on a GPU.
    pub fn add_position_table(
        &mut self,
        name: impl Into<String>,
        buckets: usize,
        heads: usize,
    ) -> Param {
        let table = self.add(name, buckets, heads);
        self.position_tables.push(table);
        table
    }

    pub(crate) fn is_position_table(&self, param: Param) -> bool {
        self.position_tables.contains(&param)
    }

    pub fn params(&self) -> impl Iterator<Item = (&str, Param)> {
        self.params.iter().map(|(name, param)| (name.as_str(), *param))
    }

    /// Keeps a whole parameter as it is. It gets no gradient and no moments, and the backward pass
    /// stops where only frozen parameters lie below.
    pub fn freeze(&mut self, param: Param) {
        assert_eq!(self.whole(param), param, "only a whole parameter can be frozen");
        self.frozen.insert(param.offset);
    }

    /// Whether a parameter, or the one that it is a part of, is frozen.
    pub fn is_frozen(&self, param: Param) -> bool {
        self.frozen.contains(&self.whole(param).offset)
    }

    /// Where the parameters that are not frozen lie in a flat buffer, with neighbours merged.
    pub fn trained(&self) -> Vec<Range<usize>> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for (_, param) in self.params().filter(|(_, param)| !self.is_frozen(*param)) {
            let end = param.range().end.next_multiple_of(ALIGNMENT);
            match runs.last_mut() {
                Some(run) if run.end == param.offset => run.end = end,
                _ => runs.push(param.offset..end),
            }
        }
        runs
    }

    /// The parameter that `part` is a part of.
    fn whole(&self, part: Param) -> Param {
        self.params[self.params.partition_point(|(_, param)| param.offset <= part.offset) - 1].1
    }

    /// The length of each flat buffer. What lies between parameters stays zero.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn head_size(&self) -> usize {
        self.head_size
    }
}

impl Param {
    /// Its place in a flat buffer.
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.rows * self.columns
    }

    /// Some of a matrix's rows.
    pub fn select_rows(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows, "rows {rows:?} of {self:?}");
        Self { offset: self.offset + rows.start * self.columns, rows: rows.len(), ..self }
    }

    /// Part of a vector.
    pub fn select_columns(self, columns: Range<usize>) -> Self {
        assert!(self.rows == 1 && columns.end <= self.columns, "columns {columns:?} of {self:?}");
        Self { offset: self.offset + columns.start, columns: columns.len(), ..self }
    }
}

/// The plan of the matrices that outlive a tape, such as a decoder's keys and values.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub(crate) size: usize,
    pub(crate) slot: usize,
}

/// A row-major matrix in a [`Memory`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CacheMatrix {
    pub(crate) offset: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Memory {
    /// The same plan in another of an engine's slots. It is at first in slot 0.
    pub fn in_slot(&self, slot: usize) -> Self {
        Self { slot, ..*self }
    }

    /// How many elements its matrices take together.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn add(&mut self, rows: usize, columns: usize) -> CacheMatrix {
        let cached = CacheMatrix { offset: self.size, rows, columns };
        self.size += (rows * columns).next_multiple_of(ALIGNMENT);
        cached
    }
}
