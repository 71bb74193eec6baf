//! Frozen parameters, and adapters.

use super::{nearby, source};
use crate::compare::fixture::{DROPOUT, Fixture, Frozen, VOCABULARY};
use crate::{Blend, Embedding, Head, Projection, RelativePositions, RowNorm, Sample, Tape};

/// One of the two square projections that share an adapter, without its bias.
pub(super) fn adapted(f: &Fixture, part: usize) -> Projection {
    let (weight, width) = (f.params.frozen.adapted.weight, f.layout.width());
    Projection { weight: weight.select_rows(part * width..(part + 1) * width), bias: None }
}

/// The whole matrix has a ReLU, and its parts each have the rows of the adapter that they need.
pub(in crate::compare) fn adapters(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    let hidden = tape.linear_relu(states, f.params.frozen.adapted);
    tape.export(hidden);
    let (targets, term) = (f.ids(states.rows, states.columns), f.term(states.rows, 1));
    tape.cross_entropy(states, adapted(f, 0), targets, 0.1, term);
    let projected = tape.linear(states, adapted(f, 1));
    f.probe(tape, projected);
}

/// Each operation has a frozen parameter, and gradients pass through all of them to an extra table.
pub(super) fn frozen(f: &mut Fixture, tape: &mut Tape) {
    let Frozen { table, vectors, number, buckets, .. } = f.params.frozen;
    let (rows, width) = (f.sources[5].end as usize, f.layout.width());
    let [gain, bias] = [0..width, width..2 * width].map(|part| vectors.select_columns(part));
    let [fixed, mixed] = [None, Some(f.params.turns)].map(|extra| {
        let extras = extra.map(|table| f.look_up(table, rows)).into_iter().collect();
        tape.embed(
            Embedding { tokens: f.look_up(table, rows), extras, ..f.embedding(rows) },
            DROPOUT,
        )
    });

    // Nothing trains below this loss, and only the projection below the next.
    for projection in [Projection { weight: table, bias: None }, f.output()] {
        let (targets, term) = (f.ids(rows, VOCABULARY), f.term(rows, 3));
        tape.cross_entropy(fixed, projection, targets, 0.1, term);
    }

    let qkv = tape.linear(fixed, f.projections(0..3)).split();
    let spans = nearby(f, tape, 10, 10);
    let (queries, keys) = (f.ids(rows, 9), f.ids(rows, 9));
    let positions =
        RelativePositions { table: buckets, two_sided: true, max_distance: 5, queries, keys };
    let positions = Some(tape.position_bias(positions));
    let attended = tape.attend_biased(f.attention(qkv, spans), positions, DROPOUT);
    let normed =
        tape.add_norm(mixed, attended, DROPOUT, RowNorm { gain, bias: Some(bias), ..f.norm(0) });
    let score = tape.score(normed.sum, Projection { weight: gain, bias: Some(number) });
    let states =
        tape.blend(Blend { first: normed.sum, second: normed.normed, logits: [score, fixed] });
    f.probe(tape, states);

    let (head, term) = (Head { weight: vectors, bias: number }, f.term(1, 1));
    tape.discriminate(
        states,
        vec![Sample { head, utterance: 1..3, context: 0, label: false, term }],
    );
}
