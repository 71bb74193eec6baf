//! `audit` prints who has changed what.

use mmt_proto::{Empty, LogLine};
use serde_json::json;

use super::logs::time;
use crate::Global;
use crate::failure::Result;
use crate::terminal::{self, one_line, stream};

pub async fn run(global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let mut lines = client.jobs.audit(Empty {}).await?.into_inner();
    while let Some(LogLine { unix_ms, task: author, text, .. }) = lines.message().await? {
        let time = time(unix_ms);
        stream(match global.json {
            true => terminal::json(&json!({"time": time, "author": author, "text": text}))?,
            false => one_line(&format!("{time} {author} {text}")),
        })?;
    }
    Ok(())
}
