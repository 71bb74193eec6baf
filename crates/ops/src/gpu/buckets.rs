//! The pieces in which gradients are summed over ranks, and weights are updated.

use std::ops::Range;

use crate::Layout;
use crate::layout::Trained;
use crate::program::{Call, Region};

/// A bucket holds at least this fraction of the gradients, but for the last.
const MOST_BUCKETS: usize = 8;

/// Whole parameters, from the end of the buffer to its start. They depend on the layout alone, so
/// all ranks sum the same ranges in the same order, whichever losses their shards hold.
pub(super) fn buckets(layout: &Layout, trained: &Trained) -> Vec<Range<usize>> {
    let starts: Vec<usize> =
        layout.params().filter_map(|(_, param)| trained.place(param.offset)).collect();
    let mut buckets = Vec::new();
    let mut end = trained.size();
    for &start in starts.iter().skip(1).rev() {
        // The first parameter is finished last, so nothing else should have to wait for it.
        if end - start >= trained.size() / MOST_BUCKETS || start == starts[1] {
            buckets.push(start..end);
            end = start;
        }
    }
    buckets.push(0..end);
    buckets
}

/// Counts how many of `calls` must run before each bucket and all earlier ones are whole.
pub(super) fn readiness(buckets: &[Range<usize>], calls: &mut [Call]) -> Vec<usize> {
    let mut ready = vec![0; buckets.len()];
    for (call, done) in calls.iter_mut().zip(1..) {
        call.visit(|matrix| {
            if matrix.region == Region::Gradients {
                ready[buckets.partition_point(|bucket| bucket.start > matrix.offset)] = done;
            }
        });
    }
    // The last bucket also holds the meters.
    ready[buckets.len() - 1] = calls.len();
    for bucket in 1..ready.len() {
        ready[bucket] = ready[bucket].max(ready[bucket - 1]);
    }
    ready
}

/// Counts how many of `calls` may run before the last update of each bucket is done. The buckets are
/// updated from the last to the first, which is the order in which a forward pass reads them.
pub(super) fn first_uses(
    buckets: &[Range<usize>],
    trained: &Trained,
    calls: &mut [Call],
) -> Vec<usize> {
    let mut uses = vec![0; buckets.len()];
    // The last bucket holds the meters, which any call may add to.
    let (mut updated, mut latest) = (buckets.len() - 1, 0);
    for (call, before) in calls.iter_mut().zip(0..) {
        // Its heads are named in the data, and may lie in any bucket.
        let mut needed = if matches!(call, Call::Discriminate { .. }) { 0 } else { updated };
        call.visit(|matrix| {
            let place = match matrix.region {
                Region::Weights => trained.place(matrix.offset),
                Region::Gradients => Some(matrix.offset),
                _ => None,
            };
            if let Some(place) = place {
                needed = needed.min(buckets.partition_point(|bucket| bucket.start > place));
            }
        });
        if needed < updated {
            uses[needed..updated].fill(before);
            (updated, latest) = (needed, before);
        }
    }
    // Even a bucket that no call reads must be updated before any is summed again.
    uses[..updated].fill(latest);
    uses
}

/// Counts the calls before the first that adds to a gradient or a meter.
pub(super) fn first_addition(calls: &mut [Call]) -> usize {
    let adds = |call: &mut Call| {
        let mut adds = false;
        call.visit(|matrix| adds |= matrix.region == Region::Gradients);
        adds
    };
    calls.iter_mut().position(adds).unwrap_or(calls.len())
}
