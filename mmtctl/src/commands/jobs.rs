//! `status`, `wait`, `cancel` and `resume`.

use std::time::{Duration, SystemTime};

use mmt_proto::{Empty, JobFilter, JobRef, JobStatus, JobSummary, ResumeRequest, State};
use serde::Serialize;

use crate::client::{Client, report};
use crate::failure::{Failure, Result};
use crate::terminal::{note, print, print_json, shell_word};
use crate::{Global, view};

const LIST_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct JobArgs {
    /// The id that `submit` printed
    job: String,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// The id that `submit` printed [default: list every job]
    job: Option<String>,
    /// Keep it up to date until the job has ended, or all of them have
    #[arg(long)]
    watch: bool,
    /// List only the jobs that match all these words, as in "owner:NAME tag:live state:failed desk"
    #[arg(long, value_name = "WORDS", conflicts_with = "job")]
    filter: Option<String>,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// The id that `submit` printed
    job: String,
    /// A new priority [default: the one that it had]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Follow the job to its end
    #[arg(long)]
    wait: bool,
}

/// A job in the list that `status --json` prints.
#[derive(Serialize)]
struct Listed<'a> {
    job: &'a str,
    name: &'a str,
    state: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'a str,
    priority: i32,
    submitted_unix_ms: u64,
    owner: &'a str,
    languages: &'a [String],
    bleu: Option<f64>,
    set: &'a [String],
    tags: &'a [String],
    note: &'a str,
}

impl<'a> From<&'a JobSummary> for Listed<'a> {
    fn from(job: &'a JobSummary) -> Self {
        let &JobSummary { priority, submitted_unix_ms, bleu, .. } = job;
        let JobSummary { id, name, reason, owner, languages, set, tags, note, .. } = job;
        let state = job.state().word();
        Self {
            job: id,
            name,
            state,
            reason,
            priority,
            submitted_unix_ms,
            owner,
            languages,
            bleu,
            set,
            tags,
            note,
        }
    }
}

pub async fn status(args: StatusArgs, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let Some(id) = &args.job else { return list(&mut client, &args, global).await };
    let status = if args.watch { client.follow(id).await? } else { client.status(id).await? };
    let report = report(&status)?;
    if global.json { print_json(&report) } else { print(view::status(&status, &report)) }
}

async fn list(client: &mut Client, args: &StatusArgs, global: &Global) -> Result {
    let filter = JobFilter::new(args.filter.as_deref().unwrap_or_default());
    let mut screen = view::Screen::new();
    let monitor = client.monitor();
    let jobs = loop {
        let mut jobs = monitor.during(client.jobs.list(Empty {}), note).await?.into_inner().jobs;
        jobs.retain(|job| filter.matches(job));
        if !args.watch || client.is_dormant() || jobs.iter().all(|job| job.state().has_ended()) {
            break jobs;
        }
        let live: Vec<_> = jobs.into_iter().filter(|job| !job.state().has_ended()).collect();
        screen.show(view::jobs(&live, SystemTime::now()));
        tokio::time::sleep(LIST_PAUSE).await;
    };
    drop(screen);
    if global.json {
        print_json(&jobs.iter().map(Listed::from).collect::<Vec<_>>())
    } else if jobs.is_empty() && args.filter.is_some() {
        note("No job matches that filter.");
        Ok(())
    } else if jobs.is_empty() {
        note(format!("No jobs yet. Start one with: {}", global.target.suggest("submit JOB.yaml")));
        Ok(())
    } else {
        print(view::jobs(&jobs, SystemTime::now()))
    }
}

pub async fn wait(args: JobArgs, global: &Global) -> Result {
    let status = global.target.connect().await?.follow(&args.job).await?;
    let report = report(&status)?;
    if global.json {
        print_json(&report)?;
    } else if status.state() == State::Succeeded {
        print(view::summary(&status, &report))?;
        note(format!("\n{}", suggest_download(&status.id, global)));
    }
    verdict(&status, global)
}

pub async fn cancel(args: JobArgs, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let monitor = client.monitor();
    let status =
        monitor.during(client.jobs.cancel(JobRef { id: args.job }), note).await?.into_inner();
    match status.state() {
        _ if global.json => print_json(&report(&status)?),
        State::Cancelled => print(format!("Job {} is cancelled", status.id)),
        ended => print(format!("Job {} had already {}", status.id, ended.word())),
    }
}

pub async fn resume(
    ResumeArgs { job, priority, wait: waits }: ResumeArgs,
    global: &Global,
) -> Result {
    let mut client = global.target.connect().await?;
    let before = client.status(&job).await?;
    if client.is_dormant() && before.state() != State::Succeeded {
        let remedy = "run its `submit --local` again to carry on";
        return Err(Failure::Operation(format!("no worker runs for job {}; {remedy}", before.id)));
    }
    let monitor = client.monitor();
    let resume = client.jobs.resume(ResumeRequest { job, priority });
    let status = monitor.during(resume, note).await?.into_inner();
    match status.state() {
        _ if waits => wait(JobArgs { job: status.id }, global).await,
        _ if global.json => print_json(&report(&status)?),
        State::Succeeded => print(format!("Job {} has succeeded", status.id)),
        state => print(format!("Job {} goes on, and is {}", status.id, state.word())),
    }
}

pub fn suggest_download(id: &str, global: &Global) -> String {
    let command = global.target.suggest(&format!("download {0} {0}", shell_word(id)));
    format!("Next, fetch the model:\n  {command}")
}

/// Succeeds if the job did.
pub fn verdict(status: &JobStatus, global: &Global) -> Result {
    let JobStatus { id, reason, .. } = status;
    match status.state() {
        State::Succeeded => Ok(()),
        State::Cancelled => Err(Failure::Operation(format!("job {id} was cancelled"))),
        _ if status.bad_input => Err(Failure::Input(format!("job {id} failed: {reason}"))),
        _ => {
            let logs = global.target.suggest(&format!("logs {id}"));
            Err(Failure::Operation(format!("job {id} failed: {reason}\nFor more, run: {logs}")))
        }
    }
}
