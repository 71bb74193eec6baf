//! Ending an attempt through a checkpoint, so that no step is lost and no failure counted.

use std::fmt;

use mmt_proto::Stop;
use mmt_proto::coordinator_message::Body;
use serde::{Deserialize, Serialize};

use super::{JobId, Key, Scheduler};

/// How long ranks get to end their step, and any validation, and to write the checkpoint.
pub const STOP_MS: u64 = 120_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Interruption {
    Preempt(JobId),
    /// This person has fewer devices than their share.
    Share(String),
    Grow,
    /// It may be as fast on fewer workers, for this reason.
    Narrow(String),
    /// A job with narrower `resources` has come to lead the task.
    Shrink(JobId),
    Drain(String),
    Leave(String),
}

impl fmt::Display for Interruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Preempt(job) => write!(f, "preempted by {job}"),
            Self::Share(owner) => write!(f, "sharing the devices with {owner}"),
            Self::Grow => write!(f, "growing onto free devices"),
            Self::Narrow(reason) => f.write_str(reason),
            Self::Shrink(job) => write!(f, "shrinking to the resources of {job}"),
            Self::Drain(worker) => write!(f, "moving off {worker}, which is drained"),
            Self::Leave(worker) => write!(f, "moving off {worker}, which is leaving"),
        }
    }
}

impl Scheduler {
    /// Does nothing to an attempt that has failed or been told already.
    pub(super) fn stop(&mut self, key: &Key, interruption: Interruption) {
        if self.task_mut(key).current().deadline_ms.is_some() {
            return;
        }
        self.log_task(key, &format!("stopping: {interruption}"));
        let attempt = self.edit_task(key).current();
        attempt.interruption = Some(interruption);
        let body = Body::Stop(Stop { attempt: attempt.id.0 });
        self.tell_ranks(key, body);
        self.expect_end(key, STOP_MS);
    }
}
