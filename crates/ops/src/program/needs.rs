//! Finds the values whose gradients some parameter needs, so that the backward pass skips the rest.

use crate::tape::Op;
use crate::{Attention, Blend, Layout, Param, Projection, Tape, Value};

/// Says of each value whether it depends on a parameter that is not frozen.
pub(super) fn gradients(tape: &Tape, layout: &Layout) -> Vec<bool> {
    let mut needs = vec![false; tape.values];
    let trains = |param: Param| !layout.is_frozen(param);
    for op in &tape.ops {
        let any = |values: &[Value]| values.iter().any(|value| needs[value.id]);
        let (output, needed) = match *op {
            Op::Embed { ref embedding, output, .. } => {
                let mut lookups = embedding.extras.iter().chain([&embedding.tokens]);
                (output, lookups.any(|lookup| trains(lookup.table)))
            }
            Op::Linear { input, projection, output, .. }
            | Op::Score { input, projection, output } => {
                (output, any(&[input]) || projection_trains(projection, layout))
            }
            Op::Activate { input, output, .. }
            | Op::Gated { input, output, .. }
            | Op::Dropout { input, output, .. }
            | Op::Gather { input, output, .. } => (output, any(&[input])),
            Op::Add { terms, output } => (output, any(&terms)),
            Op::Blend { blend: Blend { first, second, logits: [a, b] }, output } => {
                (output, any(&[first, second, a, b]))
            }
            Op::Attend { attention: Attention { query, key, value, .. }, bias, output, .. } => {
                let table = bias.map(|bias| tape.positions[bias.0].table);
                (output, any(&[query.value, key.value, value.value]) || table.is_some_and(trains))
            }
            Op::AddNorm { residual, branch, norm, output, .. } => {
                let of_sum = any(&[residual, branch.unwrap_or(residual)]);
                needs[output.sum.id] = of_sum;
                (output.normed, of_sum || trains(norm.gain) || norm.bias.is_some_and(trains))
            }
            Op::CrossEntropy { .. }
            | Op::Discriminate { .. }
            | Op::TopK { .. }
            | Op::Store { .. }
            | Op::Recall { .. }
            | Op::Export { .. } => continue,
        };
        needs[output.id] = needed;
    }
    needs
}

pub(super) fn projection_trains(Projection { weight, bias }: Projection, layout: &Layout) -> bool {
    let adapter = layout.adapter(weight).into_iter().flat_map(|it| [it.down, it.up]);
    adapter.chain([weight]).chain(bias).any(|param| !layout.is_frozen(param))
}
