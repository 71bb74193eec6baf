//! Spreads a program's calls over the streams.

use super::buffers::Addresses;
use super::tuning::Algorithms;
use super::{Driver, MatrixProduct, ProductShape, StreamId};
use crate::Result;
use crate::program::Call;

/// Queues `calls`. The main stream ends when all of them have.
pub(super) fn queue(
    driver: &dyn Driver,
    addresses: Addresses,
    algorithms: &Algorithms,
    calls: &[Call],
    deferrable: &[bool],
) -> Result<()> {
    let mut side_streams = Vec::new();
    for (call, &deferrable) in calls.iter().zip(deferrable) {
        // One stream has the gradients of all matrices and one those of all vectors, so what is
        // added to a gradient comes in the order of the calls.
        let stream = match (call, deferrable) {
            (_, false) => StreamId::Main,
            (Call::Sums(_), true) => StreamId::Biases,
            (_, true) => StreamId::Weights,
        };
        if stream != StreamId::Main {
            driver.wait(stream, StreamId::Main)?;
            side_streams.extend((!side_streams.contains(&stream)).then_some(stream));
        }
        queue_call(driver, stream, addresses, algorithms, call)?;
    }
    side_streams.into_iter().try_for_each(|stream| driver.wait(StreamId::Main, stream))
}

fn queue_call(
    driver: &dyn Driver,
    stream: StreamId,
    addresses: Addresses,
    algorithms: &Algorithms,
    call: &Call,
) -> Result<()> {
    let Some(product) = addresses.product(call) else {
        return addresses.launch(driver, stream, call);
    };
    let product = MatrixProduct { algorithm: algorithms.chosen(&product.shape), ..product };
    let Call::ReluProduct(relu) = call else { return driver.multiply(stream, &product) };
    if let Some([forward, backward]) = algorithms.with_signs(&addresses.pair(relu)) {
        let algorithm = if relu.is_forward() { forward } else { backward };
        let (shape, signs) =
            (ProductShape { signs: true, ..product.shape }, addresses.matrix(relu.signs));
        return driver.multiply(stream, &MatrixProduct { shape, algorithm, signs, ..product });
    }
    driver.multiply(stream, &product)?;
    if relu.is_forward() {
        return Ok(());
    }
    let kernel = Call::ReluBackward { output: relu.activations, gradient: relu.product.output };
    addresses.launch(driver, stream, &kernel)
}
