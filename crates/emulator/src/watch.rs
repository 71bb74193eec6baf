//! Finds races: two accesses to the same memory, one of them a write, that nothing puts in order.
//!
//! It reasons from the waits and not from the order in which work happened to run. So a run
//! without a fault shows that every schedule of these streams and blocks gives the same bits.

use mmt_ops::gpu::Address;

use crate::streams::{QUEUES, Turn};

/// The smallest thing that a kernel writes is a bf16.
const CELL_BYTES: usize = 2;
/// Stands for the block if several have read a cell.
const MANY: u32 = u32::MAX;

/// The number of a piece of work, from 1 on, in the high half, and its block in the low half.
type Access = u64;
/// The last write, and then each queue's last read.
type Cell = [Access; 1 + QUEUES];

#[derive(Default)]
pub(crate) struct Watch {
    /// They are in the order of their addresses.
    allocations: Vec<(Address, Vec<Cell>)>,
    /// All work so far. The last is running.
    history: Vec<(String, Turn)>,
    block: u32,
    fault: Option<String>,
}

impl Watch {
    pub fn add(&mut self, address: Address, bytes: usize) {
        let place = self.allocations.partition_point(|(start, _)| *start < address);
        self.allocations
            .insert(place, (address, vec![[0; 1 + QUEUES]; bytes.div_ceil(CELL_BYTES)]));
    }

    pub fn remove(&mut self, address: Address) {
        self.allocations.retain(|(start, _)| *start != address);
    }

    pub fn begin(&mut self, name: &str, turn: Turn) {
        self.history.push((name.into(), turn));
        self.block = 0;
    }

    pub fn enter_block(&mut self, block: u32) {
        self.block = block;
    }

    /// Panics if the work was at fault. That cannot happen sooner, in the middle of a kernel.
    pub fn end(&mut self) {
        if let Some(fault) = self.fault.take() {
            panic!("{fault}");
        }
    }

    pub fn touch(&mut self, address: Address, bytes: usize, writes: bool) {
        if self.fault.is_none() && bytes > 0 {
            self.fault = self.check(address, bytes, writes).err();
        }
    }

    fn check(&mut self, address: Address, bytes: usize, writes: bool) -> Result<(), String> {
        let Self { allocations, history, block, .. } = self;
        let (work, (name, turn)) = (history.len(), &history[history.len() - 1]);
        let verb = if writes { "writes" } else { "reads" };
        let place = allocations.partition_point(|(start, _)| *start <= address).checked_sub(1);
        let cells = place.and_then(|place| {
            let (start, cells) = &mut allocations[place];
            let first = (address - *start) as usize;
            cells.get_mut(first / CELL_BYTES..(first + bytes).div_ceil(CELL_BYTES))
        });
        let cells = cells.ok_or_else(|| format!("{name} {verb} outside of every allocation"))?;

        let by = |block: u32| ((work as Access) << 32) | Access::from(block);
        let (own, mut ordered) = (by(*block), 0);
        for cell in cells {
            for &earlier in &cell[..if writes { cell.len() } else { 1 }] {
                if [0, own, ordered].contains(&earlier) {
                    continue;
                }
                let other = (earlier >> 32) as usize;
                if other == work {
                    return Err(format!("a race: one block of {name} {verb} what another uses"));
                }
                let (other, its_turn) = &history[other - 1];
                if !turn.clock.follows(*its_turn) {
                    return Err(format!(
                        "a race: {name} {verb} what {other} uses, and does not wait for it"
                    ));
                }
                ordered = earlier;
            }
            let last = &mut cell[if writes { 0 } else { 1 + turn.queue.0 }];
            *last = if *last != own && (*last >> 32) as usize == work { by(MANY) } else { own };
        }
        Ok(())
    }
}
