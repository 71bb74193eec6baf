//! `gc`.

use std::time::Duration;

use indicatif::HumanBytes;
use mmt_proto::{GcReply, GcRequest};
use serde_json::{Value, json};

use crate::Global;
use crate::failure::Result;
use crate::terminal::{note, one_line, print, print_json};
use crate::view::counted;

#[derive(clap::Args)]
pub struct Args {
    /// List what would go, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also give up these ended jobs, which can then be neither downloaded nor resumed
    #[arg(long, value_name = "JOB", num_args = 1..)]
    discard: Vec<String>,
    /// The same for every job that ended this long ago, as in 30d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
}

pub async fn run(Args { dry_run, discard, older_than }: Args, global: &Global) -> Result {
    let keeps_every_job = discard.is_empty() && older_than.is_none();
    let older_than_secs = older_than.map(|age| age.as_secs());
    let request = GcRequest { dry_run, discard, older_than_secs, adopt: false };
    let mut client = global.target.connect().await?;
    let GcReply { garbage, discarded, .. } = client.jobs.gc(request).await?.into_inner();
    let size_bytes: u64 = garbage.iter().map(|one| one.size_bytes).sum();
    if global.json {
        let folders =
            garbage.iter().map(|one| json!({"folder": one.folder, "size_bytes": one.size_bytes}));
        return print_json(&json!({
            "dry_run": dry_run,
            "discarded": discarded,
            "folders": folders.collect::<Value>(),
            "size_bytes": size_bytes,
        }));
    }
    for one in garbage.iter().filter(|_| dry_run) {
        print(format!(
            "{:>11}  {}",
            HumanBytes(one.size_bytes).to_string(),
            one_line(&one.folder)
        ))?;
    }
    let (discard, remove) =
        if dry_run { ("Would discard", "Would remove") } else { ("Discarded", "Removed") };
    if !discarded.is_empty() {
        print(format!("{discard} {}", discarded.join(", ")))?;
    }
    print(format!("{remove} {}, {}", counted(garbage.len(), "folder"), HumanBytes(size_bytes)))?;
    if keeps_every_job {
        note(
            "Every job keeps its results and checkpoints. To free them, add --discard or --older-than.",
        );
    }
    Ok(())
}
