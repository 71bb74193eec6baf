//! The gradients of embeddings, for a target whose blocks run in no fixed order.
//!
//! Many tokens read the same row of a table. They are sorted by that row here, so that a kernel
//! can sum each row's contributions in the order of the batch.

use bytemuck::{Pod, Zeroable};

use super::{Call, Embed, List, Lowering, Matrix, NONE};
use crate::mask::Mask;

/// Adds rows of `gradient`, through the mask, to rows of the tables' gradients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scatter {
    pub gradient: Matrix,
    pub mask: Option<List<Mask>>,
    /// The tokens' contributions are multiplied by the f32 that has these bits.
    pub scale: u32,
    pub tables: [Option<Matrix>; 4],
    /// They are sorted, and fill whole segments.
    pub contributions: List<Contribution>,
    /// Room for a row of f32s for each segment.
    pub partials: Matrix,
}

impl Scatter {
    /// No warp sums more contributions than this, however frequent a token is.
    const SEGMENT: usize = 32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Contribution {
    /// Where the table's row lies in the gradients, in runs of eight floats. [`NONE`] in padding.
    place: u32,
    /// Twice the row of the batch, and one more for the tokens' table.
    source: u32,
}

impl Lowering<'_> {
    /// `embed` is as in [`Call::EmbedBackward`].
    pub(super) fn scatter(&mut self, Embed { lookups, scale, mask, states, .. }: Embed) {
        let (mut all, mut padded) = (Vec::new(), 0);
        for (index, lookup) in lookups.into_iter().enumerate() {
            let Some((table, ids)) = lookup else { continue };
            let rows = self.program.data[ids].iter().zip(0..).filter(|(id, _)| **id != NONE);
            all.extend(rows.map(|(&id, row): (&u32, u32)| Contribution {
                place: ((table.offset + id as usize * table.stride) / 8) as u32,
                source: 2 * row + u32::from(index == 0),
            }));
            padded += ids.len;
        }
        all.sort_unstable();
        let segments = padded.div_ceil(Scatter::SEGMENT);
        let padding = Contribution { place: NONE, source: 0 };
        let scatter = Scatter {
            gradient: states,
            mask,
            scale,
            tables: lookups.map(|lookup| lookup.map(|(table, _)| table)),
            contributions: self.program.data.padded(&all, segments * Scatter::SEGMENT, padding),
            partials: self.floats(segments, states.columns),
        };
        self.call_maybe_late(Call::Scatter(scatter), true);
    }
}
