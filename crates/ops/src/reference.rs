//! The reference back end: plain Candle, with its autograd. It is the oracle of the fused kernels.
//!
//! Candle's own layer normalisation and `softmax_last_dim` silently cut the gradient, so both are
//! spelled out from operations that keep it.

mod attention;
mod evaluator;
mod losses;

use candle_core::{DType, Device, Tensor};

use crate::slots::Slots;
use crate::{
    Alone, Collective, Engine, Inference, Layout, MAX_ROW, Memory, Meter, Part, Precision, Reading,
    Readings, Report, Result, Tape, Update,
};
use evaluator::Evaluator;

/// Sums flat gradients over shards and ranks, wherever the tensors lie.
pub(crate) trait Reducer {
    /// Takes the f32 gradient of this rank's next shard.
    fn add_shard(&mut self, gradient: &Tensor) -> Result<()>;
    fn sum_shards(&mut self) -> Result<Tensor>;
    fn sum_values(&mut self, values: &mut [f32]) -> Result<()>;
}

/// `precision` is that of matrix products.
pub(crate) fn open(
    layout: &Layout,
    device: Device,
    precision: Precision,
    reducer: Box<dyn Reducer>,
) -> Result<Box<dyn Engine>> {
    Ok(Box::new(new(layout, device, precision, reducer)?))
}

/// A reference that also rounds every state and its gradient to bf16, as a GPU stores them.
pub(crate) fn open_rounding(layout: &Layout) -> Result<Box<dyn Engine>> {
    let reducer = Box::new(HostReducer(Box::<Alone>::default()));
    let plain = new(layout, Device::Cpu, Precision::Bf16, reducer)?;
    Ok(Box::new(Reference { rounds_states: true, ..plain }))
}

fn new(
    layout: &Layout,
    device: Device,
    precision: Precision,
    reducer: Box<dyn Reducer>,
) -> Result<Reference> {
    let zeros = |size: usize| Tensor::zeros(size, DType::F32, &device);
    let shape = (MAX_ROW, layout.width());
    Ok(Reference {
        layout: layout.clone(),
        weights: zeros(layout.size())?,
        first_moments: zeros(layout.size())?,
        second_moments: zeros(layout.size())?,
        memory: zeros(1)?,
        slots: Slots::default(),
        sinusoids: Tensor::from_vec(layout.position_table(), shape, &device)?,
        device,
        dtype: match precision {
            Precision::F32 => DType::F32,
            Precision::Bf16 => DType::BF16,
        },
        reducer,
        votes: None,
        diverged: false,
        rounds_states: false,
    })
}

pub(crate) fn open_cpu(
    layout: &Layout,
    precision: Precision,
    collective: Box<dyn Collective>,
) -> Result<Box<dyn Engine>> {
    open(layout, Device::Cpu, precision, Box::new(HostReducer(collective)))
}

struct Reference {
    layout: Layout,
    device: Device,
    dtype: DType,
    reducer: Box<dyn Reducer>,
    weights: Tensor,
    first_moments: Tensor,
    second_moments: Tensor,
    memory: Tensor,
    slots: Slots<Tensor>,
    sinusoids: Tensor,
    votes: Option<Reading>,
    diverged: bool,
    rounds_states: bool,
}

impl Reference {
    fn part(&mut self, part: Part) -> &mut Tensor {
        match part {
            Part::Weights => &mut self.weights,
            Part::FirstMoments => &mut self.first_moments,
            Part::SecondMoments => &mut self.second_moments,
        }
    }

    /// The result is flat, and starts with the meters.
    fn shard_gradient(&self, shard: &[Tape]) -> Result<Tensor> {
        let mut total = self.weights.zeros_like()?;
        for tape in shard {
            total = (total + Evaluator::gradient(self, tape)?)?;
        }
        Ok(total)
    }

    fn adam(&self, gradient: &Tensor, update: &Update) -> Result<()> {
        let [beta1, beta2] = update.betas.map(f64::from);
        let trained = self.layout.trained();
        for (group, run) in
            update.ranges.iter().flat_map(|it| trained.iter().map(move |run| (it, run)))
        {
            let range = group.range.start.max(run.start)..group.range.end.min(run.end);
            if range.is_empty() {
                continue;
            }
            let select = |flat: &Tensor| flat.narrow(0, range.start, range.len());
            let [correction1, correction2] = update.corrections(group).map(f64::from);
            let g = select(gradient)?;
            let m = ((select(&self.first_moments)? * beta1)? + (&g * (1.0 - beta1))?)?;
            let v = ((select(&self.second_moments)? * beta2)? + (g.sqr()? * (1.0 - beta2))?)?;
            let deviation = ((&v * correction2)?.sqrt()? + f64::from(update.epsilon))?;
            let change = ((&m * (correction1 * f64::from(update.rate)))? / deviation)?;
            let w = (select(&self.weights)? - change)?;
            self.weights.slice_set(&w, 0, range.start)?;
            self.first_moments.slice_set(&m, 0, range.start)?;
            self.second_moments.slice_set(&v, 0, range.start)?;
        }
        Ok(())
    }

