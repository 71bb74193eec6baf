//! Turns each operation on a tape into Candle's.

use candle_core::{Context, DType, Result, Tensor, Var};
use rayon::prelude::*;

use super::Reference;
use crate::mask::Mask;
use crate::progress::count_operation;
use crate::tape::Op;
use crate::{
    Activation, Adapter, Blend, Candidate, Embedding, Inference, Lookup, Meter, Param, Projection,
    Readings, RowNorm, Tape, Value,
};

/// One run over a tape. Every tensor that it keeps is f32.
pub(super) struct Evaluator<'a> {
    pub engine: &'a Reference,
    pub tape: &'a Tape,
    /// The flat buffer of weights in pieces, each with its offset, in order.
    pieces: Vec<(usize, Tensor)>,
    values: Vec<Option<Tensor>>,
    pub objective: Tensor,
    pub meters: [f64; Meter::FLOATS],
    pub candidates: Vec<Candidate>,
    pub asked: Vec<f32>,
    exports: Vec<Tensor>,
}

impl<'a> Evaluator<'a> {
    pub fn inference(engine: &'a Reference, tape: &'a Tape) -> Result<Inference> {
        let evaluator = Self::run(engine, tape, vec![(0, engine.weights.clone())])?;
        let exports = evaluator.exports.iter().map(|value| value.flatten_all()?.to_vec1());
        Ok(Inference {
            readings: Readings::new(&evaluator.meters.map(|sum| sum as f32)),
            exports: exports.collect::<Result<_>>()?,
            candidates: evaluator.candidates,
            asked: evaluator.asked,
        })
    }

    /// The result is flat, and starts with the meters.
    pub fn gradient(engine: &'a Reference, tape: &'a Tape) -> Result<Tensor> {
        // One variable each, since Candle pads the gradient of a part to the size of the whole.
        let variable = |(_, param): (&str, Param)| {
            let weights = engine.weights.narrow(0, param.offset, param.range().len())?;
            if engine.layout.is_frozen(param) {
                return Ok((param.offset, weights));
            }
            Ok((param.offset, Var::from_tensor(&weights)?.into_inner()))
        };
        let pieces = engine.layout.params().map(variable).collect::<Result<_>>()?;
        let evaluator = Self::run(engine, tape, pieces)?;

        let gradients = evaluator.objective.backward()?;
        let flat = engine.weights.zeros_like()?;
        flat.slice_set(&evaluator.vector(&evaluator.meters.map(|sum| sum as f32))?, 0, 0)?;
        for (offset, piece) in &evaluator.pieces {
            if let Some(gradient) = gradients.get(piece).filter(|_| piece.is_variable()) {
                flat.slice_set(&gradient.contiguous()?, 0, *offset)?;
            }
        }
        Ok(flat)
    }

    fn run(engine: &'a Reference, tape: &'a Tape, pieces: Vec<(usize, Tensor)>) -> Result<Self> {
        let mut evaluator = Self {
            engine,
            tape,
            pieces,
            values: vec![None; tape.values],
            objective: Tensor::zeros((), DType::F32, &engine.device)?,
            meters: [0.0; Meter::FLOATS],
            candidates: Vec::new(),
            asked: Vec::new(),
            exports: Vec::new(),
        };
        tape.ops.iter().try_for_each(|op| evaluator.apply(op).map(|()| count_operation()))?;
        Ok(evaluator)
    }

    fn apply(&mut self, op: &Op) -> Result<()> {
        let (output, tensor) = match *op {
            Op::Embed { ref embedding, mask, output } => {
                (output, self.dropout(&self.embed(embedding)?, mask)?)
            }
            Op::Linear { input, projection, relu, output } => {
                let projected = self.project(input, projection)?;
                (output, if relu { projected.relu()? } else { projected })
            }
            Op::Activate { input, activation, output } => {
                (output, activate(self.value(input)?, activation)?)
            }
            Op::Gated { input, activation, output } => {
                let halves = self.value(input)?.chunk(2, 1)?;
                (output, (activate(&halves[0], activation)? * &halves[1])?)
            }
            Op::Add { terms: [a, b], output } => (output, (self.value(a)? + self.value(b)?)?),
            Op::Score { input, projection, output } => {
                (output, self.score(self.value(input)?, projection)?)
            }
            Op::Blend { blend, output } => (output, self.blend(blend)?),
            Op::Dropout { input, mask, output } => {
                (output, self.dropout(self.value(input)?, Some(mask))?)
            }
            Op::Gather { input, ref rows, output } => {
                (output, self.pick(self.value(input)?, rows)?)
            }
            Op::Attend { attention, bias, mask, output } => {
                (output, self.attend(attention, bias, mask)?)
            }
            Op::AddNorm { residual, branch, mask, norm, output } => {
                if let Some(branch) = branch {
                    let sum = (self.value(residual)? + self.dropout(self.value(branch)?, mask)?)?;
                    self.values[output.sum.id] = Some(self.stored(sum)?);
                }
                (output.normed, self.normalise(self.value(output.sum)?, norm)?)
            }
            Op::Recall { cached, output } => {
                let stored =
                    self.engine.memory.narrow(0, cached.offset, cached.rows * cached.columns)?;
                (output, stored.reshape((cached.rows, cached.columns))?)
            }
            Op::Store { input, cached, first_row } => {
                let rows = self.value(input)?.flatten_all()?;
                let offset = cached.offset + first_row * cached.columns;
                return self.engine.memory.slice_set(&rows, 0, offset);
            }
            Op::CrossEntropy { states, projection, ref targets, smoothing, term } => {
                let logits = self.stored(self.project(states, projection)?)?;
                return self.cross_entropy(&logits, targets, smoothing, term);
            }
            Op::Discriminate { states, ref samples } => return self.discriminate(states, samples),
            Op::TopK { states, projection, k, banned, ref asked } => {
                let logits = self.stored(self.project(states, projection)?)?;
                return self.top_k(&logits, k, banned, asked);
            }
            Op::Export { input } => {
                self.exports.push(self.value(input)?.clone());
                return Ok(());
            }
        };
        self.values[output.id] = Some(self.stored(tensor)?);
        Ok(())
    }

