//! `logs`.

use std::time::{Duration, UNIX_EPOCH};

use mmt_proto::{LogLine, LogsRequest};
use serde_json::json;

use crate::Global;
use crate::failure::Result;
use crate::terminal::{print, print_json, printable};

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
    let request = LogsRequest { job: args.job, follow: args.follow && !client.is_dormant() };
    let mut lines = client.jobs.logs(request).await?.into_inner();
    while let Some(LogLine { unix_ms, task, text }) = lines.message().await? {
        let time = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(unix_ms));
        if global.json {
            print_json(&json!({"time": time.to_string(), "task": task, "text": text}))?;
        } else {
            let task = if task.is_empty() { task } else { format!("[{task}] ") };
            print(printable(&format!("{time} {task}{text}")))?;
        }
    }
    Ok(())
}
