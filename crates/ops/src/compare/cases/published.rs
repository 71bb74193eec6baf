//! The operations that published models have and the original Transformer lacks.

use super::{bounds, nearby, source};
use crate::compare::fixture::{DROPOUT, Fixture};
use crate::{Activation, Attention, RelativePositions, RowNorm, Tape};

/// Two layers share one bias, and a causal one reads the same table. The positions are in no
/// order, and some lie further apart than the last bucket's border.
pub(super) fn relative_positions(f: &mut Fixture, tape: &mut Tape) {
    let mut states = source(f, tape);
    let [both_ways, backwards] = [true, false].map(|two_sided| {
        let (queries, keys) = (f.ids(states.rows, 60), f.ids(states.rows, 60));
        let table = f.params.buckets;
        tape.position_bias(RelativePositions { table, two_sided, max_distance: 40, queries, keys })
    });
    let whole = tape.spans(bounds(&f.sources, |rows, _| [rows.start, rows.end]));
    let (near, causal) = (nearby(f, tape, 10, 10), nearby(f, tape, 40, 0));
    for (bias, spans) in [(both_ways, whole), (both_ways, near), (backwards, causal)] {
        let qkv = tape.linear(states, f.projections(0..3)).split();
        let mixed = tape.attend_biased(f.attention(qkv, spans), Some(bias), DROPOUT);
        // Without a residual, a long sequence's rows grow so alike that bf16 hardly tells them apart.
        states = tape.add(states, mixed);
        states = tape.scale(states, 0.7);
    }
    f.probe(tape, states);
}

/// Each term of the sum has another reader.
pub(super) fn rms_norm(f: &mut Fixture, tape: &mut Tape) {
    let norm = RowNorm { bias: None, centred: false, ..f.norm(0) };
    let states = source(f, tape);
    let normed = tape.norm(states, norm);
    let branch = tape.linear(normed, f.projections(0..1));
    let added = tape.add_norm(states, branch, DROPOUT, norm).normed;
    let sum = tape.add(added, normed);
    let sum = tape.add(sum, added);
    let scaled = tape.scale(sum, 0.3);
    f.probe(tape, scaled);
}

pub(super) fn gated(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    let hidden = tape.linear(states, f.projections(0..2));
    let [a, b, c] = [Activation::Gelu, Activation::GeluTanh, Activation::Swish]
        .map(|activation| tape.gated(hidden, activation));
    [a, b, c].into_iter().for_each(|gated| tape.export(gated));
    let sum = tape.add(a, b);
    let sum = tape.add(sum, c);
    let mean = tape.scale(sum, 1.0 / 3.0);
    f.probe(tape, mean);
}

/// There are twice as many heads as the width has room for.
pub(super) fn wide_heads(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    let qkv = [0..2, 1..3, 0..2].map(|parts| tape.linear(states, f.projections(parts)).into());
    let usual = f.attention(qkv, nearby(f, tape, 10, 10));
    let mixed = tape.attend(Attention { heads: 2 * usual.heads, ..usual }, DROPOUT);
    let narrowed = tape.gated(mixed, Activation::Swish);
    f.probe(tape, narrowed);
}
