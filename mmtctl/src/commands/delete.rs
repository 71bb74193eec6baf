//! `delete` removes jobs for good.

use std::io::ErrorKind;

use mmt_proto::{DeleteReply, DeleteRequest};
use serde_json::json;

use super::gc::{describe, folders_json, warn_of_foreign};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Jobs that have ended. Nothing brings them or their models back
    #[arg(value_name = "JOB", required = true)]
    jobs: Vec<String>,
}

pub async fn run(Args { jobs }: Args, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let monitor = client.monitor();
    let reply = monitor.during(client.jobs.delete(DeleteRequest { jobs }), note).await?;
    let DeleteReply { deleted, collected, sharing_jobs, silent_workers } = reply.into_inner();
    let collected = collected.unwrap_or_default();
    // Without --output, `submit --local` has downloaded the job into the state folder.
    for job in deleted.iter().filter(|_| global.target.is_local()) {
        let folder = global.target.state_folder().output(job);
        match std::fs::remove_dir_all(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.map_err(Failure::cannot(format!("remove {}", folder.display())))?,
        }
    }
    if global.json {
        return print_json(&json!({
            "deleted": deleted,
            "folders": folders_json(&collected.garbage),
            "foreign": folders_json(&collected.foreign),
            "sharing_jobs": sharing_jobs,
            "silent_workers": silent_workers,
        }));
    }
    print(format!("Deleted {}, and removed {}", deleted.join(", "), describe(&collected.garbage)))?;
    warn_of_foreign(&collected.foreign);
    if !sharing_jobs.is_empty() {
        note(format!("Some artifacts stay, as they also serve {}.", sharing_jobs.join(", ")));
    }
    if !silent_workers.is_empty() {
        note(one_line(&format!(
            "warning: the caches of {} may keep copies until those workers attach again",
            silent_workers.join(", ")
        )));
    }
    Ok(())
}
