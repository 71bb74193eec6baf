//! `find` lists every job, artifact and model that has read a dialogue.

use mmt_proto::find_request::Sought;
use mmt_proto::{FindReply, FindRequest, Finding};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::terminal::{note, print, print_json};
use crate::{Global, view};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The id that your files give the dialogue
    #[arg(value_name = "DIALOGUE")]
    id: Option<String>,
    /// Search all artifacts for these words instead, exactly as they were typed
    #[arg(long, value_name = "WORDS")]
    text: Option<String>,
}

pub async fn run(Args { id, text }: Args, global: &Global) -> Result {
    let sought = id.map(|id| Sought::Dialogue(id.trim().into())).or(text.map(Sought::Text));
    let mut client = global.target.connect().await?;
    let monitor = client.monitor();
    let reply = monitor.during(client.jobs.find(FindRequest { sought }), note).await?;
    let FindReply { findings, jobs_without_ids } = reply.into_inner();
    let mut jobs =
        Vec::from_iter(findings.iter().map(|it| it.job.as_str()).filter(|it| !it.is_empty()));
    jobs.dedup();
    if global.json {
        let entry = |Finding { job, what, folder, how }: &Finding| json!({"job": (!job.is_empty()).then_some(job), "what": what, "how": how, "folder": folder});
        let findings = Value::from_iter(findings.iter().map(entry));
        return print_json(
            &json!({"jobs": jobs, "findings": findings, "jobs_without_ids": jobs_without_ids}),
        );
    }
    if findings.is_empty() {
        note("No job or artifact is known to have read it.");
    } else {
        let row = |it: &Finding| {
            let job = if it.job.is_empty() { "none" } else { &it.job };
            [job, &it.what, &it.how, &it.folder].map(String::from)
        };
        print(view::titled(["JOB", "WHAT", "HOW", "ARTIFACT"], findings.iter().map(row)))?;
        let command =
            if jobs.is_empty() { "gc".into() } else { format!("delete {}", jobs.join(" ")) };
        note(format!(
            "\nTo remove all of these for good, run: {}",
            global.target.suggest(&command)
        ));
    }
    if !jobs_without_ids.is_empty() {
        let jobs = jobs_without_ids.join(", ");
        note(format!(
            "warning: mmt 0.1 kept no ids of the dialogues of {jobs}; search them with --text"
        ));
    }
    Ok(())
}
