//! The operations that a tape holds, and their arguments.

use std::ops::Range;

use super::PositionBias;
use crate::mask::Mask;
use crate::{CacheMatrix, Meter, Param};

/// A matrix computed on a tape: one row per token, with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub(crate) id: usize,
    pub rows: usize,
    pub columns: usize,
}

/// Some of a value's columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Columns {
    pub(crate) value: Value,
    pub(crate) start: usize,
    pub(crate) count: usize,
}

impl Value {
    /// Cuts it into equal parts, such as queries, keys and values.
    pub fn split<const N: usize>(self) -> [Columns; N] {
        assert!(self.columns.is_multiple_of(N), "{N} parts of {self:?}");
        let count = self.columns / N;
        std::array::from_fn(|part| Columns { value: self, start: part * count, count })
    }
}

impl From<Value> for Columns {
    fn from(value: Value) -> Self {
        Self { value, start: 0, count: value.columns }
    }
}

/// A table, and which of its rows each token takes.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub table: Param,
    pub ids: Vec<u32>,
}

/// `scale` · token + sinusoid(position) + each of `extras`.
#[derive(Clone, Debug)]
pub struct Embedding {
    pub tokens: Lookup,
    pub scale: f32,
    pub positions: Vec<u32>,
    /// There may be at most three, such as the speaker, the turn and a learnt position.
    pub extras: Vec<Lookup>,
}

/// x · weightᵀ + bias, with `weight` `[outputs, inputs]`.
#[derive(Clone, Copy, Debug)]
pub struct Projection {
    pub weight: Param,
    pub bias: Option<Param>,
}

/// Which keys each query sees, from [`super::Tape::spans`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spans(pub(crate) usize);

#[derive(Clone, Debug)]
pub(crate) struct SpanList {
    /// Each query has its first key here, and the one after its last.
    pub bounds: Vec<[u32; 2]>,
    /// If set, key j is row `key_rows[j]` of the keys and values.
    pub key_rows: Option<Vec<u32>>,
}

/// softmax(query · keyᵀ / `temperature`) · value, for each head.
///
/// In training, each column of a value that attention reads must be read exactly once, and the
/// value by nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Attention {
    pub query: Columns,
    pub key: Columns,
    pub value: Columns,
    pub heads: usize,
    /// In Vaswani et al., this is the square root of a head's size.
    pub temperature: f64,
    pub spans: Spans,
}

/// The smooth activations. ReLU is part of [`super::Tape::linear_relu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    /// x · Φ(x), with the normal distribution itself and not its tanh approximation.
    Gelu,
    /// GELU in its tanh approximation, as in T5 1.1.
    GeluTanh,
    /// x · σ(x).
    Swish,
}

/// g ⊙ `first` + (1 − g) ⊙ `second`, where g is the sigmoid of the sum of the `logits`.
#[derive(Clone, Copy, Debug)]
pub struct Blend {
    pub first: Value,
    pub second: Value,
    pub logits: [Value; 2],
}

/// (x − mean) / √(variance + `epsilon`) ⊙ `gain` + `bias`, for each row.
#[derive(Clone, Copy, Debug)]
pub struct RowNorm {
    pub gain: Param,
    pub bias: Option<Param>,
    pub epsilon: f32,
    /// Layer normalisation is centred. RMS normalisation is not: it takes the mean to be zero.
    pub centred: bool,
}

/// The results of [`super::Tape::add_norm`].
#[derive(Clone, Copy, Debug)]
pub struct Normed {
    /// What a pre-norm model carries on with.
    pub sum: Value,
    pub normed: Value,
}

/// How an item's loss counts: the objective gains `weight · share · loss`, and the meter
/// `share · loss`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    /// One over the number of items in the whole update, to make a mean.
    pub share: f32,
    pub weight: f32,
    pub meter: Meter,
}

/// A binary classifier over `[utterance; context]`, and their product if `weight` is three
/// states long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    /// `[1, 2 · width]` or `[1, 3 · width]`.
    pub weight: Param,
    /// `[1, 1]`.
    pub bias: Param,
}

/// One question to a [`Head`]. No two samples share a row.
#[derive(Clone, Debug)]
pub struct Sample {
    pub head: Head,
    /// The rows whose mean is the utterance's vector.
    pub utterance: Range<u32>,
    /// The row that is the context's vector.
    pub context: u32,
    pub label: bool,
    pub term: Term,
}

/// What [`super::Tape`]'s methods of the same names record.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Embed {
        embedding: Embedding,
        mask: Option<Mask>,
        output: Value,
    },
    Linear {
        input: Value,
        projection: Projection,
        relu: bool,
        output: Value,
    },
    Activate {
        input: Value,
        activation: Activation,
        output: Value,
    },
    Gated {
        input: Value,
        activation: Activation,
        output: Value,
    },
    Add {
        terms: [Value; 2],
        output: Value,
    },
    Score {
        input: Value,
        projection: Projection,
        output: Value,
    },
    Blend {
        blend: Blend,
        output: Value,
    },
    /// [`super::Tape::scale`] records this too, with a mask that keeps everything.
    Dropout {
        input: Value,
        mask: Mask,
        output: Value,
    },
    Gather {
        input: Value,
        rows: Vec<u32>,
        output: Value,
    },
    Attend {
        attention: Attention,
        bias: Option<PositionBias>,
        mask: Option<Mask>,
        output: Value,
    },
    /// With no `branch`, `output.sum` is `residual` itself.
    AddNorm {
        residual: Value,
        branch: Option<Value>,
        mask: Option<Mask>,
        norm: RowNorm,
        output: Normed,
    },
    CrossEntropy {
        states: Value,
        projection: Projection,
        targets: Vec<u32>,
        smoothing: f32,
        term: Term,
    },
    Discriminate {
        states: Value,
        samples: Vec<Sample>,
    },
    TopK {
        states: Value,
        projection: Projection,
        k: usize,
        banned: u32,
        asked: Vec<Vec<u32>>,
    },
    Store {
        input: Value,
        cached: CacheMatrix,
        first_row: usize,
    },
    Recall {
        cached: CacheMatrix,
        output: Value,
    },
    Export {
        input: Value,
    },
}
