//! The emulator as a [`Driver`]. As with CUDA, its calls only queue work.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use mmt_ops::Result;
use mmt_ops::gpu::{
    Address, Allocation, Download, Driver, Graph, Launch, Mark, MatrixProduct, ProductShape,
    StreamId, Topology, Transfer,
};

use crate::device::{Device, Work};
use crate::graph::{Command, Recording};
use crate::group::Member;
use crate::product::ALGORITHMS;
use crate::streams::{Clock, Queue};

#[derive(Default)]
pub struct Emulator {
    pub(crate) device: Rc<Device>,
    pub(crate) capture: RefCell<Option<Vec<Command>>>,
    pub(crate) posted: RefCell<VecDeque<Promise<Vec<u8>>>>,
    pub(crate) member: Option<Rc<Member>>,
    pub(crate) has_algorithms: bool,
    pub(crate) lost_waits: Option<(StreamId, StreamId)>,
    pub(crate) allocations: Cell<usize>,
    pub(crate) downloads: Cell<usize>,
    pub(crate) saved_floats: Cell<usize>,
}

/// What some queued work will give.
pub(crate) struct Promise<T> {
    clock: Clock,
    result: Rc<RefCell<Option<T>>>,
}

impl<T: Clone> Promise<T> {
    /// Makes the host wait for the work.
    pub fn wait(&self, device: &Device) -> T {
        device.wait_until(self.clock);
        self.result.borrow().clone().expect("the work has run")
    }
}

impl Emulator {
    /// Queues work that no graph may hold. It reaches memory through [`Device::read`] and
    /// [`Device::write`].
    pub(crate) fn later<T: 'static>(
        &self,
        stream: StreamId,
        name: &'static str,
        work: impl Fn(&Device) -> T + 'static,
    ) -> Promise<T> {
        assert!(self.capture.borrow().is_none(), "only launches and products may be captured");
        let result = Rc::new(RefCell::new(None));
        let slot = result.clone();
        let work = Rc::new(move |device: &Device| _ = slot.replace(Some(work(device))));
        Promise { clock: self.device.give(Queue::of(stream), Work::Other(name, work)), result }
    }

    fn queue(&self, command: Command) -> Result<()> {
        match &mut *self.capture.borrow_mut() {
            Some(commands) => commands.push(command),
            None => command.obey(&self.device, Queue::of),
        }
        Ok(())
    }
}

struct Downloaded(Vec<f32>);

impl Download for Downloaded {
    fn finish(self: Box<Self>, values: &mut [f32]) -> Result<()> {
        values[..self.0.len()].copy_from_slice(&self.0);
        Ok(())
    }
}

// SAFETY, of each `read` and `write`: a driver's caller vouches for all addresses.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Driver for Emulator {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.allocations.update(|count| count + 1);
        Ok(Box::new(self.device.allocate(bytes)))
    }

    fn upload(&self, bytes: &[u8], to: Address) -> Result<()> {
        let bytes = bytes.to_vec();
        self.later(StreamId::Main, "an upload", move |device| {
            unsafe { device.write(to, bytes.len()) }.copy_from_slice(&bytes)
        });
        Ok(())
    }

    fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.downloads.update(|count| count + 1);
        let count = bytes.len();
        let copy = move |device: &Device| unsafe { device.read::<u8>(from, count) }.to_vec();
        bytes.copy_from_slice(&self.later(StreamId::Main, "a download", copy).wait(&self.device));
        Ok(())
    }

    fn post(&self, from: Address, bytes: usize) -> Result<()> {
        assert!(self.posted.borrow().len() < 4, "too many downloads under way");
        let copy = move |device: &Device| unsafe { device.read::<u8>(from, bytes) }.to_vec();
        let posted = self.later(StreamId::Main, "a posted download", copy);
        self.posted.borrow_mut().push_back(posted);
        Ok(())
    }

    fn collect(&self, bytes: &mut [u8]) -> Result<()> {
        let oldest = self.posted.borrow_mut().pop_front().expect("a posted download");
        bytes.copy_from_slice(&oldest.wait(&self.device));
        Ok(())
    }

    fn launch(&self, stream: StreamId, launch: &Launch) -> Result<()> {
        self.queue(Command::Run(stream, Work::Kernel(launch.clone())))
    }

    fn algorithms(&self, shape: &ProductShape) -> Result<usize> {
        Ok(if self.has_algorithms { ALGORITHMS } else { usize::from(!shape.signs) })
    }

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()> {
        assert!(
            matches!(stream, StreamId::Main | StreamId::Weights),
            "{stream:?} has no workspace"
        );
        self.queue(Command::Run(stream, Work::Product(*product)))
    }

    fn topology(&self) -> Topology {
        self.member.as_ref().map_or_else(Topology::alone, |member| member.topology.clone())
    }

    fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        let member = self.member.clone().expect("a group");
        self.later(StreamId::Network, "an all-reduce", move |device| {
            member.all_reduce(unsafe { device.write(floats, count) })
        });
        Ok(())
    }

    fn exchange(&self, sends: &[Transfer], receives: &[Transfer]) -> Result<()> {
        let (member, sends, receives) =
            (self.member.clone().expect("a group"), sends.to_vec(), receives.to_vec());
        self.later(StreamId::Network, "an exchange", move |device| {
            member.exchange(
                sends.iter().map(|it| (it.peer, unsafe { device.read(it.floats, it.count) })),
                receives.iter().map(|it| (it.peer, unsafe { device.write(it.floats, it.count) })),
            )
        });
        Ok(())
    }

    fn start_download(&self, floats: Address, count: usize) -> Result<Box<dyn Download>> {
        self.saved_floats.update(|saved| saved + count);
        let copy = move |device: &Device| unsafe { device.read::<f32>(floats, count) }.to_vec();
        let Promise { clock, result } = self.later(StreamId::Network, "a saving", copy);
        // No other thread can run the device. The host has not waited, so a race with it still shows.
        self.device.run_until(clock);
        Ok(Box::new(Downloaded(result.take().expect("the work has run"))))
    }

    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()> {
        if self.lost_waits == Some((stream, other)) {
            return Ok(());
        }
        self.queue(Command::Wait { stream, other })
    }

    fn mark(&self, stream: StreamId) -> Result<Mark> {
        Ok(Mark(Box::new(self.later(stream, "a mark", |device| device.seconds.get()))))
    }

    fn seconds_between(&self, from: &Mark, to: &Mark) -> Result<f64> {
        let [from, to] = [from, to].map(|mark| {
            mark.0.downcast_ref::<Promise<f64>>().expect("this driver's mark").wait(&self.device)
        });
        Ok(to - from)
    }

    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>> {
        self.capture.replace(Some(Vec::new()));
        work()?;
        let commands = self.capture.take().expect("captures do not nest");
        Ok(Box::new(Recording::new(self.device.clone(), commands)))
    }
}
