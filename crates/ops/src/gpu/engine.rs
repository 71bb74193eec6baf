//! Runs programs on a device.

use std::ops::Range;
use std::rc::Rc;

use super::buckets::{buckets, readiness};
use super::buffers::{Addresses, Buffer, Buffers};
use super::graphs::Graphs;
use super::update::{self, StepStatus};
use super::{Driver, Launch, Settings, StreamId};
use crate::layout::Trained;
use crate::program::{Call, Pass, Program, Target};
use crate::{
    Engine, Inference, Layout, Memory, Meter, Part, Precision, Reading, Readings, Report, Result,
    Tape, Update,
};

/// How far the host may run ahead of the device.
const STEPS_UNDER_WAY: usize = 2;

pub(super) struct GpuEngine {
    graphs: Graphs,
    buffers: Buffers,
    driver: Rc<dyn Driver>,
    settings: Settings,
    layout: Layout,
    trained: Trained,
    buckets: Vec<Range<usize>>,
    steps_under_way: usize,
}

/// Rounds up to one of eight sizes in each doubling, so that few shapes recur. The kernels rely on
/// getting a multiple of 64.
fn pad(rows: usize) -> usize {
    rows.next_multiple_of((rows.next_power_of_two() / 16).max(64))
}

impl GpuEngine {
    pub fn new(layout: &Layout, driver: Rc<dyn Driver>, settings: Settings) -> Result<Self> {
        let (size, positions) = (layout.size(), layout.position_table());
        let mut buffers = Buffers::default();
        buffers.weights.fit(&*driver, 4 * size)?;
        if settings.precision == Precision::Bf16 {
            buffers.weight_copies.fit(&*driver, 2 * size)?;
        }
        buffers.gradients.fit(&*driver, 4 * Meter::FLOATS)?;
        buffers.status.fit(&*driver, size_of::<StepStatus>())?;
        buffers.sinusoids.fit(&*driver, 4 * positions.len())?;
        driver.upload(bytemuck::cast_slice(&positions), buffers.sinusoids.address())?;
        let (layout, trained) = (layout.clone(), Trained::new(layout));
        let (graphs, buckets) = (Graphs::default(), buckets(&layout, &trained));
        Ok(Self { graphs, buffers, driver, settings, layout, trained, buckets, steps_under_way: 0 })
    }

    /// Lowers a tape, makes room for its program and sends its data.
    fn prepare(&mut self, tape: &Tape, pass: Pass) -> Result<Program> {
        let element_bytes = self.settings.precision.bytes();
        let logit_rows = |tokens: usize| ((1 << 26) / tokens).next_multiple_of(256);
        let target = Target { pad, element_bytes, logit_rows, defers: true };
        let program = Program::lower(tape, &self.layout, pass, target);
        let (driver, buffers) = (&*self.driver, &mut self.buffers);
        let data: &[u8] = bytemuck::cast_slice(program.data.words());
        let arena_moved = buffers.arena.fit_loosely(driver, program.arena_size * element_bytes)?;
        if buffers.data.fit_loosely(driver, data.len())? || arena_moved {
            self.graphs = Graphs::default();
        }
        buffers.results.fit_loosely(driver, 4 * program.results_size)?;
        driver.upload(data, buffers.data.address())?;
        Ok(program)
    }

    /// Queues some of a program's calls. The main stream ends when all of them have.
    fn queue(&mut self, program: &Program, part: Range<usize>, as_graph: bool) -> Result<()> {
        let (calls, deferrable) = (&program.calls[part.clone()], &program.deferrable[part]);
        let addresses = Addresses { buffers: &self.buffers, precision: self.settings.precision };
        let driver = &*self.driver;
        let one_by_one = || {
            let mut side_streams = Vec::new();
            for (call, deferrable) in calls.iter().zip(deferrable) {
                let stream = match (call, deferrable) {
                    (Call::Product(_), true) => StreamId::Weights,
                    (_, true) => StreamId::Biases,
                    (_, false) => StreamId::Main,
                };
                if stream != StreamId::Main {
                    driver.wait(stream, StreamId::Main)?;
                    side_streams.extend((!side_streams.contains(&stream)).then_some(stream));
                }
                addresses.queue(driver, stream, call)?;
            }
            side_streams.into_iter().try_for_each(|stream| driver.wait(StreamId::Main, stream))
        };
        if as_graph && !calls.is_empty() {
            self.graphs.run(driver, calls, one_by_one)
        } else {
            one_by_one()
        }
    }

    /// Adds a tape's gradient to the buffer.
    fn accumulate(&mut self, tape: &Tape) -> Result<()> {
        let program = self.prepare(tape, Pass::ForwardAndBackward)?;
        self.queue(&program, 0..program.calls.len(), self.settings.graphs)
    }

    /// Adds a step's last tape's gradient, and sums each bucket over the ranks once it is whole.
    /// All-reduces stay outside the graphs, which differ from rank to rank.
    fn accumulate_and_reduce(&mut self, tape: &Tape) -> Result<()> {
        let mut program = self.prepare(tape, Pass::ForwardAndBackward)?;
        let ready = readiness(&self.buckets, &mut program.calls);
        let mut done = 0;
        for (bucket, ready) in self.buckets.clone().into_iter().zip(ready) {
            self.queue(&program, done..ready, self.settings.graphs)?;
            done = ready;
            self.driver.wait(StreamId::Network, StreamId::Main)?;
            self.driver.all_reduce(self.buffers.gradients.float(bucket.start), bucket.len())?;
        }
        self.driver.wait(StreamId::Main, StreamId::Network)
    }

