//! `gc` frees the space of artifacts that no job needs.

use std::time::Duration;

use indicatif::HumanBytes;
use mmt_proto::{Garbage, GcReply, GcRequest};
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
    /// Take over what other copies of this state folder wrote; only if none of them is in use
    #[arg(long)]
    adopt: bool,
}

pub async fn run(Args { dry_run, discard, older_than, adopt }: Args, global: &Global) -> Result {
    let keeps_every_job = discard.is_empty() && older_than.is_none();
    let older_than_secs = older_than.map(|age| age.as_secs());
    let request = GcRequest { dry_run, discard, older_than_secs, adopt };
    let mut client = global.target.connect().await?;
    let GcReply { garbage, discarded, foreign } = client.jobs.gc(request).await?.into_inner();
    if global.json {
        return print_json(&json!({
            "dry_run": dry_run,
            "discarded": discarded,
            "folders": folders_json(&garbage),
            "size_bytes": size_bytes(&garbage),
            "foreign": folders_json(&foreign),
        }));
    }
    for one in garbage.iter().filter(|_| dry_run) {
        let size = HumanBytes(one.size_bytes).to_string();
        print(format!("{size:>11}  {}", one_line(&one.folder)))?;
    }
    let (discard, remove) =
        if dry_run { ("Would discard", "Would remove") } else { ("Discarded", "Removed") };
    if !discarded.is_empty() {
        print(format!("{discard} {}", discarded.join(", ")))?;
    }
    print(format!("{remove} {}", describe(&garbage)))?;
    warn_of_foreign(&foreign);
    if keeps_every_job {
        note(
            "Every job keeps its results and checkpoints. To free them, add --discard or --older-than.",
        );
    }
    Ok(())
}

pub fn warn_of_foreign(foreign: &[Garbage]) {
    if !foreign.is_empty() {
        note(format!(
            "Kept {}, written under the original of this state folder or after its backup. \
             If no other copy of the state is in use, `gc --adopt` removes them.",
            describe(foreign)
        ));
    }
}

fn size_bytes(folders: &[Garbage]) -> u64 {
    folders.iter().map(|one| one.size_bytes).sum()
}

pub fn describe(folders: &[Garbage]) -> String {
    format!("{}, {}", counted(folders.len(), "folder"), HumanBytes(size_bytes(folders)))
}

pub fn folders_json(folders: &[Garbage]) -> Value {
    folders.iter().map(|one| json!({"folder": one.folder, "size_bytes": one.size_bytes})).collect()
}
