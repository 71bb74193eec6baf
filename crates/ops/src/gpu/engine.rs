//! Runs programs on a device.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::buckets::{first_addition, first_uses, readiness};
use super::buffers::{Addresses, Buffer, Buffers};
use super::graphs::Graphs;
use super::lowering::lower;
use super::optimizer::Optimizer;
use super::shares::Shares;
use super::state::State;
use super::timed::Timed;
use super::tuning::Algorithms;
use super::{Driver, Launch, Settings, StreamId, Topology, streams};
use crate::layout::Trained;
use crate::program::{Pass, Program};
use crate::{
    Checksum, Engine, Inference, Layout, Memory, Meter, Part, Precision, Reading, Readings, Report,
    Result, Saving, Tape, Tracer, Update,
};

/// How far the host may run ahead of the device.
const STEPS_UNDER_WAY: usize = 2;

pub(super) struct GpuEngine {
    optimizer: Optimizer,
    graphs: Graphs,
    algorithms: Algorithms,
    buffers: Buffers,
    driver: Rc<Timed>,
    settings: Settings,
    layout: Layout,
    trained: Trained,
    /// What this rank adds to the meters in the next step.
    votes: Option<Reading>,
}

impl GpuEngine {
    pub fn new(layout: &Layout, driver: Rc<dyn Driver>, settings: Settings) -> Result<Self> {
        let driver = Rc::new(Timed::new(driver));
        let (size, positions) = (layout.size(), layout.position_table());
        let mut buffers = Buffers::default();
        buffers.weights.fit(&*driver, 4 * size)?;
        if settings.precision == Precision::Bf16 {
            buffers.weight_copies.fit(&*driver, 2 * size)?;
        }
        buffers.gradients.fit(&*driver, 4 * Meter::FLOATS)?;
        buffers.sinusoids.fit(&*driver, 4 * positions.len())?;
        driver.upload(bytemuck::cast_slice(&positions), buffers.sinusoids.address())?;
        let (layout, trained) = (layout.clone(), Trained::new(layout));
        let topology = if settings.reduces { driver.topology() } else { Topology::alone() };
        let optimizer = Optimizer::new(driver.clone(), Shares::new(&layout, &trained, &topology));
        let (graphs, algorithms, votes) = Default::default();
        Ok(Self {
            optimizer,
            graphs,
            algorithms,
            buffers,
            driver,
            settings,
            layout,
            trained,
            votes,
        })
    }

    /// Lowers a tape, makes room for its program and sends its data.
    fn prepare(&mut self, tape: &Tape, pass: Pass) -> Result<Program> {
        let element_bytes = self.settings.precision.bytes();
        let program = lower(tape, &self.layout, pass, self.settings.precision);
        let (driver, buffers) = (&*self.driver, &mut self.buffers);
        let data: &[u8] = bytemuck::cast_slice(program.data.words());
        let arena_moved = buffers.arena.fit_loosely(driver, program.arena_size * element_bytes)?;
        if buffers.data.fit_loosely(driver, data.len())? || arena_moved {
            self.graphs = Graphs::default();
        }
        buffers.results.fit_loosely(driver, 4 * program.results_size)?;
        driver.upload(data, buffers.data.address())?;
        if pass == Pass::ForwardAndBackward {
            let addresses = Addresses { buffers, precision: self.settings.precision };
            self.algorithms.learn(driver.untimed(), addresses, &program.calls)?;
        }
        Ok(program)
    }

    /// Queues some of a program's calls. The main stream ends when all of them have.
    fn queue(&mut self, program: &Program, part: Range<usize>, as_graph: bool) -> Result<()> {
        let (calls, deferrable) = (&program.calls[part.clone()], &program.deferrable[part]);
        let addresses = Addresses { buffers: &self.buffers, precision: self.settings.precision };
        let driver = &*self.driver;
        let one_by_one = || streams::queue(driver, addresses, &self.algorithms, calls, deferrable);
        if as_graph && !calls.is_empty() {
            self.graphs.run(driver, calls, one_by_one)
        } else {
            one_by_one()
        }
    }

    /// Adds a tape's gradient to the buffer. The program is cut where it first needs each bucket of the
    /// last update, or the zeros of a fold that it `follows`. If it `ends` the step, it is also cut
    /// where it has finished each bucket. The work at the cuts stays outside the graphs, which differ
    /// from rank to rank.
    fn accumulate(&mut self, tape: &Tape, follows: bool, ends: bool) -> Result<()> {
        let mut program = self.prepare(tape, Pass::ForwardAndBackward)?;
        let Shares { buckets, ranks, .. } = &self.optimizer.shares;
        let (calls, stale) = (&mut program.calls, self.optimizer.stale_buckets());
        let uses = if stale > 0 { first_uses(buckets, &self.trained, calls) } else { Vec::new() };
        let addition = follows.then(|| first_addition(calls));
        let ready = match (ends, *ranks) {
            (false, _) => Vec::new(),
            // There is no network to keep busy, and a cut would hold up the side streams.
            (true, 1) => vec![calls.len(); buckets.len()],
            (true, _) => readiness(buckets, calls),
        };
        let mut done = 0;
        let mut queue_until = |engine: &mut Self, end: usize| {
            let part = done..end.max(done);
            done = part.end;
            engine.queue(&program, part, engine.settings.graphs && !engine.driver.is_tracing())
        };
        for bucket in (0..stale).rev() {
            queue_until(self, uses[bucket])?;
            self.optimizer.catch_up(&self.buffers, bucket)?;
        }
        if let Some(addition) = addition {
            queue_until(self, addition)?;
            self.driver.wait(StreamId::Main, StreamId::Network)?;
        }
        for (bucket, ready) in ready.into_iter().enumerate() {
            queue_until(self, ready)?;
            self.optimizer.sums(&self.buffers).reduce(bucket)?;
        }
        queue_until(self, program.calls.len())
    }

