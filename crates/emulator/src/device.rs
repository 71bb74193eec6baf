//! Runs the queued work, in the order that the schedule picks.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::{mem, slice, thread};

use mmt_ops::gpu::{Address, Allocation, Launch, MatrixProduct, StreamId};

use crate::schedule::Schedule;
use crate::streams::{Clock, Queue, Streams, Turn};
use crate::watch::Watch;
use crate::{kernels, product};

#[derive(Clone)]
pub(crate) enum Work {
    Kernel(Launch),
    Product(MatrixProduct),
    /// A copy, a transfer or the like, with its name.
    Other(&'static str, Rc<dyn Fn(&Device)>),
}

impl Work {
    pub fn name(&self) -> &str {
        match self {
            Self::Kernel(launch) => &launch.kernel,
            Self::Product(product) if product.shape.batch > 1 => "batched product",
            Self::Product(_) => "product",
            Self::Other(name, _) => name,
        }
    }
}

#[derive(Default)]
pub(crate) struct Device {
    pub streams: RefCell<Streams<Work>>,
    pub schedule: RefCell<Schedule>,
    pub watch: RefCell<Option<Watch>>,
    /// The names of the kernels and products that do nothing begin with this.
    pub skipped: Cell<Option<&'static str>>,
    /// How many kernels and products of each name have had their turn.
    pub launches: RefCell<BTreeMap<String, usize>>,
    /// How many products have run by another algorithm than the first.
    pub tuned_products: Cell<usize>,
    pub replays: Cell<usize>,
    pub seconds: Cell<f64>,
}

impl Device {
    /// Gives the time at which the work will have run.
    pub fn give(&self, queue: Queue, work: Work) -> Clock {
        let clock = self.streams.borrow_mut().push(queue, work);
        if self.schedule.borrow_mut().runs_at_once(queue) {
            self.run_until(clock);
        }
        clock
    }

    /// Makes the host wait.
    pub fn wait_until(&self, goal: Clock) {
        self.run_until(goal);
        self.streams.borrow_mut().host_waited(goal);
    }

    /// Device memory, for the work that is running.
    ///
    /// # Safety
    /// `address` holds `count` items, and the slice ends with the work.
    pub unsafe fn read<'a, T>(&self, address: Address, count: usize) -> &'a [T] {
        self.watching(|watch| watch.touch(address, count * size_of::<T>(), false));
        // SAFETY: the caller vouches for the memory.
        if count == 0 { &[] } else { unsafe { slice::from_raw_parts(address as *const T, count) } }
    }

    /// # Safety
    /// As for [`Self::read`].
    pub unsafe fn write<'a, T>(&self, address: Address, count: usize) -> &'a mut [T] {
        self.watching(|watch| watch.touch(address, count * size_of::<T>(), true));
        if count == 0 {
            return &mut [];
        }
        // SAFETY: the caller vouches for the memory.
        unsafe { slice::from_raw_parts_mut(address as *mut T, count) }
    }

    pub fn allocate(self: &Rc<Self>, bytes: usize) -> Memory {
        // Zeroed pages that nothing touches take no room.
        let mut cells = vec![0; bytes.div_ceil(16)];
        let memory =
            Memory { address: cells.as_mut_ptr() as Address, bytes, cells, device: self.clone() };
        self.watching(|watch| watch.add(memory.address, bytes));
        memory.claim("an allocation");
        memory
    }

    pub fn run_until(&self, goal: Clock) {
        let next = || self.streams.borrow_mut().next(goal, &mut self.schedule.borrow_mut());
        while let Some((turn, work)) = next() {
            self.run(turn, &work);
        }
    }

    fn run(&self, turn: Turn, work: &Work) {
        if !matches!(work, Work::Other(..)) {
            *self.launches.borrow_mut().entry(work.name().into()).or_default() += 1;
            self.seconds.update(|seconds| seconds + self.schedule.borrow_mut().seconds());
            if self.skipped.get().is_some_and(|start| work.name().starts_with(start)) {
                return;
            }
        }
        self.watching(|watch| watch.begin(work.name(), turn));
        match work {
            Work::Kernel(launch) => {
                let (mut schedule, mut watch) =
                    (self.schedule.borrow_mut(), self.watch.borrow_mut());
                // SAFETY: a driver's caller vouches for all addresses.
                unsafe { kernels::run(launch, &mut schedule, watch.as_mut()) };
            }
            Work::Product(product) => {
                self.tuned_products.update(|count| count + usize::from(product.algorithm > 0));
                self.watching(|watch| {
                    product::accesses(product, |address, bytes, writes| {
                        watch.touch(address, bytes, writes)
                    });
                });
                // SAFETY: as above.
                unsafe { product::multiply(product) };
            }
            Work::Other(_, work) => work(self),
        }
        self.watching(Watch::end);
    }

    fn watching(&self, look: impl FnOnce(&mut Watch)) {
        if let Some(watch) = &mut *self.watch.borrow_mut() {
            look(watch);
        }
    }
}

pub(crate) struct Memory {
    address: Address,
    bytes: usize,
    /// These are aligned for the widest load.
    cells: Vec<u128>,
    device: Rc<Device>,
}

impl Memory {
    /// Zeroing and freeing happen on the main stream, and count as writes.
    fn claim(&self, name: &'static str) {
        let (address, bytes) = (self.address, self.bytes);
        let work =
            move |device: &Device| device.watching(|watch| watch.touch(address, bytes, true));
        self.device.give(Queue::of(StreamId::Main), Work::Other(name, Rc::new(work)));
    }
}

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if thread::panicking() {
            // Pending work may still name it.
            return mem::forget(mem::take(&mut self.cells));
        }
        self.claim("a release");
        let end = self.device.streams.borrow().end();
        self.device.run_until(end);
        self.device.watching(|watch| watch.remove(self.address));
    }
}
