//! The gRPC contract between `mmtctl`, the coordinator and the workers, and its generated code.
//!
//! `jobs.proto` has what users ask, and `cluster.proto` what workers and the coordinator tell each
//! other. A [`Connection`] opens a client for either, with a token.
//!
//! ```
//! use mmt_proto::{Cause, Failed, RankReport, rank_report::Body};
//!
//! let failed = Failed::new(Cause::BadInput, "chats.jsonl:3: a turn has no text");
//! let report = RankReport { attempt: 7, rank: 0, body: Some(Body::Failed(failed)) };
//! assert!(report.is_last());
//! ```

mod client;
mod filter;

pub use client::{Authorized, Bearer, ConnectError, Connection, JobsClient, Trust, VERSION_HEADER};
pub use filter::JobFilter;

tonic::include_proto!("mmt.v1");

/// The contract as an encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Changes whenever a worker and a coordinator of different builds could misread each other.
pub const PROTOCOL_VERSION: u32 = 2;

/// The most that a client or a worker may send in one message.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

/// The most files that one job may upload.
pub const MAX_UPLOADED_FILES: usize = 1000;

/// The most that the coordinator may send in one message. The list of all jobs is the largest.
pub const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// The remedy for asking a CPU build for a GPU.
pub const CUDA_BUILD_HINT: &str = "build with `cargo install --path . --features cuda`";

/// The files in a coordinator's state folder that its clients read.
pub mod state_files {
    /// The administrator's token for `mmtctl`.
    pub const USER_TOKEN: &str = "user.token";
    /// The token for workers.
    pub const WORKER_TOKEN: &str = "worker.token";
    /// The coordinator's URL, written once it listens.
    pub const ADDRESS: &str = "address";
    /// The dashboard's URL, written before [`ADDRESS`].
    pub const DASHBOARD: &str = "dashboard";
}

impl State {
    /// Whether the job or task is neither waiting nor running.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    /// The word that users see.
    pub fn word(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl WorkerState {
    /// The word that users see.
    pub fn word(self) -> &'static str {
        match self {
            Self::Serving => "serving",
            Self::Draining => "draining",
            Self::Drained => "drained",
            Self::Leaving => "leaving",
            Self::SetAside => "set-aside",
        }
    }
}

impl TokenRole {
    pub const ALL: [Self; 3] = [Self::Read, Self::Submit, Self::Administer];

    /// The word that users see.
    pub fn word(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Submit => "submit",
            Self::Administer => "administer",
        }
    }

    pub fn of_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.word() == word)
    }
}

impl RankReport {
    /// Whether it says that the rank's process is gone.
    pub fn is_last(&self) -> bool {
        use rank_report::Body::{Failed, Finished, Killed, Stopped};
        matches!(self.body, Some(Finished(_) | Failed(_) | Killed(_) | Stopped(_)))
    }
}

impl Failed {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { message: message.into(), cause: cause.into(), ..Self::default() }
    }
}
