//! A fixed order of all examples' sizes, which is worked out and never stored.
//!
//! The examples stand in a ring, class by class, and the order strides around it by the golden
//! ratio. So every run of slots has about the corpus's own mix of lengths.

use std::f64::consts::GOLDEN_RATIO;

use mmt_dialogue::random::below;

/// A place is looked up by its leading bits, in a table of about this size.
const GUIDE_BITS: u32 = 16;

/// Holds any example of its class.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub class: usize,
    /// Its place among the slots of that class.
    pub rank: usize,
}

pub(super) struct Slots {
    /// Where each class starts in the ring, and last where the ring ends.
    starts: Vec<usize>,
    /// The class at every `1 << shift`th place.
    guide: Vec<u32>,
    shift: u32,
    first: usize,
    stride: usize,
}

impl Slots {
    /// `counts` are the examples of each class: at least one, and under 2³², in all.
    pub fn new(counts: impl Iterator<Item = usize>, key: u64) -> Self {
        let mut starts = vec![0];
        counts.for_each(|count| starts.push(starts[starts.len() - 1] + count));
        let length = starts[starts.len() - 1];
        let shift = length.ilog2().saturating_sub(GUIDE_BITS);
        let class_at = |place| starts.partition_point(|&start| start <= place) as u32 - 1;
        let guide = (0..length).step_by(1 << shift).map(class_at).collect();
        // A stride that shares no factor with the length reaches every place once.
        let mut stride = (length as f64 / GOLDEN_RATIO).round() as usize;
        while greatest_common_divisor(stride, length) != 1 {
            stride += 1;
        }
        Self { starts, guide, shift, first: below(length, key, 0), stride }
    }

    pub fn len(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    pub fn count(&self, class: usize) -> usize {
        self.starts[class + 1] - self.starts[class]
    }

    pub fn get(&self, index: usize) -> Slot {
        let place = (self.first + index * self.stride) % self.len();
        let mut class = self.guide[place >> self.shift] as usize;
        while self.starts[class + 1] <= place {
            class += 1;
        }
        Slot { class, rank: place - self.starts[class] }
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_has_one_slot_and_every_run_has_the_mix_of_the_whole() {
        for counts in [vec![1], vec![1, 1], vec![3, 1, 2], vec![100_000, 1, 1, 7, 199_991]] {
            let slots = Slots::new(counts.iter().copied(), 5);
            let all: Vec<_> = (0..slots.len()).map(|index| slots.get(index)).collect();
            for run in all.chunks_exact(99) {
                let of_first = run.iter().filter(|slot| slot.class == 0).count();
                assert!((30..=36).contains(&of_first), "{of_first}");
            }
            let mut found: Vec<_> = all.iter().map(|slot| (slot.class, slot.rank)).collect();
            found.sort_unstable();
            let ranks = |(class, &count)| (0..count).map(move |rank| (class, rank));
            assert!(found.into_iter().eq(counts.iter().enumerate().flat_map(ranks)));
        }
    }
}
