//! What the daemon and a rank process tell each other, as one JSON value a line.
//!
//! The daemon writes [`ToRank`] to the rank's standard input, and reads [`FromRank`] from the pipe
//! that is at first its standard output. The rank moves that pipe to a descriptor of its own, so
//! all that it or a library prints arrives on standard error, and goes to the job's log.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use mmt_dialogue::StandIn;
use mmt_spec::{Checkpoint, Execution, Outcome, Role, StepMetrics, TaskKind, Trace, Validation};
use mmt_train::Timing;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

/// When standard input ends, the daemon is gone, and the rank must exit at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToRank {
    /// This comes first, and only once.
    Assign(Box<Assignment>),
    /// Every rank's [`FromRank::Contact`] in rank order, once all have sent one.
    Contacts(Vec<String>),
    /// This may come at any time. A stage under way checkpoints with its peers first.
    Stop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    #[serde(deserialize_with = "known_task")]
    pub kind: TaskKind,
    /// It is set for the kinds that use tensors, and only for them.
    pub execution: Option<Execution>,
    /// Whether steps on CUDA replay as graphs.
    pub graphs: bool,
    /// Which steps of a stage to trace.
    pub trace: Option<Trace>,
    /// The rank follows `every`. The coordinator removes what `keep` does not cover.
    pub checkpoint: Checkpoint,
    /// The parents' output folders.
    pub inputs: BTreeMap<Role, PathBuf>,
    /// The copies to read in place of files that the user uploaded.
    pub stand_ins: Vec<StandIn>,
    /// An empty folder, for rank 0 to fill.
    pub output: PathBuf,
    /// An empty folder, in which rank 0 makes one folder for each checkpoint.
    pub checkpoints: PathBuf,
    /// An earlier attempt's checkpoint whose checksums hold, the same for all ranks.
    pub resume: Option<PathBuf>,
    pub rank: usize,
    pub ranks: usize,
    /// The rank's CUDA ordinal, when `execution` is on CUDA.
    pub gpu: Option<usize>,
    /// The CPU threads that the rank may keep busy.
    pub threads: usize,
    /// Where to listen for the other ranks.
    pub host: IpAddr,
    /// What this attempt's ranks show each other.
    pub secret: String,
    /// The worker's `--hang-timeout`, which also bounds how long being busy passes for progress.
    pub hang_timeout: Duration,
}

fn known_task<'de, D: Deserializer<'de>>(json: D) -> Result<TaskKind, D::Error> {
    TaskKind::from_json(Box::<RawValue>::deserialize(json)?.get()).map_err(de::Error::custom)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromRank {
    /// A TCP address, or on CUDA the JSON of what NCCL needs. A lone rank need not send one.
    Contact(String),
    /// How the rank reaches its peers. The daemon reads NCCL's transports from NCCL's log.
    Transport(String),
    /// What the rank is doing before it first computes, such as "reading its data". The watchdog is
    /// more patient from then until `Started`.
    Starting(String),
    Started,
    /// Every rank of a stage with several sends these.
    Timing(Timing),
    /// Work done so far. A stage counts steps, and sends this at least once, before its first.
    Progress {
        done: u64,
        total: u64,
    },
    /// Only rank 0's progress, steps, validations and checkpoints are heeded.
    Step(StepMetrics),
    Validation(Validation),
    /// A folder under [`Assignment::checkpoints`] that the rank will not touch again.
    Checkpoint {
        step: u64,
        folder: PathBuf,
    },
    Log(String),
    /// The rank's work has advanced since its last pulse.
    Pulse,
    /// Every rank's last message is one of these three. Only rank 0's outcome counts.
    Done(Box<Outcome>),
    Stopped,
    Failed {
        message: String,
        cause: Cause,
        /// A rank on the node that this one lost touch with, if that is known.
        peer: Option<usize>,
    },
}

impl FromRank {
    pub fn is_last(&self) -> bool {
        matches!(self, Self::Done(_) | Self::Stopped | Self::Failed { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    LostPeer,
    /// Another attempt may not meet it.
    Transient,
    /// [`Assignment::resume`] does not load.
    DamagedCheckpoint,
    /// A disk is full or S3 is out of service, which is not the task's fault.
    StorageDown,
    /// The rank cannot read its assignment, as it is of another version than its daemon.
    UnknownTask,
    /// Another attempt would fail in the same way.
    Permanent,
    /// The same, and the fault is in the user's data or settings.
    BadInput,
}