    /// Makes room for steps of so many shards, and learns how many the other ranks have.
    fn plan(&mut self, shards: usize) -> Result<()> {
        let Shares { rank, ranks, .. } = self.optimizer.shares;
        assert!(ranks == 1 || self.optimizer.shards().is_none(), "a rank keeps its shards");
        let mut counts = vec![0.0; ranks];
        counts[rank] = shards as f32;
        self.sum_values(&mut counts)?;
        let counts: Vec<_> = counts.into_iter().map(|count| count as usize).collect();
        self.state()?.buffer(Part::FirstMoments)?;
        self.state()?.buffer(Part::SecondMoments)?;
        self.optimizer.plan(&mut self.buffers, &counts)
    }

    /// Makes the main stream wait for all of the last update.
    fn catch_up(&mut self) -> Result<()> {
        self.optimizer.catch_up(&self.buffers, 0)
    }

    fn state(&mut self) -> Result<State<'_>> {
        self.catch_up()?;
        let Self { driver, buffers, optimizer, layout, .. } = self;
        Ok(State { driver: &**driver, buffers, shares: &optimizer.shares, size: layout.size() })
    }

    /// Reads the first `count` floats of the gradients, and leaves zeros.
    fn take_gradients(&self, count: usize) -> Result<Vec<f32>> {
        let (mut values, address) = (vec![0.0; count], self.buffers.gradients.address());
        self.driver.download(address, bytemuck::cast_slice_mut(&mut values))?;
        self.driver.launch(StreamId::Main, &Launch::zero(address, 4 * count))?;
        Ok(values)
    }
}

impl Engine for GpuEngine {
    fn load(&mut self, part: Part, values: &[f32]) -> Result<()> {
        self.state()?.load(part, values)
    }

    fn save(&mut self, part: Part) -> Result<Vec<f32>> {
        self.state()?.save(part)
    }

    fn start_saving(&mut self, part: Part, _: bool) -> Result<Option<Saving>> {
        self.state()?.start_saving(part)
    }

    fn checksum(&mut self, part: Part) -> Result<Checksum> {
        self.state()?.checksum(part)
    }

    fn step(&mut self, shards: &[Vec<Tape>], update: &Update) -> Result<Vec<Report>> {
        self.driver.is_paused.set(false);
        if self.optimizer.shards() != Some(shards.len()) {
            self.plan(shards.len())?;
        }
        if let Some(votes) = self.votes.take() {
            // The last bucket holds the meters.
            self.optimizer.catch_up(&self.buffers, self.optimizer.shares.buckets.len() - 1)?;
            let address = self.buffers.gradients.float(Meter::VOTES.range().start);
            self.driver.upload(bytemuck::bytes_of(&votes), address)?;
        }
        let nothing = [Tape::default()];
        for (index, shard) in shards.iter().enumerate() {
            let is_last = index + 1 == shards.len();
            let tapes = if shard.is_empty() { &nothing[..] } else { &shard[..] };
            for (tape, number) in tapes.iter().zip(1..) {
                self.accumulate(tape, index > 0 && number == 1, is_last && number == tapes.len())?;
            }
            if !is_last {
                self.optimizer.sums(&self.buffers).fold(index)?;
            }
        }
        self.optimizer.finish(&self.buffers, update)?;
        self.optimizer.reports(STEPS_UNDER_WAY)
    }

    fn vote(&mut self, votes: Reading) -> Result<()> {
        self.votes = Some(votes);
        Ok(())
    }

    fn trace(&mut self, tracer: Tracer) -> Result<()> {
        self.driver.trace(tracer)
    }

    fn flush(&mut self) -> Result<Vec<Report>> {
        self.catch_up()?;
        self.optimizer.reports(0)
    }

    fn gradient(&mut self, shard: &[Tape]) -> Result<(Vec<f32>, Readings)> {
        self.catch_up()?;
        self.buffers.gradients.fit(&*self.driver, 4 * self.trained.size())?;
        shard.iter().try_for_each(|tape| self.accumulate(tape, false, false))?;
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
        self.driver.is_paused.set(true);
        self.catch_up()?;
        let program = self.prepare(tape, Pass::Forward)?;
        self.queue(&program, 0..program.calls.len(), false)?;
        let mut results = vec![0; program.results_size];
        self.driver
            .download(self.buffers.results.address(), bytemuck::cast_slice_mut(&mut results))?;
        Ok(program.inference(&self.take_gradients(Meter::FLOATS)?, &results))
    }

    fn sum_values(&mut self, values: &mut [f32]) -> Result<()> {
        if self.optimizer.shares.ranks == 1 || values.is_empty() {
            return Ok(());
        }
        // All ranks must give the network the same work in the same order.
        self.catch_up()?;
        self.buffers.results.fit_loosely(&*self.driver, size_of_val(values))?;
        let address = self.buffers.results.address();
        self.driver.upload(bytemuck::cast_slice(values), address)?;
        self.driver.wait(StreamId::Network, StreamId::Main)?;
        self.driver.all_reduce(address, values.len())?;
        self.driver.wait(StreamId::Main, StreamId::Network)?;
        self.driver.download(address, bytemuck::cast_slice_mut(values))
    }

    fn waited(&self) -> Duration {
        self.optimizer.waited
    }

    fn peak_device_bytes(&self) -> Option<usize> {
        // Buffers only grow.
        Some(self.buffers.bytes())
    }
}
