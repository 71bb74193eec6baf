//! The kernel calls that a tape is lowered to.
//!
//! A call names places and shapes, never a number that changes from step to step: those are
//! [`List`]s in the program's data. Equal calls can therefore replay one CUDA graph. Calls write
//! every element of their outputs, and add to whatever lies in [`Region::Gradients`].

use std::ops::Range;

use super::{
    Batch, ClassifierSample, Contract, FeedForwardBackward, List, ReluProduct, Scatter,
    SoftmaxTerm, Stash, Sum,
};
use crate::Activation;
use crate::mask::Mask;

/// Stands for no row, token or sample, where a list is padded or a row was not gathered.
pub(crate) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Region {
    Weights,
    /// They are packed, as [`crate::layout::Trained`] says.
    Gradients,
    /// Scratch space, reused within a program.
    Arena,
    /// The [`crate::CacheMatrix`]s.
    Memory,
}

/// Row-major, counted in elements. Only attention's operands and logits have gaps between rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Matrix {
    pub region: Region,
    pub offset: usize,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Matrix {
    pub fn dense(region: Region, offset: usize, rows: usize, columns: usize) -> Self {
        Self { region, offset, rows, columns, stride: columns }
    }

    pub fn select_rows(self, rows: Range<usize>) -> Self {
        Self { offset: self.offset + rows.start * self.stride, rows: rows.len(), ..self }
    }

    pub fn select_columns(self, start: usize, count: usize) -> Self {
        Self { offset: self.offset + start, columns: count, ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    Product(Product),
    /// This and the next three are only for a target that defers.
    Batch(Box<Batch>),
    ReluProduct(Box<ReluProduct>),
    /// These take the place of [`Self::ColumnSums`]. No two have a total in common.
    Sums(Vec<Sum>),
    /// This takes the place of [`Self::EmbedBackward`].
    Scatter(Scatter),
    /// This and the next are only for a target that skips zeros.
    Contract(Contract),
    FeedForwardBackward(Box<FeedForwardBackward>),
    /// This and the next are only for a target that stashes.
    Stash(Stash),
    Restore(Stash),
    /// Adds the sum of `input`'s rows to the gradient `sums`.
    ColumnSums {
        input: Matrix,
        sums: Matrix,
    },
    /// Zeroes `gradient` where `output` is not positive.
    ReluBackward {
        output: Matrix,
        gradient: Matrix,
    },
    Activate {
        input: Matrix,
        activation: Activation,
        output: Matrix,
    },
    /// Multiplies `gradient` by the slope at `input`.
    ActivateBackward {
        input: Matrix,
        activation: Activation,
        gradient: Matrix,
    },
    Gated {
        input: Matrix,
        activation: Activation,
        output: Matrix,
    },
    GatedBackward {
        input: Matrix,
        activation: Activation,
        output_gradient: Matrix,
        input_gradient: Matrix,
    },
    Score(Score),
    ScoreBackward {
        input: Matrix,
        weight: Matrix,
        gradients: ScoreGradients,
    },
    Blend(Blend),
    /// The four matrices are the inputs of the forward call.
    BlendBackward([Matrix; 4], BlendGradients),
    Dropout {
        input: Matrix,
        mask: List<Mask>,
        output: Matrix,
    },
    /// Row i of `output` takes row `rows[i]` of `input`, zeros for [`NONE`], or row i with no list.
    Gather {
        input: Matrix,
        rows: Option<List<u32>>,
        output: Matrix,
        accumulate: bool,
    },
    Zero {
        output: Matrix,
    },
    Embed(Embed),
    /// The tables are the gradients of those that train, and `states` is the output's gradient.
    EmbedBackward(Embed),
    Attend(Attend),
    AttendBackward(Attend, Box<AttendGradients>),
    AddNorm(AddNorm),
    AddNormBackward(AddNormBackward),
    /// Adds each row's loss to the meter, or writes it to its row of `partials` if there are any.
    /// If `backward`, the logits become their own gradient.
    SoftmaxLoss {
        logits: Matrix,
        targets: List<u32>,
        term: List<SoftmaxTerm>,
        backward: bool,
        partials: Option<Matrix>,
    },
    /// Adds each sample's loss to its meter. With `gradient`, also adds to its rows and to the
    /// heads' gradients. With `partials`, a sample's places are columns of its own row there.
    Discriminate {
        states: Matrix,
        samples: List<ClassifierSample>,
        gradient: Option<Matrix>,
        partials: Option<Matrix>,
    },
    /// Writes `k` [`crate::Candidate`]s for each row, from word `result` of the results on.
    TopK {
        logits: Matrix,
        k: usize,
        banned: u32,
        result: usize,
        asked: Asked,
    },
    /// Writes `input` as f32, from word `result` of the results on.
    Export {
        input: Matrix,
        result: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Product {
    pub form: Form,
    pub left: Matrix,
    pub right: Matrix,
    pub output: Matrix,
    /// Only [`Form::Forward`] has a bias or a ReLU.
    pub bias: Option<Matrix>,
    pub relu: bool,
    /// [`Form::WeightGradient`] always adds to its output. A product that adds has no bias, and
    /// its ReLU follows the sum.
    pub accumulate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// left · rightᵀ, of states and a weight.
    Forward,
    /// left · right, of a gradient and a weight.
    InputGradient,
    /// leftᵀ · right, of a gradient and states.
    WeightGradient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Score {
    pub input: Matrix,
    pub weight: Matrix,
    pub bias: Option<Matrix>,
    pub output: Matrix,
}

/// A frozen weight or bias has no gradient. If the target defers, each is a row of partial sums
/// for every [`Sum::BLOCK_ROWS`] rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScoreGradients {
    pub input: Matrix,
    pub weight: Option<Matrix>,
    pub bias: Option<Matrix>,
    pub output: Matrix,
}

/// The log-probability of `tokens[i]` goes to word `result + i` of the results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Asked {
    /// Each row's part of `tokens`.
    pub spans: List<[u32; 2]>,
    pub tokens: List<u32>,
    pub result: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Blend {
    /// The first, the second and the two logits.
    pub inputs: [Matrix; 4],
    pub output: Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlendGradients {
    pub output: Matrix,
    /// These are the gradients of the first input, the second, and either logit.
    pub inputs: [Matrix; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Embed {
    /// The tokens, and then the extras.
    pub lookups: [Option<(Matrix, List<u32>)>; 4],
    /// The tokens' rows are multiplied by the f32 that has these bits.
    pub scale: u32,
    pub positions: List<u32>,
    pub mask: Option<List<Mask>>,
    pub states: Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Attend {
    pub query: Matrix,
    pub key: Matrix,
    pub value: Matrix,
    pub heads: usize,
    /// The scores are multiplied by the f32 that has these bits.
    pub scale: u32,
    /// Lists the keys that each query sees. Padding sees none.
    pub key_spans: List<[u32; 2]>,
    pub key_rows: Option<List<u32>>,
    pub bias: Option<AttendBias>,
    pub mask: Option<List<Mask>>,
    pub output: Matrix,
    /// `[queries, heads]`, always f32: the logarithm of each softmax's denominator, which the
    /// forward call leaves for the backward one.
    pub log_sums: Matrix,
}

/// [`crate::RelativePositions`], as kernels read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AttendBias {
    /// `[buckets, heads]`.
    pub table: Matrix,
    pub queries: List<u32>,
    pub keys: List<u32>,
    /// The bucket of each offset from −n to n. Offsets beyond them are clamped.
    pub buckets: List<u32>,
}

/// The gradient of a position table is summed in two steps, so that their order is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TableGradient {
    /// Room for a row like `total` for every [`Self::QUERIES`] queries, always f32.
    pub partials: Matrix,
    /// The whole table's gradient, as one row. If the target defers, a later [`Sum`] adds to it.
    pub total: Matrix,
}

impl TableGradient {
    pub const QUERIES: usize = 16;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AttendGradients {
    /// Lists the queries that see each key, which may be none.
    pub query_spans: List<[u32; 2]>,
    pub output: Matrix,
    pub query: Matrix,
    pub key: Matrix,
    pub value: Matrix,
    pub table: Option<TableGradient>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AddNorm {
    pub residual: Matrix,
    /// If there is none, `sum` is `residual` and is not written.
    pub branch: Option<Matrix>,
    pub mask: Option<List<Mask>>,
    pub gain: Matrix,
    pub bias: Option<Matrix>,
    /// The bits of an f32.
    pub epsilon: u32,
    pub centred: bool,
    pub sum: Matrix,
    pub normed: Matrix,
}

/// Finds each row's mean and deviation again from `sum`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AddNormBackward {
    pub sum: Matrix,
    pub gain: Matrix,
    pub epsilon: u32,
    pub centred: bool,
    pub mask: Option<List<Mask>>,
    pub normed_gradient: Matrix,
    /// What `sum`'s other readers found.
    pub sum_gradient: Option<Matrix>,
    pub residual_gradient: Matrix,
    /// `residual_gradient` through the mask.
    pub branch_gradient: Option<Matrix>,
    /// If the target defers, these two are [`Sum::norm_blocks`] rows of partial sums.
    pub gain_gradient: Option<Matrix>,
    pub bias_gradient: Option<Matrix>,
}
