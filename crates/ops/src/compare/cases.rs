//! A small tape for each operation that has a gradient.

mod fine_tuning;
mod joined;
mod published;

use std::ops::Range;

use rand::Rng;

pub(super) use fine_tuning::adapters;
pub(super) use joined::alike_layers;

use super::fixture::{DROPOUT, Fixture, VOCABULARY};
use crate::{
    Activation, Attention, Blend, Embedding, Head, Meter, Projection, RowNorm, Sample, Spans, Tape,
    Value,
};

pub(super) type Case = fn(&mut Fixture, &mut Tape);

pub(super) const CASES: [(&str, Case); 26] = [
    ("embedding", embedding),
    ("cross-entropy", cross_entropy),
    ("linear", linear),
    ("ReLU and dropout", feed_forward),
    ("gather", gather),
    ("self-attention", self_attention),
    ("causal attention", causal_attention),
    ("cross-attention", cross_attention),
    ("flat-context attention", flat_attention),
    ("add and norm, pre-norm", pre_norm),
    ("add and norm, post-norm", post_norm),
    ("discrimination", discrimination),
    ("GELU", |f, tape| activation(f, tape, Activation::Gelu)),
    ("GELU by tanh", |f, tape| activation(f, tape, Activation::GeluTanh)),
    ("Swish", |f, tape| activation(f, tape, Activation::Swish)),
    ("gate by element", gate_by_element),
    ("gate by token", gate_by_token),
    ("other scales, and a norm without bias", other_scales),
    ("relative positions", published::relative_positions),
    ("RMS norm, add and scale", published::rms_norm),
    ("gated linear units", published::gated),
    ("heads wider than the states", published::wide_heads),
    ("adapters", adapters),
    ("frozen parameters", fine_tuning::frozen),
    ("layers that are alike", alike_layers),
    ("a frequent token", joined::frequent_token),
];

fn source(f: &mut Fixture, tape: &mut Tape) -> Value {
    f.states(tape, &f.sources.clone())
}

/// The span of each row, given its sequence and its number.
fn bounds(sequences: &[Range<u32>], span: impl Fn(&Range<u32>, u32) -> [u32; 2]) -> Vec<[u32; 2]> {
    let span = &span;
    sequences.iter().flat_map(|rows| rows.clone().map(move |row| span(rows, row))).collect()
}

/// Spans over the rows within `before` and `after` of each row, which cost little in a long sequence.
fn nearby(f: &Fixture, tape: &mut Tape, before: u32, after: u32) -> Spans {
    tape.spans(bounds(&f.sources, |rows, row| {
        [rows.start.max(row.saturating_sub(before)), rows.end.min(row + 1 + after)]
    }))
}

pub(super) fn embedding(f: &mut Fixture, tape: &mut Tape) {
    let rows = f.sources.iter().map(Range::len).sum();
    let extras = [f.params.turns, f.params.speakers, f.params.tokens]
        .map(|table| f.look_up(table, rows))
        .to_vec();
    let states = tape.embed(Embedding { extras, ..f.embedding(rows) }, DROPOUT);
    f.probe(tape, states);
}

/// Two losses on the same states, the second with no bias and no smoothing.
fn cross_entropy(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    f.probe(tape, states);
    let (targets, term) = (f.ids(states.rows, VOCABULARY), f.term(states.rows, Meter::COUNT - 1));
    tape.cross_entropy(states, Projection { bias: None, ..f.output() }, targets, 0.0, term);
}

/// Two projections of the same states, whose gradients add up.
fn linear(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    for projection in [f.projections(1..2), Projection { bias: None, ..f.projections(2..3) }] {
        let projected = tape.linear(states, projection);
        f.probe(tape, projected);
    }
}

fn feed_forward(f: &mut Fixture, tape: &mut Tape) {
    let rows = f.sources.iter().map(Range::len).sum();
    // The sinusoids of position 0 are zeros and ones.
    let (tokens, extra) = (f.look_up(f.params.zeros, rows), f.look_up(f.params.exact_states, rows));
    let states = tape.embed(
        Embedding { tokens, scale: 1.0, positions: vec![0; rows], extras: vec![extra] },
        0.0,
    );
    let hidden = tape.linear_relu(states, f.params.widen);
    let hidden = tape.dropout(hidden, DROPOUT);
    tape.export(hidden);
    let output = tape.linear(hidden, f.params.narrow);
    f.probe(tape, output);
}

fn activation(f: &mut Fixture, tape: &mut Tape, activation: Activation) {
    let states = source(f, tape);
    let hidden = tape.linear(states, f.projections(0..1));
    let activated = tape.activate(hidden, activation);
    f.probe(tape, activated);
}

/// One logit has another reader, whose gradient must not reach its twin.
fn gate_by_element(f: &mut Fixture, tape: &mut Tape) {
    let [first, second] = [source(f, tape), source(f, tape)];
    let logits =
        [tape.linear(first, f.projections(0..1)), tape.linear(second, f.projections(1..2))];
    let other = tape.linear(logits[0], f.projections(2..3));
    f.probe(tape, other);
    let blended = tape.blend(Blend { first, second, logits });
    f.probe(tape, blended);
}

fn gate_by_token(f: &mut Fixture, tape: &mut Tape) {
    let [first, second] = [source(f, tape), source(f, tape)];
    let (Head { weight, bias }, width) = (f.params.classifiers[0], first.columns);
    let logits = [
        tape.score(first, Projection { weight: weight.select_columns(0..width), bias: Some(bias) }),
        tape.score(
            second,
            Projection { weight: weight.select_columns(width..2 * width), bias: None },
        ),
    ];
    let blended = tape.blend(Blend { first, second, logits });
    f.probe(tape, blended);
}

