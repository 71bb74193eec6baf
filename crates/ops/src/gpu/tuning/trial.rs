//! A product of made-up operands, in which any other order of the sums shows.

use crate::gpu::launches::typed;
use crate::gpu::{
    Address, Allocation, Driver, Form, Launch, MatrixProduct, Operand, ProductShape, StreamId,
};
use crate::{Error, Result};

/// A product whose operands take more is not tried.
const MOST_BYTES: usize = 1 << 30;
const REPEATS: usize = 4;
const CHECKSUM_THREADS: usize = 1 << 14;

/// The twin of `Probe::Role` in `kernels/probe.cuh`.
#[derive(Clone, Copy)]
enum Role {
    Left,
    Right,
    Added,
}

pub(super) struct Trial<'a> {
    driver: &'a dyn Driver,
    pub product: MatrixProduct,
    /// A kernel that follows the product, and counts as a part of it.
    pub then: Option<Launch>,
    output_bytes: usize,
    hashes: Address,
    _room: Box<dyn Allocation>,
}

impl<'a> Trial<'a> {
    /// Gives none if there is no room, which costs only speed.
    pub fn new(driver: &'a dyn Driver, shape: ProductShape) -> Result<Option<Self>> {
        let bias = Operand { rows: 1, step: 0, ..shape.output };
        let [left, right, output, bias_bytes] =
            [shape.left, shape.right, shape.output, bias].map(|operand| {
                let elements = (shape.batch - 1) * operand.step + operand.rows * operand.stride;
                elements * operand.precision.bytes()
            });
        let signs = usize::from(shape.relu) * shape.output.rows * shape.sign_stride() / 8;
        let sizes = [left, right, output, bias_bytes, signs].map(|size| size.next_multiple_of(256));
        let bytes = sizes.iter().sum::<usize>() + 4 * CHECKSUM_THREADS;
        if bytes > MOST_BYTES {
            return Ok(None);
        }
        let room = match driver.allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => return Ok(None),
            room => room?,
        };
        let at = |part: usize| room.address() + sizes[..part].iter().sum::<usize>() as u64;
        let (left, right, output, hashes) = (at(0), at(1), at(2), at(5));
        let product =
            MatrixProduct { shape, algorithm: 0, left, right, output, bias: at(3), signs: at(4) };
        let trial =
            Self { driver, product, then: None, output_bytes: sizes[2], hashes, _room: room };
        trial.fill(left, shape.left, Role::Left)?;
        trial.fill(right, shape.right, Role::Right)?;
        trial.fill(product.bias, bias, Role::Added)?;
        Ok(Some(trial))
    }

    /// Runs the product once, and gives a checksum of its output.
    pub fn result(&self, algorithm: usize) -> Result<Vec<u8>> {
        self.start(algorithm)?;
        self.checksum()
    }

    /// Gives the fastest of `algorithms` that has the `expected` result, and its seconds.
    pub fn fastest(
        &self,
        algorithms: impl Iterator<Item = usize>,
        expected: &[u8],
    ) -> Result<Option<(usize, f64)>> {
        let mut equal = Vec::new();
        for algorithm in algorithms {
            // One that the driver offers and then refuses is passed over.
            if self.start(algorithm).is_ok() && self.checksum()? == expected {
                equal.push((algorithm, self.seconds(algorithm)?));
            }
        }
        Ok(equal.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)))
    }

    /// Times a graph, since the host takes longer to queue a small product than a GPU to run it.
    pub fn seconds(&self, algorithm: usize) -> Result<f64> {
        let graph =
            self.driver.capture(&mut || (0..REPEATS).try_for_each(|_| self.multiply(algorithm)))?;
        // The first replay also sends the graph to the device.
        graph.replay()?;
        let start = self.driver.mark(StreamId::Main)?;
        graph.replay()?;
        self.driver.seconds_between(&start, &self.driver.mark(StreamId::Main)?)
    }

    fn fill(&self, address: Address, operand: Operand, role: Role) -> Result<()> {
        let Operand { rows, columns, stride, step, precision } = operand;
        let ProductShape { form, batch, .. } = self.product.shape;
        let down_columns = match role {
            Role::Left => form == Form::WeightGradient,
            Role::Right => form != Form::Forward,
            Role::Added => false,
        };
        let words = [rows, columns, stride, role as usize, down_columns.into()];
        for matrix in 0..if step == 0 { 1 } else { batch } {
            let launch = Launch::over(typed("probe", precision), rows * columns)
                .with([address + (matrix * step * precision.bytes()) as u64])
                .with(words.map(|word| word as u64));
            self.driver.launch(StreamId::Main, &launch)?;
        }
        Ok(())
    }

    /// Queues the product once, over the same output as for every other algorithm.
    fn start(&self, algorithm: usize) -> Result<()> {
        self.fill(self.product.output, self.product.shape.output, Role::Added)?;
        self.multiply(algorithm)
    }

    fn multiply(&self, algorithm: usize) -> Result<()> {
        self.driver.multiply(StreamId::Main, &MatrixProduct { algorithm, ..self.product })?;
        self.then.iter().try_for_each(|launch| self.driver.launch(StreamId::Main, launch))
    }

    fn checksum(&self) -> Result<Vec<u8>> {
        let runs = self.output_bytes / 16;
        let threads = runs.next_multiple_of(256).min(CHECKSUM_THREADS);
        let arguments = [self.product.output, runs as u64, self.hashes];
        self.driver.launch(StreamId::Main, &Launch::over("checksum", threads).with(arguments))?;
        let mut hashes = vec![0; 4 * threads];
        self.driver.download(self.hashes, &mut hashes)?;
        Ok(hashes)
    }
}
