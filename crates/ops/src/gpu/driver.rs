//! All that the fused GPU engine asks of a device.

use crate::{Precision, Result};

pub use crate::program::Form;

/// A place in device memory. Zero is null.
pub type Address = u64;

/// A queue of work. Different streams run side by side, unless one waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamId {
    /// The forward pass, the chain of the backward pass, copies and the update.
    Main,
    /// Weight gradients, which nothing needs before the update.
    Weights,
    /// Bias gradients, likewise.
    Biases,
    /// All-reduces.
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

    fn multiply(&self, stream: StreamId, product: &MatrixProduct) -> Result<()>;

    /// Sums `count` floats in place over all ranks, on [`StreamId::Network`].
    fn all_reduce(&self, floats: Address, count: usize) -> Result<()>;

    /// Holds `stream`'s later work until all that `other` has been given is done.
    fn wait(&self, stream: StreamId, other: StreamId) -> Result<()>;

    /// Records, and does not run, the launches, products and waits that `work` queues. These must
    /// start from the main stream and end in it.
    fn capture(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Box<dyn Graph>>;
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

/// output = activation(product + bias), added to what is there if `accumulate`. Sums are f32.
#[derive(Clone, Copy, Debug)]
pub struct MatrixProduct {
    pub shape: ProductShape,
    pub left: Address,
    pub right: Address,
    pub output: Address,
    pub bias: Address,
    pub accumulate: bool,
}

/// What decides a product's algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProductShape {
    pub form: Form,
    pub left: Operand,
    pub right: Operand,
    /// A bias has its type.
    pub output: Operand,
    pub bias: bool,
    pub relu: bool,
}

/// A row-major matrix whose rows start at multiples of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
    pub precision: Precision,
}
