//! All that the fused GPU engine asks of a device.

use std::any::Any;

use crate::program::ReluProduct;
use crate::{Precision, Result};

pub use crate::program::Form;

/// A place in device memory. Zero is null.
pub type Address = u64;

/// A queue of work. Different streams run side by side, unless one waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamId {
    /// The forward pass, the chain of the backward pass, and copies.
    Main,
    /// The gradients of matrices, which nothing needs before the update.
    Weights,
    /// The gradients of vectors, and the meters, likewise.
    Biases,
    /// The sums over the shards, the update, and all that goes to other ranks or is saved.
    Network,
}

impl StreamId {
    pub const COUNT: usize = 4;
}

/// One GPU. Calls only queue work, unless they hand data back. The engine vouches that all
/// addresses lie in live allocations, and that a launch's arguments are its kernel's.
pub trait Driver {
    /// Zeroed memory, freed on the main stream when dropped.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>>;

    fn upload(&self, bytes: &[u8], to: Address) -> Result<()>;

    /// Waits for the main stream.
    fn download(&self, from: Address, bytes: &mut [u8]) -> Result<()>;

    /// Starts a small download, for [`Driver::collect`]. At most four are under way.
    fn post(&self, from: Address, bytes: usize) -> Result<()>;

    /// Waits for the oldest posted download.
    fn collect(&self, bytes: &mut [u8]) -> Result<()>;

    fn launch(&self, stream: StreamId, launch: &Launch) -> Result<()>;

    /// How many algorithms can run a product of this shape, which may be none. Each always gives
    /// the same bits, and the first is the same in every process on this kind of device.
    fn algorithms(&self, shape: &ProductShape) -> Result<usize>;

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()>;

    fn topology(&self) -> Topology;

    /// Sums `count` floats in place over all ranks, in any order, on [`StreamId::Network`].
    fn all_reduce(&self, floats: Address, count: usize) -> Result<()>;

    /// Makes all these transfers at once, on [`StreamId::Network`]. Between two ranks, the n-th send
    /// meets the n-th receive, and neither ends without the other.
    fn exchange(&self, sends: &[Transfer], receives: &[Transfer]) -> Result<()>;

    /// Starts to copy `count` floats to the host, on [`StreamId::Network`].
    fn start_download(&self, floats: Address, count: usize) -> Result<Box<dyn Download>>;

    /// Holds `stream`'s later work until all that `other` has been given is done.
    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()>;

    /// Notes the time at which `stream` has done all that it has been given. No graph may hold it.
    fn mark(&self, stream: StreamId) -> Result<Mark>;

    /// Waits for both marks, which may be of different streams.
    fn seconds_between(&self, from: &Mark, to: &Mark) -> Result<f64>;

    /// Records, and does not run, the launches, products and waits that `work` queues. These must
    /// start from the main stream and end in it.
    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>>;
}

/// A moment in a stream. Only the driver that made it can read it.
pub struct Mark(pub Box<dyn Any>);

/// A rank's place among the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    pub rank: usize,
    /// How many ranks each machine has, in the order of the ranks.
    pub nodes: Vec<usize>,
}

impl Topology {
    pub fn alone() -> Self {
        Self { rank: 0, nodes: vec![1] }
    }

    pub fn ranks(&self) -> usize {
        self.nodes.iter().sum()
    }
}

/// Floats that go to a peer or come from one, which may be the rank itself.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub peer: usize,
    pub floats: Address,
    pub count: usize,
}

pub trait Download: Send {
    /// Waits for the floats, and puts them at the start of `values`.
    fn finish(self: Box<Self>, values: &mut [f32]) -> Result<()>;
}

pub trait Allocation {
    fn address(&self) -> Address;
}

pub trait Graph {
    /// Queues the recorded work on the main stream.
    fn replay(&self) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// A name from `kernels/all.cu`.
    pub kernel: String,
    pub blocks: [u32; 2],
    pub threads: u32,
    /// The kernel's one argument, a struct.
    pub arguments: Vec<u64>,
}

/// output = activation(product + bias), or of the product and what is there. Sums are f32.
#[derive(Clone, Copy, Debug)]
pub struct MatrixProduct {
    pub shape: ProductShape,
    /// It is below [`Driver::algorithms`].
    pub algorithm: usize,
    pub left: Address,
    pub right: Address,
    pub output: Address,
    pub bias: Address,
    pub signs: Address,
}

/// What decides a product's algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductShape {
    pub form: Form,
    /// How many products of this shape run at once.
    pub batch: usize,
    pub left: Operand,
    pub right: Operand,
    /// A bias has its type.
    pub output: Operand,
    pub bias: bool,
    pub relu: bool,
    /// With a ReLU, the product also writes a bit for each output, which says whether it is above
    /// zero. Without one, it reads such bits, and zeroes the other outputs.
    pub signs: bool,
    pub accumulate: bool,
}

impl ProductShape {
    /// How many bits a row of signs takes.
    pub fn sign_stride(&self) -> usize {
        self.output.columns.next_multiple_of(ReluProduct::SIGN_BITS)
    }
}

/// A row-major matrix that starts at a multiple of 16 bytes. So do its rows, unless it is as wide
/// as an adapter's rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    /// How many elements further on the next matrix of a batch starts.
    pub step: usize,
    pub precision: Precision,
}
