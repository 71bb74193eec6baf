//! The fused engines' buffers of gradients and moments, which leave out the frozen parameters.

use std::ops::Range;

use super::Layout;
use crate::Meter;

/// Maps a flat buffer to a packed one, which holds the meters and then the trained parameters.
/// With nothing frozen, the two are the same.
#[derive(Clone, Debug)]
pub(crate) struct Trained {
    /// Each run of the flat buffer that is kept, and where it starts in the packed one.
    runs: Vec<(Range<usize>, usize)>,
    flat_size: usize,
    size: usize,
}

impl Trained {
    pub fn new(layout: &Layout) -> Self {
        let (mut runs, mut size) = (Vec::new(), 0);
        for run in std::iter::once(0..Meter::FLOATS).chain(layout.trained()) {
            let start = size;
            size += run.len();
            runs.push((run, start));
        }
        Self { runs, flat_size: layout.size(), size }
    }

    /// The length of a packed buffer.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where an element of a flat buffer lies in a packed one, unless it is frozen.
    pub fn place(&self, offset: usize) -> Option<usize> {
        let (run, start) =
            self.runs.get(self.runs.partition_point(|(run, _)| run.end <= offset))?;
        Some(start + offset.checked_sub(run.start)?)
    }

    /// The trained parts of a flat `range`, each with its range in a packed buffer.
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = [Range<usize>; 2]> {
        self.runs.iter().filter_map(move |(run, start)| {
            let flat = run.start.max(range.start)..run.end.min(range.end);
            let first = start + (flat.start - run.start);
            (!flat.is_empty()).then(|| [flat.clone(), first..first + flat.len()])
        })
    }

    pub fn pack(&self, values: &[f32], output: &mut [f32]) {
        assert_eq!(values.len(), self.flat_size);
        for [flat, packed] in self.parts(0..self.flat_size) {
            output[packed].copy_from_slice(&values[flat]);
        }
    }

    /// Gives a flat buffer, in which the frozen parameters have zeros.
    pub fn unpack(&self, values: &[f32]) -> Vec<f32> {
        let mut output = vec![0.0; self.flat_size];
        for [flat, packed] in self.parts(0..self.flat_size) {
            output[flat].copy_from_slice(&values[packed]);
        }
        output
    }
}
