//! T5's relative positions: each stack learns a bias on its self-attention for each distance.

use mmt_ops::{Param, PositionBias, RelativePositions, Tape};

use crate::params::Params;
use crate::{Architecture, Positions};

/// The table that all layers of a stack share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DistanceTable {
    table: Param,
    max_distance: u32,
}

impl DistanceTable {
    /// Adds the table of a `stack`, if the architecture has relative positions.
    pub fn new(params: &mut Params, stack: &str, architecture: &Architecture) -> Option<Self> {
        let Positions::Relative { buckets, max_distance } = architecture.positions else {
            return None;
        };
        let name = format!("{stack}.positions");
        let table = params.position_table(&name, buckets, architecture.shape.heads);
        Some(Self { table, max_distance: max_distance as u32 })
    }

    /// Records an encoder's bias between tokens at these positions.
    pub fn both_ways(self, tape: &mut Tape, queries: Vec<u32>, keys: Vec<u32>) -> PositionBias {
        let Self { table, max_distance } = self;
        tape.position_bias(RelativePositions {
            table,
            two_sided: true,
            max_distance,
            queries,
            keys,
        })
    }

    /// Records a decoder's bias, which spends all its buckets on earlier tokens.
    pub fn backwards(self, tape: &mut Tape, queries: Vec<u32>, keys: Vec<u32>) -> PositionBias {
        let (Self { table, max_distance }, two_sided) = (self, false);
        tape.position_bias(RelativePositions { table, two_sided, max_distance, queries, keys })
    }
}
