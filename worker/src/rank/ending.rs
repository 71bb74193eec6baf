//! How a rank ends: it says why, and only then leaves its group.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use mmt_artifacts::s3;
use mmt_spec::Outcome;
use mmt_train::{Error, Result};

use super::group::Group;
use super::outbox::Outbox;
use crate::protocol::{Cause, FromRank};

/// Whether the rank has been asked to stop.
pub static STOP: AtomicBool = AtomicBool::new(false);

/// Gives the exit code. Aborting can block for ever, so it comes after the report, and the daemon
/// kills a rank that outstays its last message.
pub fn end(result: Result<Outcome>, outbox: &Outbox<impl Write>, group: Option<&Group>) -> i32 {
    let last = match result {
        Ok(outcome) => FromRank::Done(Box::new(outcome)),
        Err(error) => explain(&error, group),
    };
    outbox.send(&last);
    if let Some(communicator) = group.and_then(|group| group.peers.communicator()) {
        communicator.abort();
    }
    matches!(last, FromRank::Failed { .. }).into()
}

fn explain(error: &Error, group: Option<&Group>) -> FromRank {
    let mut peer = None;
    let cause = match error {
        Error::Stopped => return FromRank::Stopped,
        // The peer had not taken a step, so it stopped at once.
        Error::Engine(mmt_ops::Error::Peer { .. }) if STOP.load(Ordering::Relaxed) => {
            return FromRank::Stopped;
        }
        Error::Engine(mmt_ops::Error::Peer { rank, cause }) => {
            peer = rank.or_else(|| group?.blame(cause));
            Cause::LostPeer
        }
        Error::DamagedCheckpoint(_) => Cause::DamagedCheckpoint,
        _ if is_storage_down(error) => Cause::StorageDown,
        _ if error.is_bad_input() => Cause::BadInput,
        _ if error.is_permanent() => Cause::Permanent,
        _ => Cause::Transient,
    };
    FromRank::Failed { message: error.to_string(), cause, peer }
}

fn is_storage_down(error: &Error) -> bool {
    match error {
        Error::Io { cause, .. } | Error::Data(mmt_dialogue::Error::Io { cause, .. }) => {
            mmt_artifacts::is_unwritable(cause) || cause.kind() == s3::OUTAGE
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use std::io::{self, Read};
    use std::sync::atomic::AtomicUsize;
    use std::sync::{Arc, Barrier};
    use std::thread;

    use mmt_ops::Communicator;

    use super::super::group::tests::contacts;
    use super::*;

    /// Behaves as NCCL does when a node dies: only polling shows the error, and aborting blocks.
    struct StandIn {
        polls: AtomicUsize,
        aborting: Barrier,
    }

    impl Communicator for StandIn {
        fn failure(&self) -> Option<mmt_ops::Error> {
            let cause = "socketProgress: Connection closed by remote peer node2<41234>";
            (self.polls.fetch_add(1, Ordering::Relaxed) > 0).then(|| mmt_ops::Error::peer(cause))
        }

        fn abort(&self) {
            self.aborting.wait();
            self.aborting.wait();
        }
    }

    #[test]
    fn a_network_fault_is_reported_with_its_node_before_the_abort_and_nothing_follows() {
        let group = Group::new(0, contacts(&[1, 1, 2])).unwrap();
        let nccl = Arc::new(StandIn { polls: 0.into(), aborting: Barrier::new(2) });
        group.peers.joined(nccl.clone());
        let (mut daemon, pipe) = io::pipe().unwrap();
        let (outbox, mut heard) = (Outbox::new(pipe), String::new());
        let code = thread::scope(|scope| {
            let rank =
                scope.spawn(|| end(Err(group.await_failure().into()), &outbox, Some(&group)));
            nccl.aborting.wait();
            outbox.send(&FromRank::Checkpoint { step: 9, folder: "garbled".into() });
            daemon.read_to_string(&mut heard).unwrap();
            nccl.aborting.wait();
            rank.join().unwrap()
        });
        let FromRank::Failed { message, cause, peer } = serde_json::from_str(&heard).unwrap()
        else {
            panic!("{heard}")
        };
        assert!(message.ends_with("remote peer node2<41234>"), "{message}");
        assert_eq!((cause, peer, code), (Cause::LostPeer, Some(2), 1));
    }
}
