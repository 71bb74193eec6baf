//! Remembers runs of calls as graphs, which a device replays for the price of one launch.

use std::collections::HashMap;

use super::{Driver, Graph};
use crate::Result;
use crate::program::Call;

/// Runs beyond this many are queued call by call, which bounds the memory that graphs take.
const MOST_RUNS: usize = 4096;

/// Must be emptied whenever a buffer moves.
#[derive(Default)]
pub(super) struct Graphs {
    /// A run is captured the second time that it comes, as a rare shape would not repay it.
    seen: HashMap<Vec<Call>, Option<Box<dyn Graph>>>,
}

impl Graphs {
    /// Runs `calls`, which `queue` queues one by one.
    pub fn run(
        &mut self,
        driver: &dyn Driver,
        calls: &[Call],
        mut queue: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        match self.seen.get_mut(calls) {
            Some(Some(graph)) => graph.replay(),
            Some(slot) => slot.insert(driver.capture(&mut queue)?).replay(),
            None => {
                if self.seen.len() < MOST_RUNS {
                    self.seen.insert(calls.to_vec(), None);
                }
                queue()
            }
        }
    }
}
