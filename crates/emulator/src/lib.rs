//! A GPU on the host, for tests: the real kernel sources and the real engine, with no driver.
//!
//! It takes the schedule most likely to expose a missing wait. Weight and bias gradients run as
//! late as they may, and all-reduces as early. The first kernel launch compiles the kernels with
//! the C++ compiler `c++`.
//!
//! ```
//! use std::rc::Rc;
//!
//! use mmt_ops::{Layout, Part, Precision, gpu};
//!
//! let mut layout = Layout::new(16, 16);
//! layout.add("words", 10, 16);
//! let emulator = Rc::new(mmt_emulator::Emulator::default());
//! let settings = gpu::Settings { precision: Precision::F32, graphs: true, reduces: false };
//! let mut engine = gpu::open_untried(&layout, emulator.clone(), settings)?;
//!
//! let weights = vec![0.5; layout.size()];
//! engine.load(Part::Weights, &weights)?;
//! assert_eq!(engine.save(Part::Weights)?, weights);
//! assert_eq!(emulator.counts().downloads, 1);
//! # Ok::<(), mmt_ops::Error>(())
//! ```

#![allow(unsafe_code)]

mod group;
mod kernels;
mod product;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::slice;

pub use group::{Member, group};
use mmt_ops::Result;
use mmt_ops::gpu::{Address, Allocation, Driver, Graph, Launch, MatrixProduct, StreamId};

#[derive(Default)]
pub struct Emulator {
    device: Rc<Device>,
    capture: RefCell<Option<Vec<Command>>>,
    posted: RefCell<VecDeque<Vec<u8>>>,
    member: Option<Member>,
    allocations: Cell<usize>,
    downloads: Cell<usize>,
}

/// How often an emulator has done some things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub allocations: usize,
    /// Those that make the host wait.
    pub downloads: usize,
    pub replays: usize,
}

#[derive(Default)]
struct Device {
    /// What the side streams have put off.
    backlogs: RefCell<[Vec<Work>; StreamId::COUNT]>,
    replays: Cell<usize>,
}

#[derive(Clone)]
enum Command {
    Run(StreamId, Work),
    Wait { stream: StreamId, other: StreamId },
}

#[derive(Clone)]
enum Work {
    Kernel(Launch),
    Product(MatrixProduct),
}

impl Emulator {
    pub fn in_group(member: Member) -> Self {
        Self { member: Some(member), ..Self::default() }
    }

    pub fn counts(&self) -> Counts {
        Counts {
            allocations: self.allocations.get(),
            downloads: self.downloads.get(),
            replays: self.device.replays.get(),
        }
    }

    fn queue(&self, command: Command) -> Result<()> {
        match &mut *self.capture.borrow_mut() {
            Some(commands) => commands.push(command),
            None => self.device.obey(command),
        }
        Ok(())
    }

    /// Device memory, for a call that no graph may hold.
    ///
    /// # Safety
    /// `address` holds `count` items, and no work runs while the slice lives.
    unsafe fn memory<'a, T>(&self, address: Address, count: usize) -> &'a mut [T] {
        assert!(self.capture.borrow().is_none(), "only launches and products may be captured");
        if count == 0 {
            return &mut [];
        }
        // SAFETY: the caller vouches for the memory.
        unsafe { slice::from_raw_parts_mut(address as *mut T, count) }
    }
}

impl Device {
    fn obey(&self, command: Command) {
        let mut backlogs = self.backlogs.borrow_mut();
        match command {
            Command::Run(StreamId::Main, work) => work.run(),
            Command::Run(stream, work) => backlogs[stream as usize].push(work),
            Command::Wait { stream: StreamId::Main, other } => {
                backlogs[other as usize].drain(..).for_each(Work::run)
            }
            Command::Wait { other, .. } => {
                assert_eq!(other, StreamId::Main, "side streams wait only for the main one")
            }
        }
    }
}

impl Work {
    fn run(self) {
        // SAFETY: a driver's caller vouches for all addresses.
        unsafe {
            match self {
                Self::Kernel(launch) => kernels::run(&launch),
                Self::Product(product) => product::multiply(&product),
            }
        }
    }
}

// SAFETY, of each call of `memory`: a driver's caller vouches for all addresses.
#[allow(clippy::undocumented_unsafe_blocks)]
impl Driver for Emulator {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        self.allocations.update(|count| count + 1);
        Ok(Box::new(Memory(vec![Cell::new(0); bytes.div_ceil(16)])))
    }

    fn upload(&self, bytes: &[u8], to: Address) -> Result<()> {
        unsafe { self.memory(to, bytes.len()) }.copy_from_slice(bytes);
        Ok(())
    }

    fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.downloads.update(|count| count + 1);
        bytes.copy_from_slice(unsafe { self.memory(from, bytes.len()) });
        Ok(())
    }

    fn post(&self, from: Address, bytes: usize) -> Result<()> {
        assert!(self.posted.borrow().len() < 4, "too many downloads under way");
        self.posted.borrow_mut().push_back(unsafe { self.memory(from, bytes) }.to_vec());
        Ok(())
    }

    fn collect(&self, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self.posted.borrow_mut().pop_front().expect("a posted download"));
        Ok(())
    }

    fn launch(&self, stream: StreamId, launch: &Launch) -> Result<()> {
        self.queue(Command::Run(stream, Work::Kernel(launch.clone())))
    }

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()> {
        self.queue(Command::Run(stream, Work::Product(*product)))
    }

    fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        self.member.as_ref().expect("a group").all_reduce(unsafe { self.memory(floats, count) });
        Ok(())
    }

    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()> {
        self.queue(Command::Wait { stream, other })
    }

    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>> {
        self.capture.replace(Some(Vec::new()));
        work()?;
        let commands = self.capture.take().expect("captures do not nest");
        Ok(Box::new(Recording { device: self.device.clone(), commands }))
    }
}

/// Aligned for the widest load.
struct Memory(Vec<Cell<u128>>);

impl Allocation for Memory {
    fn address(&self) -> Address {
        self.0.as_ptr() as Address
    }
}

/// Like a CUDA graph, it freezes its arguments.
struct Recording {
    device: Rc<Device>,
    commands: Vec<Command>,
}

impl Graph for Recording {
    fn replay(&self) -> Result<()> {
        self.device.replays.update(|count| count + 1);
        self.commands.iter().cloned().for_each(|command| self.device.obey(command));
        assert!(
            self.device.backlogs.borrow().iter().all(Vec::is_empty),
            "a graph ends in the main stream"
        );
        Ok(())
    }
}