    /// Sums each parameter's squares first, because one long sum in f32 loses its small terms.
    fn norm(&self, gradient: &Tensor) -> Result<f32> {
        let squares = gradient.sqr()?;
        let mut sums = Vec::new();
        for (_, param) in self.layout.params() {
            let squares = squares.narrow(0, param.offset, param.range().len())?;
            sums.push(squares.reshape((param.rows, param.columns))?.sum(1)?.sum_keepdim(0)?);
        }
        Ok(Tensor::cat(&sums, 0)?.sum_all()?.to_scalar::<f32>()?.sqrt())
    }
}

impl Engine for Reference {
    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        assert_eq!(values.len(), self.layout.size());
        let mut values = values.to_vec();
        for (_, param) in self.layout.params() {
            if part != Part::Weights && self.layout.is_frozen(param) {
                values[param.range()].fill(0.0);
            }
        }
        *self.part(part) = Tensor::new(values, &self.device)?;
        Ok(())
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        Ok(self.part(part).to_vec1()?)
    }

    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        for shard in shards {
            let gradient = self.shard_gradient(shard)?;
            if let Some(Reading { loss, detail }) = self.votes.take() {
                let votes = Tensor::new(&[loss, detail], &self.device)?;
                gradient.slice_set(&votes, 0, Meter::VOTES.range().start)?;
            }
            self.reducer.add_shard(&gradient)?;
        }
        let gradient = self.reducer.sum_shards()?;
        // Given a mere view, Candle would bring the whole buffer to the host.
        let meters = gradient.narrow(0, 0, Meter::FLOATS)?.force_contiguous()?;
        let readings = Readings::new(&meters.to_vec1()?);
        let gradient_norm = self.norm(&gradient)?;
        self.diverged |= !gradient_norm.is_finite();
        if !self.diverged {
            let scale = update.clip.map_or(1.0, |clip| (clip / gradient_norm).min(1.0));
            self.adam(&(gradient * f64::from(scale))?, update)?;
        }
        Ok(vec![Report { readings, gradient_norm }])
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.votes = Some(votes);
        Ok(())
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        Ok(Vec::new())
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        let gradient = self.shard_gradient(shard)?.to_vec1()?;
        let readings = Readings::new(&gradient);
        Ok((gradient, readings))
    }

    fn reserve(&mut self, memory: &Memory) -> Result<()> {
        let zeros = |size: usize| Tensor::zeros(size, DType::F32, &self.device);
        self.slots.switch(&mut self.memory, memory.slot, zeros(1)?);
        if self.memory.elem_count() != memory.size.max(1) {
            self.memory = zeros(memory.size.max(1))?;
        }
        Ok(())
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        Ok(Evaluator::inference(self, tape)?)
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        self.reducer.sum_values(values)
    }
}

struct HostReducer(Box<dyn Collective>);

impl Reducer for HostReducer {
    fn add_shard(&mut self, gradient: &Tensor) -> Result<()> {
        let gradient = gradient.to_vec1::<f32>()?;
        let buffer = self.0.next_shard(gradient.len())?;
        buffer.iter_mut().zip(gradient).for_each(|(sum, term)| *sum += term);
        Ok(())
    }

    fn sum_shards(&mut self) -> Result<Tensor> {
        Ok(Tensor::new(self.0.sum_shards()?, &Device::Cpu)?)
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        self.0.sum_values(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::Comparison;

    #[test]
    fn products_in_bf16_meet_only_the_looser_tolerance() {
        let passes = |precision| {
            let comparison =
                Comparison { seed: 1, heads: 2, head_size: 16, longest_row: 40, precision };
            let differences =
                comparison.run(|layout| open_cpu(layout, Precision::Bf16, Box::<Alone>::default()));
            differences.unwrap().iter().all(|difference| difference.passes())
        };
        assert!(passes(Precision::Bf16) && !passes(Precision::F32));
    }
}
