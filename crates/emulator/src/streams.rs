//! The work that is yet to run, and what each piece must wait for.

use std::collections::VecDeque;

use mmt_ops::gpu::StreamId;

use crate::schedule::Schedule;

pub(crate) const QUEUES: usize = 2 * StreamId::COUNT;

/// A stream, or a branch of a graph. A branch is not ordered with the stream that it was captured on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Queue(pub usize);

impl Queue {
    pub fn of(stream: StreamId) -> Self {
        Self(stream as usize)
    }

    pub fn in_graph(stream: StreamId) -> Self {
        Self(stream as usize + if stream == StreamId::Main { 0 } else { StreamId::COUNT })
    }
}

/// A vector clock: how many pieces of work of each queue are sure to have run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clock([u32; QUEUES]);

impl Clock {
    fn join(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.max(*own));
    }

    /// Whether `turn` is sure to have run.
    pub fn follows(&self, turn: Turn) -> bool {
        self.0[turn.queue.0] >= turn.clock.0[turn.queue.0]
    }
}

/// A piece of work's place in the order. Its clock counts the work itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn {
    pub queue: Queue,
    pub clock: Clock,
}

pub(crate) struct Streams<W> {
    pending: [VecDeque<(Turn, W)>; QUEUES],
    /// What the next work of each queue follows.
    clocks: [Clock; QUEUES],
    /// What the host has waited for, which all later work follows.
    host: Clock,
    done: Clock,
}

impl<W> Default for Streams<W> {
    fn default() -> Self {
        let (pending, clocks, host, done) = Default::default();
        Self { pending, clocks, host, done }
    }
}

impl<W> Streams<W> {
    pub fn push(&mut self, queue: Queue, work: W) -> Clock {
        let clock = &mut self.clocks[queue.0];
        clock.join(self.host);
        clock.0[queue.0] += 1;
        self.pending[queue.0].push_back((Turn { queue, clock: *clock }, work));
        *clock
    }

    pub fn wait(&mut self, queue: Queue, other: Queue) {
        let other = self.clocks[other.0];
        self.clocks[queue.0].join(other);
    }

    pub fn host_waited(&mut self, clock: Clock) {
        self.host.join(clock);
    }

    /// The time at which all work has run.
    pub fn end(&self) -> Clock {
        let mut end = Clock::default();
        self.clocks.iter().for_each(|&clock| end.join(clock));
        end
    }

    /// Takes work that `goal` needs and that may run now, until it needs none.
    pub fn next(&mut self, goal: Clock, schedule: &mut Schedule) -> Option<(Turn, W)> {
        let done = self.done.0;
        let is_ready = |turn: &Turn| {
            (0..QUEUES).all(|other| other == turn.queue.0 || turn.clock.0[other] <= done[other])
        };
        let heads = self.pending.iter().filter_map(VecDeque::front).map(|(turn, _)| turn);
        let ready = heads.filter(|turn| goal.follows(**turn) && is_ready(turn));
        let queue = schedule.pick(&ready.map(|turn| turn.queue).collect::<Vec<_>>())?;
        self.done.0[queue.0] += 1;
        self.pending[queue.0].pop_front()
    }
}
