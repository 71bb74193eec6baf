//! The residual stream that sublayers read and add to.

use mmt_ops::{Blend, RowNorm, Tape, Value};
use mmt_spec::{Model as Shape, Norm};

/// The states h that pass from sublayer to sublayer, with their layer normalisation.
pub(crate) struct Stream {
    states: Value,
    /// With pre-norm, a sublayer's output waits here, to be added in one pass with the next norm.
    pending: Option<Value>,
    placement: Norm,
    dropout: f32,
}

/// What a sublayer made of the stream, before it is added.
#[derive(Clone, Copy)]
pub(crate) struct Branch {
    pub input: Value,
    pub output: Value,
    /// What post-norm applies to the sum.
    pub norm: RowNorm,
}

impl Stream {
    pub fn new(embeddings: Value, shape: &Shape) -> Self {
        Self { states: embeddings, pending: None, placement: shape.norm, dropout: shape.dropout }
    }

    /// The top states h^(L). A pre-norm stack has a `norm` of its own for them.
    pub fn finish(mut self, tape: &mut Tape, norm: Option<RowNorm>) -> Value {
        norm.map_or(self.states, |norm| self.read(tape, norm))
    }

    /// The input of the sublayer that `norm` belongs to.
    pub fn read(&mut self, tape: &mut Tape, norm: RowNorm) -> Value {
        match (self.placement, self.pending.take()) {
            (Norm::Post, _) => self.states,
            (Norm::Pre, None) => tape.norm(self.states, norm),
            (Norm::Pre, Some(branch)) => {
                let added = tape.add_norm(self.states, branch, self.dropout, norm);
                self.states = added.sum;
                added.normed
            }
        }
    }

    /// The states that were just read, under another `norm`, wherever the stack's own norms lie.
    pub fn read_again(&self, tape: &mut Tape, norm: RowNorm) -> Value {
        tape.norm(self.states, norm)
    }

    /// Goes on with only these rows, and picks the same of the `input` that was just read.
    pub fn keep(&mut self, tape: &mut Tape, rows: &[u32], input: Value) -> Value {
        self.states = tape.gather(self.states, rows.to_vec());
        match self.placement {
            Norm::Post => self.states,
            Norm::Pre => tape.gather(input, rows.to_vec()),
        }
    }

    /// norm(x + y), where pre-norm leaves the norm to the next reader.
    pub fn add(&mut self, tape: &mut Tape, branch: Branch) {
        match self.placement {
            Norm::Post => self.states = self.added(tape, branch),
            Norm::Pre => self.pending = Some(branch.output),
        }
    }

    /// norm(g ⊙ x + (1 − g) ⊙ y), with g the sigmoid of the `logits`.
    pub fn add_gated(&mut self, tape: &mut Tape, branch: Branch, logits: [Value; 2]) {
        let second = tape.dropout(branch.output, self.dropout);
        self.states = tape.blend(Blend { first: self.states, second, logits });
        if self.placement == Norm::Post {
            self.states = tape.norm(self.states, branch.norm);
        }
    }

    /// g · norm(x + s) + (1 − g) · norm(x + c), for the `branches` s and c.
    pub fn add_either(&mut self, tape: &mut Tape, branches: [Branch; 2], logits: [Value; 2]) {
        match self.placement {
            Norm::Post => {
                let [first, second] = branches.map(|branch| self.added(tape, branch));
                self.states = tape.blend(Blend { first, second, logits });
            }
            Norm::Pre => {
                let [first, second] = branches.map(|branch| branch.output);
                self.pending = Some(tape.blend(Blend { first, second, logits }));
            }
        }
    }

    fn added(&self, tape: &mut Tape, branch: Branch) -> Value {
        tape.add_norm(self.states, branch.output, self.dropout, branch.norm).normed
    }
}
