//! Times the work of a device for a trace, with a mark before and after each piece.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{
    Address, Allocation, Download, Driver, Graph, Launch, Mark, MatrixProduct, ProductShape,
    StreamId, Topology, Transfer,
};
use crate::{Result, Span, Tracer};

/// A driver that passes everything on to another.
pub(super) struct Timed {
    driver: Rc<dyn Driver>,
    trace: RefCell<Option<Trace>>,
    /// A validation between two traced steps would swamp them.
    pub is_paused: Cell<bool>,
}

struct Trace {
    tracer: Tracer,
    /// One moment, on the device and on the host.
    origin: (Mark, Instant),
    /// They are read only at the end, so that the host goes on running ahead of the device.
    pieces: Vec<(StreamId, [String; 2], [Mark; 2])>,
}

impl Timed {
    pub fn new(driver: Rc<dyn Driver>) -> Self {
        Self { driver, trace: RefCell::default(), is_paused: Cell::new(false) }
    }

    /// No graph may be captured while it is, and a replay would show nothing.
    pub fn is_tracing(&self) -> bool {
        self.trace.borrow().is_some()
    }

    /// The driver for work that is no part of a step, which may capture a graph at any time.
    pub fn untimed(&self) -> &dyn Driver {
        &*self.driver
    }

    /// See [`crate::Engine::trace`].
    pub fn trace(&self, tracer: Tracer) -> Result<()> {
        if let Some(Trace { tracer, origin: (origin, then), pieces }) = self.trace.take() {
            let moment = |mark| -> Result<Instant> {
                let seconds = self.driver.seconds_between(&origin, &mark)?;
                Ok(then + Duration::from_secs_f64(seconds.max(0.0)))
            };
            for (stream, [name, detail], [before, after]) in pieces {
                let (start, track) = (moment(before)?, format!("GPU stream {stream:?}"));
                tracer.add(Span { track, name, detail, start, duration: moment(after)? - start });
            }
        }
        if tracer.is_recording() {
            let mark = self.driver.mark(StreamId::Main)?;
            self.driver.seconds_between(&mark, &mark)?;
            self.trace.replace(Some(Trace {
                tracer,
                origin: (mark, Instant::now()),
                pieces: Vec::new(),
            }));
        }
        Ok(())
    }

    fn time<T>(
        &self,
        stream: StreamId,
        describe: impl FnOnce() -> [String; 2],
        queue: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut trace = self.trace.borrow_mut();
        let Some(trace) = trace.as_mut().filter(|_| !self.is_paused.get()) else { return queue() };
        let (description, before) = (describe(), self.driver.mark(stream)?);
        let queued = queue()?;
        trace.pieces.push((stream, description, [before, self.driver.mark(stream)?]));
        Ok(queued)
    }
}

fn of_floats(name: &str, count: usize) -> [String; 2] {
    [name.into(), format!("{count} floats")]
}

impl Driver for Timed {
    fn launch(&self, stream: StreamId, launch: &Launch) -> Result<()> {
        let Launch { kernel, blocks: [across, down], threads, .. } = launch;
        let describe = || [kernel.clone(), format!("{across}×{down} blocks of {threads} threads")];
        self.time(stream, describe, || self.driver.launch(stream, launch))
    }

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()> {
        let describe = || {
            let ProductShape { form, left, right, output, .. } = product.shape;
            let shapes = [left, right, output].map(|it| format!("{}×{}", it.rows, it.columns));
            [format!("{form:?}Product"), shapes.join(", ")]
        };
        self.time(stream, describe, || self.driver.multiply(stream, product))
    }

    fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        let describe = || of_floats("All-reduce", count);
        self.time(StreamId::Network, describe, || self.driver.all_reduce(floats, count))
    }

    fn exchange(&self, sends: &[Transfer], receives: &[Transfer]) -> Result<()> {
        let describe = || of_floats("Exchange", sends.iter().map(|send| send.count).sum());
        self.time(StreamId::Network, describe, || self.driver.exchange(sends, receives))
    }

    fn start_download(&self, floats: Address, count: usize) -> Result<Box<dyn Download>> {
        let describe = || of_floats("Download", count);
        self.time(StreamId::Network, describe, || self.driver.start_download(floats, count))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.driver.allocate(bytes)
    }

    fn upload(&self, bytes: &[u8], to: Address) -> Result<()> {
        self.driver.upload(bytes, to)
    }

    fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.driver.download(from, bytes)
    }

    fn post(&self, from: Address, bytes: usize) -> Result<()> {
        self.driver.post(from, bytes)
    }

    fn collect(&self, bytes: &mut [u8]) -> Result<()> {
        self.driver.collect(bytes)
    }

    fn algorithms(&self, shape: &ProductShape) -> Result<usize> {
        self.driver.algorithms(shape)
    }

    fn topology(&self) -> Topology {
        self.driver.topology()
    }

    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()> {
        self.driver.wait(stream, other)
    }

    fn mark(&self, stream: StreamId) -> Result<Mark> {
        self.driver.mark(stream)
    }

    fn seconds_between(&self, from: &Mark, to: &Mark) -> Result<f64> {
        self.driver.seconds_between(from, to)
    }

    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>> {
        self.driver.capture(work)
    }
}
