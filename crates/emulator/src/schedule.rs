//! The choices that CUDA leaves to a GPU.

use mmt_ops::gpu::StreamId;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::streams::{QUEUES, Queue};

pub(crate) struct Schedule {
    /// Without it, everything runs in the order of its numbers.
    random: Option<ChaCha8Rng>,
    /// For each queue, the chance that work runs as soon as it is given, and not when it is needed.
    eagerness: [f64; QUEUES],
}

impl Default for Schedule {
    fn default() -> Self {
        let mut eagerness = [0.0; QUEUES];
        for stream in [StreamId::Main, StreamId::Network] {
            eagerness[Queue::of(stream).0] = 1.0;
        }
        Self { random: None, eagerness }
    }
}

impl Schedule {
    pub fn seeded(seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let eagerness = [(); QUEUES].map(|()| [0.0, 0.2, 1.0][random.random_range(0..3)]);
        Self { random: Some(random), eagerness }
    }

    pub fn runs_at_once(&mut self, queue: Queue) -> bool {
        let chance = self.eagerness[queue.0];
        self.random.as_mut().map_or(chance == 1.0, |random| random.random_bool(chance))
    }

    /// Picks the queue whose work runs next.
    pub fn pick(&mut self, ready: &[Queue]) -> Option<Queue> {
        self.random.as_mut().map_or(ready.first(), |random| ready.choose(random)).copied()
    }

    pub fn blocks(&mut self, count: u32) -> Vec<u32> {
        let mut blocks: Vec<u32> = (0..count).collect();
        self.random.iter_mut().for_each(|random| blocks.shuffle(random));
        blocks
    }

    /// The order of a block's warps and lanes, as `host.h` reads it.
    pub fn turns(&mut self) -> u32 {
        self.random.as_mut().map_or(0, |random| random.random())
    }

    /// How long a piece of work takes.
    pub fn seconds(&mut self) -> f64 {
        1e-6 * self.random.as_mut().map_or(1.0, |random| random.random_range(0.1..10.0))
    }
}
