//! `doctor`: tries a cluster the way a job would, and names what is broken or slow.

mod diagnosis;
mod findings;
mod links;
mod probing;
#[cfg(test)]
mod tests;

use mmt_proto::Empty;
use mmt_spec::{Check, CheckStatus};
use serde_json::json;

use crate::Global;
use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line, print, print_json};
use crate::view::{counted, table};

#[derive(clap::Args)]
pub struct Args {
    /// Try only these workers [default: all]
    #[arg(value_name = "WORKER")]
    workers: Vec<String>,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let mut client = global.target.connect_to_cluster().await?;
    let monitor = client.monitor();
    let listing = monitor.during(client.jobs.workers(Empty {}), note);
    let mut workers = listing.await?.into_inner().workers;
    if let Some(name) = args.workers.iter().find(|&name| workers.iter().all(|it| it.name != *name))
    {
        return Err(Failure::input(format!(
            "there is no worker {name}; `mmtctl workers` lists them"
        )));
    }
    workers.retain(|worker| args.workers.is_empty() || args.workers.contains(&worker.name));
    if workers.is_empty() {
        return Err(Failure::Operation("no worker is attached; start one with mmt-worker".into()));
    }
    let findings = monitor.during(probing::examine(&client.jobs, &workers), note).await?;
    let checks = diagnosis::diagnose(&findings);
    if global.json {
        print_json(&json!({"checks": checks}))?;
    } else {
        print(view(&checks))?;
    }
    if checks.iter().any(Check::has_failed) { Err(Failure::Silent(1)) } else { Ok(()) }
}

/// The problems come again at the end, where they are seen however long the list is.
fn view(checks: &[Check]) -> String {
    let row = |check: &Check| [check.status.to_string(), check.name.clone(), check.detail.clone()];
    let mut paragraphs = vec![table(checks.iter().map(row))];
    for Check { name, detail, remedy, .. } in checks {
        paragraphs.extend(remedy.iter().map(|remedy| {
            format!("{}\n  Remedy: {}.", one_line(&format!("{name}: {detail}")), one_line(remedy))
        }));
    }
    let count = |status| checks.iter().filter(|check| check.status == status).count();
    paragraphs.push(format!(
        "{}, {} and {}.",
        counted(checks.len(), "check"),
        counted(count(CheckStatus::Failed), "failure"),
        counted(count(CheckStatus::Warning), "warning")
    ));
    paragraphs.join("\n\n")
}
