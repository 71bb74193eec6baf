//! Stands in for NCCL, between threads.
//!
//! As with NCCL, a send ends only once it is received, and messages between two ranks keep their
//! order. Ranks that make different calls, or that would wait for each other for ever, panic.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use mmt_ops::gpu::Topology;

/// No rank of a test computes for this long between two calls.
const PATIENCE: Duration = Duration::from_secs(300);

struct Message {
    call: &'static str,
    floats: Vec<f32>,
    received: Sender<()>,
}

/// One rank's ends of the channels to and from every rank.
pub struct Member {
    pub(crate) topology: Topology,
    to: Vec<Sender<Message>>,
    from: Vec<Receiver<Message>>,
}

/// A member for each of `ranks` on one machine, to be moved to its own thread.
pub fn group(ranks: usize) -> Vec<Member> {
    group_on_nodes(&[ranks])
}

/// The same, on machines with so many ranks each.
pub fn group_on_nodes(nodes: &[usize]) -> Vec<Member> {
    let ranks = nodes.iter().sum();
    let mut members: Vec<_> =
        (0..ranks).map(|rank| Member::unheard(Topology { rank, nodes: nodes.to_vec() })).collect();
    for sender in 0..ranks {
        for receiver in 0..ranks {
            let (to, from) = channel();
            members[sender].to.push(to);
            members[receiver].from.push(from);
        }
    }
    members
}

impl Member {
    /// A member whose peers do not run, for counting what one rank allocates. It exchanges nothing,
    /// and takes every peer to have filled its own place of an all-reduce with the same number.
    pub fn unheard(topology: Topology) -> Self {
        Self { topology, to: Vec::new(), from: Vec::new() }
    }

    pub(crate) fn all_reduce(&self, values: &mut [f32]) {
        if self.to.is_empty() {
            return values.fill(values.iter().sum());
        }
        let (own, mut parts) = (values.to_vec(), vec![values.to_vec(); self.from.len()]);
        self.transfer(
            "an all-reduce",
            (0..self.to.len()).map(|peer| (peer, &own[..])),
            parts.iter_mut().map(|part| &mut part[..]).enumerate(),
        );
        // NCCL's order is its own affair, and a ring starts each piece of the sum at another rank.
        for (place, value) in values.iter_mut().enumerate() {
            *value = (0..parts.len()).map(|turn| parts[(place + turn) % parts.len()][place]).sum();
        }
    }

    pub(crate) fn exchange<'a>(
        &self,
        sends: impl Iterator<Item = (usize, &'a [f32])>,
        receives: impl Iterator<Item = (usize, &'a mut [f32])>,
    ) {
        if !self.to.is_empty() {
            self.transfer("an exchange", sends, receives);
        }
    }

    fn transfer<'a>(
        &self,
        call: &'static str,
        sends: impl Iterator<Item = (usize, &'a [f32])>,
        receives: impl Iterator<Item = (usize, &'a mut [f32])>,
    ) {
        let send = |(peer, floats): (usize, &[f32])| {
            let (received, receipt) = channel();
            let message = Message { call, floats: floats.to_vec(), received };
            self.to[peer].send(message).expect("every rank is alive");
            receipt
        };
        let receipts: Vec<_> = sends.map(send).collect();
        for (peer, floats) in receives {
            let message = self.from[peer].recv_timeout(PATIENCE).expect("the peer sends");
            assert_eq!((message.call, message.floats.len()), (call, floats.len()), "from {peer}");
            floats.copy_from_slice(&message.floats);
            message.received.send(()).expect("every rank is alive");
        }
        for receipt in receipts {
            receipt.recv_timeout(PATIENCE).expect("the peer receives");
        }
    }
}
