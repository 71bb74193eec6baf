//! The probes of `mmtctl doctor`, which ranks run like any task, and what they find.

use std::fmt;

use serde::{Deserialize, Serialize};

/// No job's plan has one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeTask {
    /// Checks the machine's limits, and stores and reads back an artifact.
    Node {
        /// The root of the artifacts.
        artifacts: String,
        /// Where to write, relative to that root.
        folder: String,
    },
    /// Checks one device's kernels, and times a few steps of a fixed model.
    Device,
    /// Times the exchange of gradients.
    AllReduce { ranks: usize },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProbeOutcome {
    pub checks: Vec<Check>,
    /// Bytes a second for a node's storage and for an all-reduce, and FLOP/s for a device.
    pub speed: Option<f64>,
}

/// One thing that was tried, and how it went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: CheckStatus,
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Ok,
    /// Jobs will run, but perhaps slowly.
    Warning,
    Failed,
}

impl Check {
    /// `outcome` describes what was found, good or bad.
    pub fn new(name: impl Into<String>, outcome: Result<String, String>, remedy: &str) -> Self {
        let (status, detail, remedy) = match outcome {
            Ok(detail) => (CheckStatus::Ok, detail, None),
            Err(detail) => (CheckStatus::Failed, detail, Some(remedy.into())),
        };
        Self { name: name.into(), status, detail, remedy }
    }

    /// A failure that does not matter is only a warning.
    pub fn matters(mut self, matters: bool) -> Self {
        if self.has_failed() && !matters {
            self.status = CheckStatus::Warning;
        }
        self
    }

    pub fn has_failed(&self) -> bool {
        self.status == CheckStatus::Failed
    }
}

impl fmt::Display for CheckStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failed => "FAILED",
        })
    }
}
