//! `logs`: prints a job's log, and can follow it.

use std::time::{Duration, Instant, UNIX_EPOCH};

use mmt_proto::{LogLine, LogsRequest};
use serde_json::json;

use crate::Global;
use crate::client::{Client, PATIENCE, RETRY_PAUSE};
use crate::failure::{Failure, Result};
use crate::terminal::{self, note, printable, stream};

#[derive(clap::Args)]
pub struct Args {
    /// The id that `submit` printed
    job: String,
    /// Go on until the job ends
    #[arg(long, short)]
    follow: bool,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let follow = args.follow && !client.is_dormant();
    let (mut request, mut lost_at) = (LogsRequest { job: args.job, follow, after: 0 }, None);
    loop {
        let monitor = client.monitor();
        match monitor.during(relay(&mut client, &mut request, &mut lost_at, global), note).await {
            Err(Failure::Unreachable(_)) if follow && lost_at.is_none() => {
                note("Lost the coordinator; trying again");
                lost_at = Some(Instant::now());
            }
            Err(Failure::Unreachable(_)) if lost_at.is_some_and(|at| at.elapsed() < PATIENCE) => {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            outcome => return outcome,
        }
    }
}

/// Keeps `request` at the last line shown, so that another try repeats none.
async fn relay(
    client: &mut Client,
    request: &mut LogsRequest,
    lost_at: &mut Option<Instant>,
    global: &Global,
) -> Result {
    let mut lines = client.jobs.logs(request.clone()).await?.into_inner();
    *lost_at = None;
    while let Some(LogLine { unix_ms, task, text, place }) = lines.message().await? {
        request.after = place;
        let time = time(unix_ms);
        if global.json {
            let line = json!({"time": time, "task": task, "text": text});
            stream(terminal::json(&line)?)?;
        } else {
            let task = if task.is_empty() { task } else { format!("[{task}] ") };
            stream(printable(&format!("{time} {task}{text}")))?;
        }
    }
    Ok(())
}

pub fn time(unix_ms: u64) -> String {
    humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(unix_ms)).to_string()
}
