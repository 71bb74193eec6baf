//! A GPU on the host, for tests: the real kernel sources and the real engine, with no driver.
//!
//! It takes the schedule most likely to expose a missing wait. Weight and bias gradients run as
//! late as they may, and all-reduces as early.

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
use mmt_ops::gpu::{Address, Allocation, Driver, Graph, Lane, Launch, MatrixProduct};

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
    /// What the side lanes have put off.
    backlogs: RefCell<[Vec<Work>; Lane::COUNT]>,
    replays: Cell<usize>,
}

#[derive(Clone)]
enum Command {
    Run(Lane, Work),
    Wait { lane: Lane, other: Lane },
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
            Command::Run(Lane::Main, work) => work.run(),
            Command::Run(lane, work) => backlogs[lane as usize].push(work),
            Command::Wait { lane: Lane::Main, other } => {
                backlogs[other as usize].drain(..).for_each(Work::run)
            }
            Command::Wait { other, .. } => {
                assert_eq!(other, Lane::Main, "side lanes wait only for the main one")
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

    fn launch(&self, lane: Lane, launch: &Launch) -> Result<()> {
        self.queue(Command::Run(lane, Work::Kernel(launch.clone())))
    }

    fn multiply(&self, lane: Lane, product: &MatrixProduct) -> Result<()> {
        self.queue(Command::Run(lane, Work::Product(*product)))
    }

    fn all_reduce(&self, floats: Address, count: usize) -> Result<()> {
        self.member.as_ref().expect("a group").all_reduce(unsafe { self.memory(floats, count) });
        Ok(())
    }

    fn wait(&self, lane: Lane, other: Lane) -> Result<()> {
        self.queue(Command::Wait { lane, other })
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
            "a graph ends in the main lane"
        );
        Ok(())
    }
}
