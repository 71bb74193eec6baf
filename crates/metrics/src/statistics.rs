//! A score as sums over segments, so that a resampled test set needs no text.

/// What one metric counts in each segment of one system's output.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// A matrix of the shape `[segments, width]`.
    counts: Vec<f64>,
    width: usize,
    /// Turns the sums of the counts into the score.
    formula: fn(&[f64]) -> f64,
}

impl Statistics {
    pub(crate) fn new<const WIDTH: usize>(
        segments: Vec<[f64; WIDTH]>,
        formula: fn(&[f64]) -> f64,
    ) -> Self {
        Self { counts: segments.into_flattened(), width: WIDTH, formula }
    }

    /// The percentage of right choices, from each segment's numbers of right and of wrong ones. It
    /// is 0 if no choice was made.
    pub fn accuracy(segments: impl Iterator<Item = [u64; 2]>) -> Self {
        let counts = segments.map(|counts| counts.map(|count| count as f64));
        Self::new(counts.collect(), |sums| 100.0 * sums[0] / (sums[0] + sums[1]).max(1.0))
    }

    pub fn segments(&self) -> usize {
        self.counts.len() / self.width
    }

    /// The score of the whole test set.
    pub fn value(&self) -> f64 {
        self.value_of(0..self.segments())
    }

    /// The score of these segments, which may repeat.
    pub(crate) fn value_of(&self, segments: impl Iterator<Item = usize>) -> f64 {
        let mut sums = vec![0.0; self.width];
        for segment in segments {
            let counts = &self.counts[segment * self.width..];
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        (self.formula)(&sums)
    }
}
