//! Says whose fault a failure is: the job's, this worker's, or nobody's.

use std::fmt::Display;

use mmt_artifacts::Error;
use mmt_proto::{Cause, Failed};

use super::relay::shorten;
use crate::protocol;

pub fn transient(error: impl Display) -> Failed {
    Failed::new(Cause::Transient, error.to_string())
}

/// A task's key covers all its settings. A result made without one of them would be stored under
/// that key, and reused as if it were right.
pub fn unknown_task(problem: impl Display) -> Failed {
    let message = format!(
        "this worker does not understand its task ({problem}); upgrade mmt-worker to the \
         coordinator's version"
    );
    Failed::new(Cause::UnknownTask, message)
}

pub fn in_storage(error: Error) -> Failed {
    let cause = match &error {
        error if error.is_storage_down() => Cause::StorageDown,
        error if error.is_no_access() => Cause::NoAccess,
        _ => Cause::Transient,
    };
    Failed::new(cause, error.to_string())
}

/// `resumed` names the checkpoint that the rank was given.
pub fn in_rank(message: &str, cause: protocol::Cause, resumed: Option<String>) -> Failed {
    let failed = |cause| Failed::new(cause, shorten(message));
    match cause {
        protocol::Cause::LostPeer => failed(Cause::LostPeer),
        protocol::Cause::Transient => failed(Cause::Transient),
        protocol::Cause::DamagedCheckpoint => {
            Failed { damaged_inputs: Vec::from_iter(resumed), ..failed(Cause::Transient) }
        }
        protocol::Cause::StorageDown => failed(Cause::StorageDown),
        protocol::Cause::UnknownTask => failed(Cause::UnknownTask),
        protocol::Cause::Permanent => failed(Cause::Permanent),
        protocol::Cause::BadInput => failed(Cause::BadInput),
    }
}
