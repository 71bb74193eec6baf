//! The fused CPU back end.
//!
//! Every sum runs in an order that its shape alone fixes. The results are therefore the same bits
//! on any number of threads, and a row's forward pass is the same bits in any batch.
//!
//! In bf16 only the projections' products change: they round both factors. All else stays f32,
//! but that states wait for the backward pass in 16 bits.
//! The same holds for int8, which is only for forward passes.

mod activation;
mod adam;
mod attention;
mod buffer;
mod cached_attention;
mod copy;
mod feed_forward;
mod gate;
mod instructions;
mod int8;
mod interpreter;
mod losses;
mod norm;
mod positions;
mod product;
mod rows;
mod simd;
mod softmax;
mod sparse;
mod stash;
#[cfg(test)]
mod tests;
mod threads;
mod tile;
mod top_k;
mod view;

use crate::layout::Trained;
use crate::program::{Pass, Program, Target};
use crate::slots::Slots;
use crate::{
    Alone, Collective, Engine, Inference, Layout, Memory, Meter, Part, Precision, Reading,
    Readings, Report, Result, Tape, Tracer, Update,
};
use buffer::Buffer;
use interpreter::Interpreter;
use threads::within_pool;

const TARGET: Target = Target {
    pad: |rows| rows,
    element_bytes: size_of::<f32>(),
    // Enough to pay for a pass over the output weights, and few enough to stay in the last cache.
    logit_rows: |_| 240,
    defers: false,
    skips_zeros: true,
    stashes: false,
};

/// A search reads each logit only twice, so it gains more from a chunk that stays in the cache.
const FORWARD_TARGET: Target = Target { logit_rows: |_| 96, ..TARGET };

pub(crate) fn open(
    layout: &Layout,
    precision: Precision,
    collective: Box<dyn Collective>,
) -> Result<Box<dyn Engine>> {
    open_with(Interpreter::new(layout, precision), layout, collective)
}

/// An engine for translating, whose forward products round both factors to 8-bit integers. It runs
/// on the threads of the current rayon pool.
pub fn open_cpu_int8(layout: &Layout) -> Result<Box<dyn Engine>> {
    open_with(Interpreter::int8(layout), layout, Box::<Alone>::default())
}

fn open_with(
    interpreter: Interpreter,
    layout: &Layout,
    collective: Box<dyn Collective>,
) -> Result<Box<dyn Engine>> {
    instructions::check()?;
    Ok(Box::new(Cpu {
        interpreter,
        moments: Default::default(),
        squares: Buffer::default(),
        layout: layout.clone(),
        trained: Trained::new(layout),
        collective,
        slots: Slots::default(),
        votes: None,
        diverged: false,
    }))
}

struct Cpu {
    interpreter: Interpreter,
    /// They are packed, and stay empty until they are used, which a translator never does.
    moments: [Buffer; 2],
    /// Room for the parts of the gradient's norm.
    squares: Buffer,
    layout: Layout,
    trained: Trained,
    collective: Box<dyn Collective>,
    slots: Slots<Buffer>,
    votes: Option<Reading>,
    diverged: bool,
}

fn add_gradient(
    interpreter: &mut Interpreter,
    layout: &Layout,
    shard: &[Tape],
    gradient: &mut [f32],
) {
    for tape in shard {
        let target = Target { stashes: interpreter.precision == Precision::Bf16, ..TARGET };
        let lower = || Program::lower(tape, layout, Pass::ForwardAndBackward, target);
        let program = interpreter.tracer.time("Lower the tape", lower);
        interpreter.run(&program, gradient);
    }
}

impl Engine for Cpu {
    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        let Self { interpreter, moments: [first, second], trained, .. } = self;
        match part {
            Part::Weights => interpreter.weights_mut(|_| true).copy_from_slice(values),
            Part::FirstMoments => trained.pack(values, first.resize(trained.size())),
            Part::SecondMoments => trained.pack(values, second.resize(trained.size())),
        }
        Ok(())
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        let Self { interpreter, moments: [first, second], trained, .. } = self;
        Ok(match part {
            Part::Weights => interpreter.weights().to_vec(),
            Part::FirstMoments => trained.unpack(first.resize(trained.size())),
            Part::SecondMoments => trained.unpack(second.resize(trained.size())),
        })
    }

    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        let Self {
            interpreter,
            moments,
            squares,
            layout,
            trained,
            collective,
            votes,
            diverged,
            ..
        } = self;
        let tracer = interpreter.tracer.clone();
        for shard in shards {
            let gradient =
                tracer.time("Begin a shard", || collective.next_shard(trained.size()))?;
            if let Some(Reading { loss, detail }) = votes.take() {
                gradient[Meter::VOTES.range()].copy_from_slice(&[loss, detail]);
            }
            add_gradient(interpreter, layout, shard, gradient);
        }
        let gradient = tracer.time("All-reduce", || collective.sum_shards())?;
        let gradient_norm = within_pool(|| {
            let norm =
                tracer.time("Gradient norm", || adam::norm(&gradient[Meter::FLOATS..], squares));
            *diverged |= !norm.is_finite();
            if !*diverged {
                let [first, second] =
                    moments.each_mut().map(|moment| moment.resize(trained.size()));
                let weights = interpreter.weights_mut(|offset| trained.place(offset).is_some());
                tracer.time("Adam", || {
                    adam::apply(update, trained, gradient, norm, weights, [first, second]);
                });
            }
            norm
        });
        Ok(vec![Report { readings: Readings::new(gradient), gradient_norm }])
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.votes = Some(votes);
        Ok(())
    }

    fn trace(&mut self, tracer: Tracer) -> Result<()> {
        self.interpreter.tracer = tracer;
        Ok(())
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        Ok(Vec::new())
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        let mut gradient = vec![0.0; self.trained.size()];
        add_gradient(&mut self.interpreter, &self.layout, shard, &mut gradient);
        Ok((self.trained.unpack(&gradient), Readings::new(&gradient)))
    }

    fn reserve(&mut self, memory: &Memory) -> Result<()> {
        self.slots.switch(&mut self.interpreter.memory, memory.slot, Buffer::default());
        self.interpreter.memory.resize(memory.size);
        Ok(())
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        let (program, mut meters) = (
            Program::lower(tape, &self.layout, Pass::Forward, FORWARD_TARGET),
            [0.0; Meter::FLOATS],
        );
        let results = self.interpreter.run(&program, &mut meters);
        Ok(program.inference(&meters, results))
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        self.collective.sum_values(values)
    }

    fn waited(&self) -> std::time::Duration {
        self.collective.waited()
    }
}
