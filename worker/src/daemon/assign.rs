//! From the coordinator's `Launch` to a rank's assignment. What the rank will read is checked here.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mmt_artifacts::{Error, Lease, Store, s3};
use mmt_dialogue::StandIn;
use mmt_proto::{Cause, Failed, Launch, Welcome};
use mmt_spec::{DeviceKind, Execution, Role, TaskKind, files};

use super::Config;
use super::failure::{in_storage, unknown_task};
use crate::protocol::Assignment;

/// Larger input files are checked by size alone, or every launch would read a whole corpus.
const HASH_INPUTS_UP_TO_BYTES: u64 = 256 << 20;

/// What the worker knows while it is attached to a coordinator.
#[derive(Clone)]
pub struct Session {
    pub config: Arc<Config>,
    pub welcome: Welcome,
    /// The address at which other ranks reach this machine.
    pub host: IpAddr,
}

impl Session {
    /// Gives the artifacts, if this machine can see them now. It may block.
    pub fn store(&self) -> Result<Store, Error> {
        self.config.storage.open(&self.welcome)
    }

    /// Blocks while inputs are fetched. The assignment's folders last as long as the lease.
    pub fn assign(&self, launch: Launch) -> Result<(Assignment, Lease), Failed> {
        let work = launch.work.unwrap_or_default();
        let kind = TaskKind::from_json(&work.kind_json).map_err(unknown_task)?;
        let checkpoint = serde_json::from_str(&work.checkpoint_json).map_err(unknown_task)?;
        let execution: Option<Execution> = work
            .execution_json
            .as_deref()
            .map(serde_json::from_str)
            .transpose()
            .map_err(unknown_task)?;
        let trace = work.trace_json.as_deref().map(serde_json::from_str).transpose();
        let trace = trace.map_err(unknown_task)?;
        // This comes first, since the data may be on the same missing mount as the store.
        let store = self.store().map_err(in_storage)?;
        let mut paths = kind.paths();
        paths.retain(|path| launch.stand_ins.iter().all(|it| Path::new(&it.written) != path));
        paths.iter().try_for_each(|path| self.config.roots.check(path)).map_err(|error| {
            let cause = match &error {
                mmt_dialogue::Error::Io { cause, .. } if cause.kind() == s3::OUTAGE => {
                    Cause::StorageDown
                }
                error if error.is_permanent() => Cause::BadInput,
                _ => Cause::Transient,
            };
            Failed::new(cause, error.to_string())
        })?;

        let lease = Lease::new(store, &self.config.storage.cache).map_err(in_storage)?;
        let inputs = inputs(&lease, launch.inputs)?;
        // Later tasks compare the files with the fingerprint.
        let hashed_bytes = if kind.is_fingerprint() { u64::MAX } else { 0 };
        let stand_ins = launch.stand_ins.into_iter().map(|it| stand_in(&lease, it, hashed_bytes));
        let stand_ins = stand_ins.collect::<Result<_, _>>()?;
        // Only rank 0 keeps the metrics.
        let journal = (launch.rank == 0).then_some(files::METRICS);
        let resume = (launch.resume.first())
            .map(|name| lease.checkpoint(name, journal).map_err(|error| unusable(name, error)))
            .transpose()?;
        let on_cuda = execution.is_some_and(|execution| execution.device == DeviceKind::Cuda);
        let devices = &self.config.devices;
        let assignment = Assignment {
            kind,
            execution,
            graphs: work.graphs,
            trace,
            checkpoint,
            inputs,
            stand_ins,
            output: lease.create(&launch.output).map_err(in_storage)?,
            checkpoints: lease.create(&launch.checkpoints).map_err(in_storage)?,
            resume,
            rank: launch.rank as usize,
            ranks: launch.ranks as usize,
            gpu: devices.gpu(launch.device as usize).filter(|_| on_cuda),
            threads: devices.threads,
            host: self.host,
            secret: launch.secret,
            hang_timeout: self.config.hang_timeout,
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
            Ok(path) => _ = inputs.insert(Role::try_from(role).map_err(unknown_task)?, path),
            Err(error) if error.is_damage() => {
                damage.get_or_insert_with(|| in_storage(error)).suspect_inputs.push(folder);
            }
            Err(error) => return Err(in_storage(error)),
        }
    }
    damage.map_or(Ok(inputs), Err)
}

fn stand_in(
    lease: &Lease,
    stored: mmt_proto::StandIn,
    hashed_bytes: u64,
) -> Result<StandIn, Failed> {
    let mmt_proto::StandIn { written, path, folder, name } = stored;
    let local = lease.input(&folder, hashed_bytes).map_err(|error| unusable(&folder, error))?;
    Ok(StandIn { written: written.into(), path: path.into(), copy: local.join(name) })
}

fn unusable(folder: &str, error: Error) -> Failed {
    let suspect_inputs = error.is_damage().then(|| folder.into()).into_iter().collect();
    Failed { suspect_inputs, ..in_storage(error) }
}
