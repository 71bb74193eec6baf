//! Stands in for NCCL, between threads.

use std::sync::mpsc::{Receiver, Sender, channel};

/// One rank's ends of the channels to and from every rank.
pub struct Member {
    to: Vec<Sender<Vec<f32>>>,
    from: Vec<Receiver<Vec<f32>>>,
}

/// A member for each of `ranks`, to be moved to its own thread.
pub fn group(ranks: usize) -> Vec<Member> {
    let mut members: Vec<_> =
        (0..ranks).map(|_| Member { to: Vec::new(), from: Vec::new() }).collect();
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
    pub(crate) fn all_reduce(&self, values: &mut [f32]) {
        self.to.iter().for_each(|to| to.send(values.to_vec()).expect("every rank is alive"));
        values.fill(0.0);
        for from in &self.from {
            let part = from.recv().expect("every rank is alive");
            assert_eq!(part.len(), values.len(), "the ranks disagree on what to sum");
            values.iter_mut().zip(part).for_each(|(sum, value)| *sum += value);
        }
    }
}
