//! A GPU on the host, for tests: the real kernel sources and the real engine, with no driver.
//!
//! By default, the gradients' streams run as late as they may, and the others as early.
//! [`Emulator::scheduled`] draws another order from a seed, and [`Emulator::watched`] finds the
//! races that any order could show. The first launch compiles the kernels with the C++ compiler `c++`.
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

mod compile;
mod device;
mod driver;
mod graph;
mod group;
mod kernels;
mod product;
mod schedule;
mod streams;
mod watch;

use std::collections::BTreeMap;

pub use driver::Emulator;
pub use group::{Member, group, group_on_nodes};
use mmt_ops::gpu::StreamId;
use schedule::Schedule;
use watch::Watch;

/// How often an emulator has done some things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub allocations: usize,
    /// Those that make the host wait.
    pub downloads: usize,
    /// The floats of the downloads that do not.
    pub saved_floats: usize,
    pub replays: usize,
}

impl Emulator {
    pub fn in_group(member: Member) -> Self {
        Self::default().joining(member)
    }

    /// An emulator whose streams, blocks, warps and lanes run in an order drawn from `seed`.
    pub fn scheduled(seed: u64) -> Self {
        let emulator = Self::default();
        emulator.device.schedule.replace(Schedule::seeded(seed));
        emulator
    }

    pub fn joining(self, member: Member) -> Self {
        Self { member: Some(member.into()), ..self }
    }

    /// Panics at a race between two streams or two blocks, and at an access outside of every
    /// allocation. That takes much time and memory, so it suits only tiny models.
    pub fn watched(self) -> Self {
        self.device.watch.replace(Some(Watch::default()));
        self
    }

    /// Offers several algorithms for each product, of which some give other bits than the first, and
    /// the epilogues for a ReLU's signs. The schedule decides how long they take.
    pub fn with_algorithms(self) -> Self {
        Self { has_algorithms: true, ..self }
    }

    /// A faulty GPU, on which the work whose name begins with `start` does nothing. The names are
    /// those of the kernels, `product` and `batched product`.
    pub fn skipping(self, start: &'static str) -> Self {
        self.device.skipped.set(Some(start));
        self
    }

    /// A faulty GPU, on which `stream` never waits for `other`.
    pub fn without_waits(self, stream: StreamId, other: StreamId) -> Self {
        Self { lost_waits: Some((stream, other)), ..self }
    }

    pub fn counts(&self) -> Counts {
        Counts {
            allocations: self.allocations.get(),
            downloads: self.downloads.get(),
            saved_floats: self.saved_floats.get(),
            replays: self.device.replays.get(),
        }
    }

    /// Gives how many kernels and products of each name have run since the last call.
    pub fn take_launches(&self) -> BTreeMap<String, usize> {
        self.device.launches.take()
    }

    /// How many products have run by another algorithm than the first.
    pub fn tuned_products(&self) -> usize {
        self.device.tuned_products.get()
    }
}
