//! T5's relative positions (Raffel et al., 2020, section 2.1).

use super::{Tape, all_below};
use crate::{MAX_BUCKETS, MAX_ROW, Param};

/// A learnt number for each head, which attention adds to a score. The offset from the query's
/// position to the key's picks its bucket: short distances have one each, and longer ones share
/// buckets that widen logarithmically.
#[derive(Clone, Debug)]
pub struct RelativePositions {
    /// From [`crate::Layout::add_position_table`], with from 4 to [`MAX_BUCKETS`] buckets.
    pub table: Param,
    /// Whether the keys after the query take the second half of the buckets, as in an encoder.
    /// Otherwise they count as being at the query's own position.
    pub two_sided: bool,
    /// The distance from which all keys share the last bucket.
    pub max_distance: u32,
    /// The position of each query, below 2³¹.
    pub queries: Vec<u32>,
    /// The position of each key, as the spans number them.
    pub keys: Vec<u32>,
}

/// Recorded [`RelativePositions`], which any number of layers may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PositionBias(pub(crate) usize);

impl Tape {
    /// Records positions for [`Self::attend_biased`].
    pub fn position_bias(&mut self, positions: RelativePositions) -> PositionBias {
        assert!((4..=MAX_BUCKETS).contains(&positions.table.rows));
        assert!(positions.max_distance > positions.side() / 2);
        assert!(all_below(&positions.queries, 1 << 31) && all_below(&positions.keys, 1 << 31));
        self.positions.push(positions);
        PositionBias(self.positions.len() - 1)
    }
}

impl RelativePositions {
    /// How many buckets serve one direction.
    fn side(&self) -> u32 {
        self.table.rows as u32 / if self.two_sided { 2 } else { 1 }
    }

    /// The bucket of a key that lies `offset` positions after its query.
    pub(crate) fn bucket(&self, offset: i64) -> u32 {
        let (side, exact) = (self.side(), self.side() / 2);
        let (first, distance) = match offset {
            ..=0 => (0, -offset as u32),
            _ if self.two_sided => (side, offset as u32),
            _ => (0, 0),
        };
        if distance < exact {
            return first + distance;
        }
        // Published tables were trained with the borders that these roundings to f32 give.
        let whole = (f64::from(self.max_distance) / f64::from(exact)).ln() as f32;
        let share = (distance as f32 / exact as f32).ln() / whole;
        first + (exact + (share * (side - exact) as f32) as u32).min(side - 1)
    }

    /// The bucket of each offset from −n to n, where no offset beyond n has another bucket.
    pub(crate) fn buckets(&self) -> Vec<u32> {
        // A huge maximum must not make a huge list, and a list's length must seldom change.
        let farthest = self.queries.iter().chain(&self.keys).fold(MAX_ROW as u32, |a, &b| a.max(b));
        let reach = i64::from(self.max_distance.min(farthest));
        (-reach..=reach).map(|offset| self.bucket(offset)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;

    /// The distances at which the bucket changes, before the query or after it.
    fn borders(two_sided: bool, direction: i64) -> Vec<(i64, u32)> {
        let table = Layout::new(8, 8).add_position_table("table", 32, 1);
        let (queries, keys) = (Vec::new(), Vec::new());
        let positions = RelativePositions { table, two_sided, max_distance: 128, queries, keys };
        let bucket = |distance: i64| positions.bucket(direction * distance);
        (1..2000).filter(|&at| bucket(at) != bucket(at - 1)).map(|at| (at, bucket(at))).collect()
    }

    /// The expected borders are those of `T5Attention` in transformers.
    #[test]
    fn buckets_have_the_borders_of_published_models() {
        let from = |first: u32, at: &[i64]| at.iter().copied().zip(first..).collect::<Vec<_>>();
        let encoder = [1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91];
        assert_eq!(borders(true, -1), from(1, &encoder));
        assert_eq!(borders(true, 1), from(17, &encoder));
        let wide = [19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113];
        assert_eq!(borders(false, -1), from(1, &(1..=16).chain(wide).collect::<Vec<_>>()));
        assert_eq!(borders(false, 1), []);
    }
}
