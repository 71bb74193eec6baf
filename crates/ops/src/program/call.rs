//! The kernel calls that a tape is lowered to.
//!
//! A call names places and shapes, never a number that changes from step to step: those are
//! [`List`]s in the program's data. Equal calls can therefore replay one CUDA graph. Calls write
//! every element of their outputs, and add to whatever lies in [`Region::Gradients`].

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::List;
use crate::Activation;
use crate::mask::Mask;

/// Stands for no row, token or sample, where a list is padded or a row was not gathered.
pub(crate) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Region {
    Weights,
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
    Score(Score),
    /// `gradients` holds the gradient of each matrix of the forward call.
    ScoreBackward {
        input: Matrix,
        weight: Matrix,
        gradients: Score,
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
    /// The tables are their gradients, and `states` is the gradient of the output.
    EmbedBackward(Embed),
    Attend(Attend),
    AttendBackward(Attend, AttendGradients),
    AddNorm(AddNorm),
    AddNormBackward(AddNormBackward),
    /// Adds each row's loss to the meter. If `backward`, the logits become their own gradient.
    SoftmaxLoss {
        logits: Matrix,
        targets: List<u32>,
        term: List<SoftmaxTerm>,
        backward: bool,
    },
    /// Adds each sample's loss to its meter. With `gradient`, also adds to its rows and to the
    /// heads' gradients.
    Discriminate {
        states: Matrix,
        samples: List<ClassifierSample>,
        gradient: Option<Matrix>,
    },
    /// Writes `k` [`crate::Candidate`]s for each row, from word `result` of the results on.
    TopK {
        logits: Matrix,
        k: usize,
        banned: u32,
        result: usize,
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
    /// [`Form::WeightGradient`] always adds to its output, and [`Form::Forward`] never does.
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
    pub lookups: [Option<(Matrix, List<u32>)>; 3],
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
    pub mask: Option<List<Mask>>,
    pub output: Matrix,
    /// `[queries, heads]`, always f32: the logarithm of each softmax's denominator, which the
    /// forward call leaves for the backward one.
    pub log_sums: Matrix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AttendGradients {
    /// Lists the queries that see each key, which may be none.
    pub query_spans: List<[u32; 2]>,
    pub output: Matrix,
    pub query: Matrix,
    pub key: Matrix,
    pub value: Matrix,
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
    pub sum: Matrix,
    pub normed: Matrix,
}

/// Finds each row's mean and deviation again from `sum`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct AddNormBackward {
    pub sum: Matrix,
    pub gain: Matrix,
    pub epsilon: u32,
    pub mask: Option<List<Mask>>,
    pub normed_gradient: Matrix,
    /// What `sum`'s other readers found.
    pub sum_gradient: Option<Matrix>,
    pub residual_gradient: Matrix,
    /// `residual_gradient` through the mask.
    pub branch_gradient: Option<Matrix>,
    pub gain_gradient: Matrix,
    pub bias_gradient: Option<Matrix>,
}

/// A [`crate::Term`], as kernels read it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LossTerm {
    pub share: f32,
    pub weight: f32,
    /// Where in the gradients its [`crate::Reading`] lies.
    pub meter: u32,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct SoftmaxTerm {
    pub tally: LossTerm,
    pub smoothing: f32,
}

/// A [`crate::Sample`], as kernels read it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ClassifierSample {
    /// [`NONE`] in padding.
    pub context: u32,
    pub utterance: [u32; 2],
    /// 0 or 1. The answer is 1 if the logit is above zero.
    pub label: u32,
    /// Where the head's weight and bias lie in the flat buffers.
    pub weight: u32,
    pub bias: u32,
    /// 1 if the head also reads the two vectors' product.
    pub product: u32,
    pub tally: LossTerm,
}

impl Call {
    /// Shows `visit` every matrix that the call reads or writes.
    pub fn visit(&mut self, mut visit: impl FnMut(&mut Matrix)) {
        let mut all = |always: &mut [&mut Matrix], sometimes: &mut [&mut Option<Matrix>]| {
            always.iter_mut().for_each(|matrix| visit(matrix));
            sometimes.iter_mut().filter_map(|matrix| matrix.as_mut()).for_each(&mut visit);
        };
        match self {
            Self::Product(p) => {
                all(&mut [&mut p.left, &mut p.right, &mut p.output], &mut [&mut p.bias])
            }
            Self::ColumnSums { input: a, sums: b }
            | Self::ReluBackward { output: a, gradient: b }
            | Self::Activate { input: a, output: b, .. }
            | Self::ActivateBackward { input: a, gradient: b, .. }
            | Self::Dropout { input: a, output: b, .. }
            | Self::Gather { input: a, output: b, .. } => all(&mut [a, b], &mut []),
            Self::Zero { output: a }
            | Self::SoftmaxLoss { logits: a, .. }
            | Self::TopK { logits: a, .. }
            | Self::Export { input: a, .. } => all(&mut [a], &mut []),
            Self::Score(s) => {
                all(&mut [&mut s.input, &mut s.weight, &mut s.output], &mut [&mut s.bias])
            }
            Self::ScoreBackward { input, weight, gradients: d } => all(
                &mut [input, weight, &mut d.input, &mut d.weight, &mut d.output],
                &mut [&mut d.bias],
            ),
            Self::Blend(blend) => {
                all(&mut blend.inputs.each_mut(), &mut []);
                all(&mut [&mut blend.output], &mut []);
            }
            Self::BlendBackward(inputs, d) => {
                all(&mut inputs.each_mut(), &mut []);
                all(&mut d.inputs.each_mut(), &mut []);
                all(&mut [&mut d.output], &mut []);
            }
            Self::Embed(embed) | Self::EmbedBackward(embed) => {
                all(&mut [&mut embed.states], &mut []);
                embed
                    .lookups
                    .iter_mut()
                    .flatten()
                    .for_each(|(table, _)| all(&mut [table], &mut []));
            }
            Self::Attend(attend) => all(&mut attend.matrices(), &mut []),
            Self::AttendBackward(attend, d) => {
                all(&mut attend.matrices(), &mut []);
                all(&mut [&mut d.output, &mut d.query, &mut d.key, &mut d.value], &mut []);
            }
            Self::AddNorm(n) => all(
                &mut [&mut n.residual, &mut n.gain, &mut n.sum, &mut n.normed],
                &mut [&mut n.branch, &mut n.bias],
            ),
            Self::AddNormBackward(n) => {
                all(
                    &mut [&mut n.sum, &mut n.gain, &mut n.normed_gradient],
                    &mut [&mut n.sum_gradient],
                );
                all(
                    &mut [&mut n.residual_gradient, &mut n.gain_gradient],
                    &mut [&mut n.branch_gradient, &mut n.bias_gradient],
                );
            }
            Self::Discriminate { states, gradient, .. } => all(&mut [states], &mut [gradient]),
        }
    }
}

impl Attend {
    fn matrices(&mut self) -> [&mut Matrix; 5] {
        [&mut self.query, &mut self.key, &mut self.value, &mut self.output, &mut self.log_sums]
    }
}
