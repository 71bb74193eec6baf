//! Deciding whether an artifact that a worker could not read is at fault, or the worker.

use mmt_artifacts::Store;
use mmt_proto::{Cause, Failed};

/// Reads the suspect inputs, and lists as damaged only those that are so for the coordinator too.
pub fn examine(artifacts: &Store, failed: &mut Failed) {
    let (mut has_intact, mut doubt) = (false, None);
    for folder in std::mem::take(&mut failed.suspect_inputs) {
        match artifacts.verify(&folder, u64::MAX) {
            Ok(()) => has_intact = true,
            Err(error) if error.is_damage() => failed.damaged_inputs.push(folder),
            Err(error) => doubt = Some(error),
        }
    }
    let message = &failed.message;
    if has_intact {
        failed.message = format!(
            "it cannot read an artifact that is whole for the coordinator ({message}); \
             is the shared folder mounted?"
        );
        failed.set_cause(Cause::NoAccess);
    } else if let Some(error) = doubt {
        failed.message = format!("{message}; the coordinator cannot check that: {error}");
        failed.set_cause(Cause::StorageDown);
    }
}
