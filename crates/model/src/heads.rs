//! The classifiers of the auxiliary tasks, and the two vectors that each reads (Eq. 9 and 11).

use mmt_ops::{Attention, Projection, RowNorm, Sample, Tape, Term, Value};
use mmt_spec::Row;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::Architecture;
use crate::params::{Kind, Params};
use crate::row::Extent;

/// The auxiliary tasks of section 3.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// UD: does the utterance belong to the context's dialogue?
    Utterance,
    /// SD: did the utterance's speaker say the context?
    Speaker,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Discrimination<'a> {
    pub row: Row<'a>,
    pub task: Task,
    /// ℓ_ud or ℓ_sd.
    pub label: bool,
    #[serde(serialize_with = "serialize_term")]
    pub term: Term,
}

#[derive(Clone, Debug)]
pub(crate) struct Head {
    classifier: mmt_ops::Head,
    /// The paper's head has none, and reads the encoder's states as they are.
    pooling: Option<Pooling>,
}

/// Projects the mean of some of the encoder's states, and normalises it.
///
/// A pretrained encoder never learnt to sum up the context in `[cls]`. Its states may also be so
/// small, and so alike, that a classifier needs thousands of steps to tell their means apart.
#[derive(Clone, Debug)]
struct Pooling {
    /// It gives the states as many columns as an attention has, since an attention takes the mean.
    input: Projection,
    heads: usize,
    output: Projection,
    norm: RowNorm,
}

impl Head {
    pub fn new(
        params: &mut Params,
        name: &str,
        architecture: &Architecture,
        kind: mmt_spec::Head,
    ) -> Self {
        let pooling =
            (kind == mmt_spec::Head::Pooled).then(|| Pooling::new(params, name, architecture));
        // With a name of its own, a pooled head never inherits the weights of a product head.
        let (name, first_values, vectors) = match kind {
            mmt_spec::Head::Linear => (name.to_owned(), Kind::Weight, 2),
            mmt_spec::Head::Product => (name.to_owned(), Kind::Weight, 3),
            mmt_spec::Head::Pooled => (format!("{name}.classifier"), Kind::Zeros, 3),
        };
        let weight = params.add(&name, first_values, 1, vectors * architecture.shape.width);
        let bias = params.add(&name, Kind::Bias, 1, 1);
        Self { classifier: mmt_ops::Head { weight, bias }, pooling }
    }

    /// Whether it reads more of the context's states than that of `[cls]`.
    pub fn is_pooled(&self) -> bool {
        self.pooling.is_some()
    }

    /// Asks about the state of a `row`'s first token, and the mean state of its utterance.
    pub fn question(&self, sample: &Discrimination, row: Extent) -> Sample {
        Sample {
            head: self.classifier,
            utterance: row.utterance..row.end,
            context: row.start,
            label: sample.label,
            term: sample.term,
        }
    }

    /// Records a pooled head's loss on `samples`, each with the place of its row among `states`.
    /// Any other head records nothing.
    pub fn pooled_loss(
        &self,
        tape: &mut Tape,
        states: Value,
        samples: &[(&Discrimination, Extent)],
    ) {
        let Some(pooling) = self.pooling.as_ref() else { return };
        let parts = samples.iter().flat_map(|&(sample, row)| {
            // The last turn's states have read the turns before it. In a row that was too long for
            // any turn, only `[cls]` is left.
            let last_turn = sample.row.context.last().map_or(1, |turn| turn.tokens.len() + 1);
            let start = row.utterance - last_turn.min(row.context_tokens()) as u32;
            [[start, row.utterance], [row.utterance, row.end]]
        });
        let vectors = pooling.apply(tape, states, parts);
        let questions = samples.iter().zip((0..).step_by(2)).map(|((sample, _), start)| {
            self.question(sample, Extent { start, utterance: start + 1, end: start + 2 })
        });
        tape.discriminate(vectors, questions.collect());
    }
}

impl Pooling {
    fn new(params: &mut Params, head: &str, architecture: &Architecture) -> Self {
        let (width, columns) = (architecture.shape.width, architecture.attention_width());
        let mut projection = |part, inputs, outputs| Projection {
            weight: params.add(&format!("{head}.{part}"), Kind::SlowWeight, outputs, inputs),
            bias: None,
        };
        let input = projection("input", width, columns);
        let output = projection("output", columns, width);
        Self { input, heads: architecture.shape.heads, output, norm: params.layer_norm(head) }
    }

    /// One vector for each of the `parts`, which are rising ranges of rows.
    fn apply(
        &self,
        tape: &mut Tape,
        states: Value,
        parts: impl Iterator<Item = [u32; 2]>,
    ) -> Value {
        let (mut rows, mut bounds) = (Vec::new(), Vec::new());
        for [start, end] in parts {
            let first = rows.len() as u32;
            rows.extend(start..end);
            bounds.push([first, rows.len() as u32]);
        }
        let states = tape.gather(states, rows);
        let states = tape.linear(states, self.input);
        let means = means(tape, states, bounds, self.heads);
        let vectors = tape.linear(means, self.output);
        tape.norm(vectors, self.norm)
    }
}

/// The mean of each range of rows, as an attention whose queries and keys are all zero.
fn means(tape: &mut Tape, states: Value, bounds: Vec<[u32; 2]>, heads: usize) -> Value {
    let firsts = tape.gather(states, bounds.iter().map(|&[start, _]| start).collect());
    // An attention must be the only reader of its inputs, so it gets a copy even of the values.
    let [query, key, value] = [(firsts, 0.0), (states, 0.0), (states, 1.0)]
        .map(|(input, factor)| tape.scale(input, factor).into());
    let spans = tape.spans(bounds);
    tape.attend(Attention { query, key, value, heads, temperature: 1.0, spans }, 0.0)
}

pub(crate) fn serialize_term<S: Serializer>(term: &Term, output: S) -> Result<S::Ok, S::Error> {
    json!({ "share": term.share, "weight": term.weight, "meter": term.meter.0 }).serialize(output)
}
