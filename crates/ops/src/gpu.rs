//! The fused GPU back end, written against a [`Driver`] so that tests can run it on the host.

mod buckets;
mod buffers;
mod driver;
mod engine;
mod graphs;
mod launches;
mod lowering;
mod optimizer;
mod products;
mod route;
mod shares;
mod state;
mod streams;
mod sums;
mod timed;
mod tuning;
mod update;

use std::rc::Rc;

pub use driver::{
    Address, Allocation, Download, Driver, Form, Graph, Launch, Mark, MatrixProduct, Operand,
    ProductShape, StreamId, Topology, Transfer,
};

use crate::compare::{Comparison, Difference};
use crate::{Engine, Error, Layout, Precision, Result};
use engine::GpuEngine;

/// The sizes of attention head that `kernels/all.cu` compiles.
pub const HEAD_SIZES: [usize; 4] = [16, 32, 64, 128];
/// The widest row that the normalisation kernels hold in registers.
pub const MAX_WIDTH: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub precision: Precision,
    /// Whether steps replay as graphs.
    pub graphs: bool,
    /// Whether the driver has other ranks to sum with.
    pub reduces: bool,
}

/// An engine whose kernels have just agreed with the reference, at this model's width, heads and
/// rank of adapters.
pub fn open(
    layout: &Layout,
    driver: Rc<dyn Driver>,
    settings: Settings,
) -> Result<Box<dyn Engine>> {
    let engine = open_untried(layout, driver.clone(), settings)?;
    let head_size = layout.head_size();
    let (heads, precision) = (layout.width().div_ceil(head_size), settings.precision);
    let comparison = Comparison { seed: 1, heads, head_size, longest_row: 40, precision };
    let rank = layout.adapters().first().map(|adapter| adapter.down.rows);
    let differences = comparison.run_with_adapters(rank, |layout| {
        open_untried(layout, driver, Settings { reduces: false, ..settings })
    })?;
    match differences.iter().find(|difference| !difference.passes()) {
        Some(worst) => {
            let Difference { operation, error, tolerance } = worst;
            Err(Error::Mismatch(format!(
                "{operation} is off by {error:.1e}, where rounding explains {tolerance:.1e}"
            )))
        }
        None => Ok(engine),
    }
}

/// An engine that is yet to pass a [`Comparison`].
pub fn open_untried(
    layout: &Layout,
    driver: Rc<dyn Driver>,
    settings: Settings,
) -> Result<Box<dyn Engine>> {
    let (width, head_size) = (layout.width(), layout.head_size());
    // Kernels move eight elements of a row at once, but read a table of positions one at a time.
    // Only products read an adapter.
    let ragged = layout.params().find(|&(_, param)| {
        param.rows > 1
            && !param.columns.is_multiple_of(8)
            && !layout.is_position_table(param)
            && !layout.adapters().iter().any(|adapter| adapter.up == param)
    });
    let cause = if !HEAD_SIZES.contains(&head_size) {
        format!("the size of a head is {head_size}, and on a GPU must be one of {HEAD_SIZES:?}")
    } else if width > MAX_WIDTH {
        format!("the width is {width}, and on a GPU at most {MAX_WIDTH}")
    } else if let Some((name, param)) = ragged {
        format!("{name} is {} wide, which is not a multiple of 8", param.columns)
    } else {
        return Ok(Box::new(GpuEngine::new(layout, driver, settings)?));
    };
    Err(Error::Unsupported(cause))
}