fn gather(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    for step in [2, 3] {
        let picked = tape.gather(states, (1..states.rows as u32).step_by(step).collect());
        f.probe(tape, picked);
    }
}

fn attend_to_self(f: &mut Fixture, tape: &mut Tape, states: Value, bounds: Vec<[u32; 2]>) -> Value {
    let qkv = tape.linear(states, f.projections(0..3)).split();
    let spans = tape.spans(bounds);
    tape.attend(f.attention(qkv, spans), DROPOUT)
}

fn attend_to_other(
    f: &mut Fixture,
    tape: &mut Tape,
    queries: Value,
    keys: Value,
    bounds: Vec<[u32; 2]>,
) {
    let query = tape.linear(queries, f.projections(0..1)).into();
    let [key, value] = tape.linear(keys, f.projections(1..3)).split();
    let spans = tape.spans(bounds);
    let mixed = tape.attend(f.attention([query, key, value], spans), DROPOUT);
    f.probe(tape, mixed);
}

fn self_attention(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    let mixed =
        attend_to_self(f, tape, states, bounds(&f.sources, |rows, _| [rows.start, rows.end]));
    f.probe(tape, mixed);
}

fn causal_attention(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    let mixed =
        attend_to_self(f, tape, states, bounds(&f.sources, |rows, row| [rows.start, row + 1]));
    f.probe(tape, mixed);
}

/// No query sees the first source, the last, or one between them.
fn cross_attention(f: &mut Fixture, tape: &mut Tape) {
    let keys = source(f, tape);
    let pairs = [1, 1, 2, 2, 4, 4].map(|source| &f.sources[source]).into_iter().zip(&f.targets);
    let bounds =
        pairs.flat_map(|(keys, queries)| queries.clone().map(|_| [keys.start, keys.end])).collect();
    let queries = f.states(tape, &f.targets.clone());
    attend_to_other(f, tape, queries, keys, bounds);
}

/// The first two thirds of a sequence are its context, which sees only itself. The rest sees the
/// whole sequence in one layer, and only itself in the next.
fn flat_attention(f: &mut Fixture, tape: &mut Tape) {
    let border = |rows: &Range<u32>| rows.start + 2 * (rows.end - rows.start) / 3;
    let first = bounds(&f.sources, |rows, row| {
        [rows.start, if row < border(rows) { border(rows) } else { rows.end }]
    });
    let states = source(f, tape);
    let states = attend_to_self(f, tape, states, first);
    tape.export(states);

    let utterances: Vec<_> = f.sources.iter().map(|rows| border(rows)..rows.end).collect();
    let queries = tape.gather(states, utterances.iter().cloned().flatten().collect());
    attend_to_other(
        f,
        tape,
        queries,
        states,
        bounds(&utterances, |rows, _| [rows.start, rows.end]),
    );
}

pub(super) fn pre_norm(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    let normed = tape.norm(states, f.norm(0));
    let branch = tape.linear(normed, f.projections(0..1));
    let first = tape.add_norm(states, branch, DROPOUT, f.norm(1));
    let branch = tape.linear(first.normed, f.projections(1..2));
    let second = tape.add_norm(first.sum, branch, DROPOUT, f.norm(0));
    tape.export(second.normed);
    f.probe(tape, second.sum);
}

fn post_norm(f: &mut Fixture, tape: &mut Tape) {
    let mut states = source(f, tape);
    for layer in 0..2 {
        let branch = tape.linear(states, f.projections(layer..layer + 1));
        states = tape.add_norm(states, branch, DROPOUT, f.norm(layer)).normed;
    }
    f.probe(tape, states);
}

/// No kernel may assume the scales or the biases of the original Transformer.
fn other_scales(f: &mut Fixture, tape: &mut Tape) {
    let rows = f.sources.iter().map(Range::len).sum();
    let usual = f.embedding(rows);
    let states = tape.embed(Embedding { scale: 0.5 * usual.scale, ..usual }, DROPOUT);
    let qkv = tape.linear(states, Projection { bias: None, ..f.projections(0..3) }).split();
    let usual = f.attention(qkv, tape.spans(bounds(&f.sources, |rows, _| [rows.start, rows.end])));
    let mixed = tape.attend(Attention { temperature: 0.6 * usual.temperature, ..usual }, DROPOUT);
    let normed = tape.add_norm(states, mixed, DROPOUT, RowNorm { bias: None, ..f.norm(0) });
    f.probe(tape, normed.normed);
}

/// A sequence's first row is its context, and its second half the utterance. The heads take turns.
fn ask(f: &mut Fixture, tape: &mut Tape, states: Value) {
    let sequences = f.sources.clone().into_iter().filter(|rows| rows.len() > 1);
    let sample = |(index, rows): (usize, Range<u32>)| Sample {
        head: f.params.classifiers[index % 2],
        utterance: rows.start.midpoint(rows.end)..rows.end,
        context: rows.start,
        label: f.random.random(),
        term: f.term(3, 1 + index % 2),
    };
    tape.discriminate(states, sequences.enumerate().map(sample).collect());
}

pub(super) fn discrimination(f: &mut Fixture, tape: &mut Tape) {
    let states = source(f, tape);
    ask(f, tape, states);
}

/// A layer and both kinds of loss, over every parameter from the token table on.
pub(super) fn layer(f: &mut Fixture, tape: &mut Tape) {
    embedding(f, tape);
    let states = source(f, tape);
    let change = tape.linear(states, fine_tuning::adapted(f, 0));
    let states = tape.add(states, change);
    let mixed =
        attend_to_self(f, tape, states, bounds(&f.sources, |rows, _| [rows.start, rows.end]));
    let states = tape.add_norm(states, mixed, DROPOUT, f.norm(0)).normed;
    f.probe(tape, states);
    ask(f, tape, states);
}
