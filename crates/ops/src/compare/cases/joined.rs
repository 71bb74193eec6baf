//! The work that a GPU joins into one call, or cuts into segments.

use super::source;
use crate::compare::fixture::{DROPOUT, Fixture};
use crate::{Embedding, Lookup, Tape};

/// Three projections in a chain, and three of one input. Each three become a batched product.
pub(in crate::compare) fn alike_layers(f: &mut Fixture, tape: &mut Tape) {
    let mut states = source(f, tape);
    for layer in 0..3 {
        let branch = tape.linear(states, f.projections(layer..layer + 1));
        states = tape.add_norm(states, branch, DROPOUT, f.norm(layer % 2)).normed;
    }
    let [a, b, c] = [0, 1, 2].map(|part| tape.linear(states, f.projections(part..part + 1)));
    let sum = tape.add(a, b);
    let sum = tape.add(sum, c);
    let mean = tape.scale(sum, 0.5);
    f.probe(tape, mean);
}

/// Rows of a table that hundreds of lookups read, beside rows that few do.
pub(super) fn frequent_token(f: &mut Fixture, tape: &mut Tape) {
    const ROWS: usize = 150;
    let (table, mut usual) = (f.params.tokens, f.embedding(ROWS));
    usual.tokens.ids.iter_mut().step_by(2).for_each(|id| *id = 7);
    let extras = vec![Lookup { table, ids: vec![7; ROWS] }, f.look_up(f.params.speakers, ROWS)];
    let states = tape.embed(Embedding { extras, ..usual }, DROPOUT);
    f.probe(tape, states);
}
