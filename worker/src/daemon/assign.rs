//! From the coordinator's `Launch` to a rank's assignment. What the rank will read is checked here.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use mmt_artifacts::{Manifest, Store};
use mmt_proto::{Cause, Failed, Launch};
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
    /// Also gives a warning for each checkpoint that cannot be used.
    pub fn assign(&self, launch: Launch) -> Result<(Assignment, Vec<String>), Failed> {
        let work = launch.work.unwrap_or_default();
        let kind = parse(&work.kind_json)?;
        let execution: Option<Execution> = work.execution_json.as_deref().map(parse).transpose()?;
        self.config.roots.check(&kind).map_err(permanent)?;
        let inputs = self.inputs(launch.inputs)?;

        let (mut resume, mut warnings) = (Vec::new(), Vec::new());
        for folder in &launch.resume {
            match self.verified(folder, u64::MAX) {
                Ok(path) => resume.push(path),
                Err(error) if error.is_damage() => {
                    warnings.push(format!("warning: passing over a checkpoint: {error}"));
                }
                Err(error) => return Err(transient(error)),
            }
        }
        let on_cuda = execution.is_some_and(|execution| execution.device == DeviceKind::Cuda);
        let devices = &self.config.devices;
        let assignment = Assignment {
            kind,
            execution,
            graphs: work.graphs,
            checkpoint: parse(&work.checkpoint_json)?,
            inputs,
            output: self.create(&launch.output)?,
            checkpoints: self.create(&launch.checkpoints)?,
            resume,
            rank: launch.rank as usize,
            ranks: launch.ranks as usize,
            gpu: devices.gpu(launch.device as usize).filter(|_| on_cuda),
            threads: devices.threads,
            host: self.host,
            secret: launch.secret,
        };
        Ok((assignment, warnings))
    }

    /// Names every damaged input at once, so that one round of recomputing mends them all.
    fn inputs(
        &self,
        folders: impl IntoIterator<Item = (String, String)>,
    ) -> Result<BTreeMap<Role, PathBuf>, Failed> {
        let (mut inputs, mut damage) = (BTreeMap::new(), None);
        for (role, folder) in folders {
            match self.verified(&folder, HASH_INPUTS_UP_TO_BYTES) {
                Ok(path) => _ = inputs.insert(Role::try_from(role).map_err(permanent)?, path),
                Err(error) if error.is_damage() => {
                    damage.get_or_insert_with(|| transient(error)).damaged_inputs.push(folder);
                }
                Err(error) => return Err(transient(error)),
            }
        }
        damage.map_or(Ok(inputs), Err)
    }

    fn verified(
        &self,
        folder: &str,
        hash_up_to_bytes: u64,
    ) -> Result<PathBuf, mmt_artifacts::Error> {
        let path = self.artifacts.path(folder)?;
        Manifest::read(&path)?.verify(&path, hash_up_to_bytes)?;
        Ok(path)
    }

    fn create(&self, folder: &str) -> Result<PathBuf, Failed> {
        let path = self.artifacts.path(folder).map_err(permanent)?;
        match std::fs::create_dir_all(&path) {
            Ok(()) => Ok(path),
            Err(error) => Err(transient(format!("cannot make {}: {error}", path.display()))),
        }
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Failed> {
    serde_json::from_str(json).map_err(|error| {
        permanent(format!("the worker cannot read its task ({error}); is it of the same version?"))
    })
}

fn permanent(error: impl Display) -> Failed {
    Failed::new(Cause::Permanent, format!("{error:#}"))
}

pub fn transient(error: impl Display) -> Failed {
    Failed::new(Cause::Transient, error.to_string())
}