    fn part(&mut self, part: Part) -> Result<&Buffer> {
        let buffer = match part {
            Part::Weights => return Ok(&self.buffers.weights),
            Part::FirstMoments => &mut self.buffers.first_moments,
            Part::SecondMoments => &mut self.buffers.second_moments,
        };
        buffer.fit(&*self.driver, 4 * self.trained.size())?;
        Ok(buffer)
    }

    /// Reads the first `count` floats of the gradients, and leaves zeros.
    fn take_gradients(&self, count: usize) -> Result<Vec<f32>> {
        let (mut values, address) = (vec![0.0; count], self.buffers.gradients.address());
        self.driver.download(address, bytemuck::cast_slice_mut(&mut values))?;
        self.driver.launch(StreamId::Main, &Launch::zero(address, 4 * count))?;
        Ok(values)
    }

    fn reports(&mut self, leaving: usize) -> Result<Vec<Report>> {
        let ended = self.steps_under_way.saturating_sub(leaving);
        self.steps_under_way -= ended;
        (0..ended).map(|_| update::collect(&*self.driver)).collect()
    }
}

impl Engine for GpuEngine {
    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        let (size, address) = (self.layout.size(), self.part(part)?.address());
        assert_eq!(values.len(), size);
        if part != Part::Weights {
            let mut packed = vec![0.0; self.trained.size()];
            self.trained.pack(values, &mut packed);
            return self.driver.upload(bytemuck::cast_slice(&packed), address);
        }
        self.driver.upload(bytemuck::cast_slice(values), address)?;
        if self.settings.precision == Precision::Bf16 {
            let arguments = [address, self.buffers.weight_copies.address(), size as u64];
            self.driver
                .launch(StreamId::Main, &Launch::over("narrow", size / 8).with(arguments))?;
        }
        Ok(())
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        let is_packed = part != Part::Weights;
        let size = if is_packed { self.trained.size() } else { self.layout.size() };
        let (mut values, address) = (vec![0.0; size], self.part(part)?.address());
        self.driver.download(address, bytemuck::cast_slice_mut(&mut values))?;
        Ok(if is_packed { self.trained.unpack(&values) } else { values })
    }

    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        self.buffers.gradients.fit(&*self.driver, 4 * self.trained.size())?;
        self.part(Part::FirstMoments)?;
        self.part(Part::SecondMoments)?;
        let mut tapes = shards.iter().flatten();
        let reduced = self.settings.reduces.then(|| tapes.next_back());
        tapes.try_for_each(|tape| self.accumulate(tape))?;
        if let Some(last) = reduced {
            self.accumulate_and_reduce(last.unwrap_or(&Tape::default()))?;
        }
        update::queue(&*self.driver, &self.buffers, &self.trained, update)?;
        self.steps_under_way += 1;
        self.reports(STEPS_UNDER_WAY)
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.buffers.gradients.fit(&*self.driver, 4 * self.trained.size())?;
        let address = self.buffers.gradients.float(Meter::VOTES.range().start);
        self.driver.upload(bytemuck::bytes_of(&votes), address)
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        self.reports(0)
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        self.buffers.gradients.fit(&*self.driver, 4 * self.trained.size())?;
        shard.iter().try_for_each(|tape| self.accumulate(tape))?;
        let gradient = self.take_gradients(self.trained.size())?;
        Ok((self.trained.unpack(&gradient), Readings::new(&gradient)))
    }

    fn reserve(&mut self, memory: &Memory) -> Result<()> {
        self.buffers.slots.switch(&mut self.buffers.memory, memory.slot, Buffer::default());
        self.buffers
            .memory
            .fit_loosely(&*self.driver, memory.size * self.settings.precision.bytes())?;
        Ok(())
    }

    fn infer(&mut self, tape: &Tape) -> Result<Inference> {
        let program = self.prepare(tape, Pass::Forward)?;
        self.queue(&program, 0..program.calls.len(), false)?;
        let mut results = vec![0; program.results_size];
        self.driver
            .download(self.buffers.results.address(), bytemuck::cast_slice_mut(&mut results))?;
        Ok(program.inference(&self.take_gradients(Meter::FLOATS)?, &results))
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        if !self.settings.reduces || values.is_empty() {
            return Ok(());
        }
        self.buffers.results.fit_loosely(&*self.driver, size_of_val(values))?;
        let address = self.buffers.results.address();
        self.driver.upload(bytemuck::cast_slice(values), address)?;
        self.driver.wait(StreamId::Network, StreamId::Main)?;
        self.driver.all_reduce(address, values.len())?;
        self.driver.wait(StreamId::Main, StreamId::Network)?;
        self.driver.download(address, bytemuck::cast_slice_mut(values))
    }

    fn peak_device_bytes(&self) -> Option<usize> {
        // Buffers only grow.
        Some(self.buffers.bytes())
    }
}
