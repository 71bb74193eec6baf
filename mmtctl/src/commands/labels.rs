//! `tag` and `note`.

use mmt_proto::LabelRequest;
use mmt_spec::Report;

use crate::Global;
use crate::client::report;
use crate::failure::Result;
use crate::terminal::{one_line, print, print_json};

#[derive(clap::Args)]
pub struct TagArgs {
    /// The id that `submit` printed
    job: String,
    /// Words by which to find the job
    #[arg(value_name = "TAG", required = true)]
    tags: Vec<String>,
    /// Remove these tags
    #[arg(long)]
    remove: bool,
}

#[derive(clap::Args)]
pub struct NoteArgs {
    /// The id that `submit` printed
    job: String,
    /// It replaces the earlier note, and an empty one removes that
    text: String,
}

pub async fn tag(TagArgs { job, tags, remove }: TagArgs, global: &Global) -> Result {
    let (add_tags, remove_tags) = if remove { (Vec::new(), tags) } else { (tags, Vec::new()) };
    let request = LabelRequest { job, add_tags, remove_tags, note: None };
    send(request, global, |report| match report.tags.join(", ").as_str() {
        "" => "no tags".into(),
        tags => format!("the tags {tags}"),
    })
    .await
}

pub async fn note(NoteArgs { job, text }: NoteArgs, global: &Global) -> Result {
    let request = LabelRequest { job, note: Some(text), ..LabelRequest::default() };
    send(request, global, |report| {
        if report.note.is_empty() { "no note" } else { "that note" }.into()
    })
    .await
}

async fn send(request: LabelRequest, global: &Global, describe: fn(&Report) -> String) -> Result {
    let client = global.target.connect().await?;
    let report = report(&client.retry(async |jobs| jobs.label(request.clone()).await).await??)?;
    if global.json {
        return print_json(&report);
    }
    print(one_line(&format!("Job {} has {}", report.job, describe(&report))))
}
