//! From the coordinator's `Launch` to a rank's assignment. What the rank will read is checked here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mmt_artifacts::{Lease, Store};
use mmt_proto::{Cause, Failed, Launch, Welcome};
use mmt_spec::{DeviceKind, Execution, Role};
use serde::de::DeserializeOwned;

use super::Config;
use crate::protocol::Assignment;

/// Larger input files are checked by size alone, or every launch would read a whole corpus.
const HASH_INPUTS_UP_TO_BYTES: u64 = 256 << 20;

/// What a rank's launch needs to know about the node.
#[derive(Clone)]
pub struct Site {
    pub config: Arc<Config>,
    pub artifacts: Store,
    pub host: IpAddr,
}

impl Site {
    pub async fn new(config: Arc<Config>, welcome: Welcome, host: IpAddr) -> anyhow::Result<Self> {
        tokio::task::spawn_blocking(move || {
            let artifacts = config.storage.open(Path::new(&welcome.artifacts))?;
            Ok(Self { config, artifacts, host })
        })
        .await?
    }

    /// Blocks while inputs are fetched. The assignment's folders last as long as the lease.
    pub fn assign(&self, launch: Launch) -> Result<(Assignment, Lease), Failed> {
        let work = launch.work.unwrap_or_default();
        let kind = parse(&work.kind_json)?;
        let execution: Option<Execution> = work.execution_json.as_deref().map(parse).transpose()?;
        (self.config.roots.check(&kind))
            .map_err(|error| Failed::new(Cause::BadInput, format!("{error:#}")))?;

        let lease =
            Lease::new(self.artifacts.clone(), &self.config.storage.cache).map_err(transient)?;
        let inputs = inputs(&lease, launch.inputs)?;
        let resume = (launch.resume.first())
            .map(|folder| lease.checkpoint(folder, None).map_err(|error| unusable(folder, &error)))
            .transpose()?;
        let on_cuda = execution.is_some_and(|execution| execution.device == DeviceKind::Cuda);
        let devices = &self.config.devices;
        let assignment = Assignment {
            kind,
            execution,
            graphs: work.graphs,
            checkpoint: parse(&work.checkpoint_json)?,
            inputs,
            output: lease.create(&launch.output).map_err(transient)?,
            checkpoints: lease.create(&launch.checkpoints).map_err(transient)?,
            resume,
            rank: launch.rank as usize,
            ranks: launch.ranks as usize,
            gpu: devices.gpu(launch.device as usize).filter(|_| on_cuda),
            threads: devices.threads,
            host: self.host,
            secret: launch.secret,
        };
        Ok((assignment, lease))
    }
}

/// Names every damaged input at once, so that one round of recomputing mends them all.
fn inputs(
    lease: &Lease,
    folders: impl IntoIterator<Item = (String, String)>,
) -> Result<BTreeMap<Role, PathBuf>, Failed> {
    let (mut inputs, mut damage) = (BTreeMap::new(), None);
    for (role, folder) in folders {
        match lease.input(&folder, HASH_INPUTS_UP_TO_BYTES) {
            Ok(path) => _ = inputs.insert(Role::try_from(role).map_err(permanent)?, path),
            Err(error) if error.is_damage() => {
                damage.get_or_insert_with(|| transient(error)).damaged_inputs.push(folder);
            }
            Err(error) => return Err(transient(error)),
        }
    }
    damage.map_or(Ok(inputs), Err)
}

fn unusable(folder: &str, error: &mmt_artifacts::Error) -> Failed {
    let damaged_inputs = error.is_damage().then(|| folder.into()).into_iter().collect();
    Failed { damaged_inputs, ..transient(error) }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Failed> {
    serde_json::from_str(json).map_err(|error| {
        permanent(format!("the worker cannot read its task ({error}); is it of the same version?"))
    })
}

fn permanent(error: impl Display) -> Failed {
    Failed::new(Cause::Permanent, error.to_string())
}

pub fn transient(error: impl Display) -> Failed {
    Failed::new(Cause::Transient, error.to_string())
}