    /// A change of type rounds the gradient too.
    fn stored(&self, state: Tensor) -> Result<Tensor> {
        if !self.engine.rounds_states {
            return Ok(state);
        }
        state.to_dtype(DType::BF16)?.to_dtype(DType::F32)
    }

    fn embed(&self, embedding: &Embedding) -> Result<Tensor> {
        let Embedding { tokens, scale, positions, extras } = embedding;
        let look_up = |lookup: &Lookup| self.pick(&self.param(lookup.table)?, &lookup.ids);
        let scaled = (look_up(tokens)? * f64::from(*scale))?;
        let placed = (scaled + self.pick(&self.engine.sinusoids, positions)?)?;
        extras.iter().try_fold(placed, |sum, extra| sum + look_up(extra)?)
    }

    fn project(&self, input: Value, Projection { weight, bias }: Projection) -> Result<Tensor> {
        let mut matrix = self.param(weight)?;
        if let Some(Adapter { down, up, scale, .. }) = self.engine.layout.adapter(weight) {
            matrix = (matrix + (self.param(up)?.matmul(&self.param(down)?)? * f64::from(scale))?)?;
        }
        let product = self.multiply(self.value(input)?, &matrix, true)?;
        self.add_bias(product, bias)
    }

    fn add_bias(&self, rows: Tensor, bias: Option<Param>) -> Result<Tensor> {
        match bias {
            Some(bias) => rows.broadcast_add(&self.param(bias)?),
            None => Ok(rows),
        }
    }

    fn score(&self, input: &Tensor, Projection { weight, bias }: Projection) -> Result<Tensor> {
        let scores = input.broadcast_mul(&self.param(weight)?)?.sum_keepdim(1)?;
        self.add_bias(scores, bias)?.broadcast_as(input.shape())?.contiguous()
    }

    fn blend(&self, Blend { first, second, logits: [a, b] }: Blend) -> Result<Tensor> {
        let gate = candle_nn::ops::sigmoid(&(self.value(a)? + self.value(b)?)?)?;
        (&gate * self.value(first)?)? + ((1.0 - &gate)? * self.value(second)?)?
    }

    fn normalise(&self, input: &Tensor, norm: RowNorm) -> Result<Tensor> {
        let RowNorm { gain, bias, epsilon, centred } = norm;
        let centred =
            if centred { input.broadcast_sub(&input.mean_keepdim(1)?)? } else { input.clone() };
        let deviation = (centred.sqr()?.mean_keepdim(1)? + f64::from(epsilon))?.sqrt()?;
        let normed = centred.broadcast_div(&deviation)?;
        self.add_bias(normed.broadcast_mul(&self.param(gain)?)?, bias)
    }

    fn dropout(&self, input: &Tensor, mask: Option<Mask>) -> Result<Tensor> {
        let Some(mask) = mask else { return Ok(input.clone()) };
        let indices = (0..input.elem_count()).into_par_iter();
        let factors = indices.map(|index| mask.factor(index as u32)).collect();
        input * Tensor::from_vec(factors, input.shape(), input.device())?
    }

    /// left · right, or left · rightᵀ if `transposed`, in the engine's precision.
    pub fn multiply(&self, left: &Tensor, right: &Tensor, transposed: bool) -> Result<Tensor> {
        // Candle multiplies bf16 only on a GPU, so a CPU widens the rounded factors again.
        let multiplied = if left.device().is_cpu() { DType::F32 } else { self.engine.dtype };
        let round = |factor: &Tensor| factor.to_dtype(self.engine.dtype)?.to_dtype(multiplied);
        let (left, right) = (round(left)?, round(right)?);
        left.matmul(&if transposed { right.t()? } else { right })?.to_dtype(DType::F32)
    }

    pub fn pick(&self, matrix: &Tensor, rows: &[u32]) -> Result<Tensor> {
        matrix.contiguous()?.index_select(&Tensor::new(rows, matrix.device())?, 0)
    }

    pub fn vector(&self, values: &[f32]) -> Result<Tensor> {
        Tensor::new(values, &self.engine.device)
    }

    pub fn value(&self, value: Value) -> Result<&Tensor> {
        self.values[value.id].as_ref().context("a value is used on its own tape")
    }

    pub fn param(&self, param: Param) -> Result<Tensor> {
        let holder = self.pieces.iter().rfind(|(offset, _)| *offset <= param.offset);
        let (offset, piece) = holder.context("a parameter is used with its own layout")?;
        let selected = piece.narrow(0, param.offset - offset, param.range().len())?;
        selected.reshape((param.rows, param.columns))
    }
}

fn activate(input: &Tensor, activation: Activation) -> Result<Tensor> {
    match activation {
        Activation::Gelu => input.gelu_erf(),
        Activation::GeluTanh => input.gelu(),
        Activation::Swish => input.silu(),
    }
}
