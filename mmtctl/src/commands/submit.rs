//! `submit`: checks a job file, and runs it on a cluster or on this machine.

mod preflight;
mod published;
mod uploads;

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use mmt_proto::{DownloadRequest, Empty, JobRef, JobStatus, State, SubmitRequest};
use mmt_spec::{Overrides, Plan};
use serde_json::json;
use tonic::Code;

use self::preflight::Unseen;
use self::published::Purpose;
use super::{download, jobs};
use crate::client::{Client, report};
use crate::failure::{Failure, Result};
use crate::local::{Cluster, Interrupts};
use crate::output_folder::OutputFolder;
use crate::terminal::{note, print, print_json};
use crate::{Global, view};

#[derive(clap::Args)]
pub struct Args {
    /// The job file
    #[arg(value_name = "JOB.yaml")]
    job: PathBuf,
    /// Change a key of the job, as in stages.finetune.steps=500
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Where relative data paths start [default: the job file's folder]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Check the job and the start of its data, and print its tasks, without running it
    #[arg(long)]
    dry_run: bool,
    /// Leave the files to the workers: upload none, and in a dry run pass over those not seen here
    #[arg(long, conflicts_with = "local")]
    remote_data: bool,
    /// Keep no first stage of an earlier run whose export has only grown since
    #[arg(long)]
    fresh: bool,
    /// A word by which to find the job later; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// What the job is for
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Follow the job to its end
    #[arg(long)]
    wait: bool,
    /// Wait, then save the model, translations and report here
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Remove the files of another job that the --output folder holds
    #[arg(long)]
    replace: bool,
    /// Jobs with a higher priority go first, and take devices from lower ones
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    priority: i32,
    /// Run the job on this machine, and wait for it
    #[arg(long)]
    local: bool,
    /// How many workers share this machine's cores or GPUs
    #[arg(long, value_name = "N", default_value_t = 1, requires = "local")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=256))]
    workers: usize,
}

pub async fn run(args: Args, global: &Global) -> Result {
    if global.target.state.is_some() && !args.local {
        return Err(Failure::input("--state goes with --local"));
    }
    let overrides = Overrides { data_dir: args.data_dir.clone(), set: args.set.clone() };
    let plan = mmt_spec::load(&args.job, &overrides).map_err(Failure::input)?;
    // A cluster's workers may see files that this machine does not. They prepare the data before
    // any device is taken, so a plain submit leaves it to them.
    match (args.local, args.dry_run, args.remote_data) {
        (true, ..) => preflight::check(&plan, Unseen::Missing)?,
        (_, true, false) => preflight::check(&plan, Unseen::PerhapsRemote)?,
        (_, true, true) => preflight::check(&plan, Unseen::Remote)?,
        (_, false, _) => preflight::check_references(&plan)?,
    }
    let purpose = match (args.local, args.dry_run) {
        (_, true) if args.remote_data => Purpose::CheckIfPossible,
        (_, true) => Purpose::Check,
        (true, false) => Purpose::RunHere,
        (false, false) => Purpose::RunElsewhere,
    };
    let plan = published::prepare(plan, purpose)?;
    if args.dry_run && global.json {
        return print_json(&json!({"name": plan.job().name, "tasks": plan.tasks()}));
    } else if args.dry_run {
        return print(view::plan(&plan));
    }
    if args.local { run_here(&args, &plan, global).await } else { send(&args, &plan, global).await }
}

impl Args {
    /// Takes `--output` before the job is sent, so that no training is spent on a folder that will
    /// refuse its results.
    fn reserve_output(&self, plan: &Plan) -> Result<Option<OutputFolder>> {
        self.output.as_ref().map(|path| OutputFolder::reserve(path, self.replace, plan)).transpose()
    }
}

async fn send(args: &Args, plan: &Plan, global: &Global) -> Result {
    let mut client = global.target.connect_to_cluster().await?;
    let output = args.reserve_output(plan)?;
    let id = submit(&mut client, plan, args).await?;
    announce(&id, global)?;
    let wait_command = global.target.suggest(&format!("wait {id}"));
    if !args.wait && args.output.is_none() {
        note(format!("Submitted. Follow it with: {wait_command}"));
        return if global.json { print_json(&json!({"job": id})) } else { Ok(()) };
    }
    let wait = finish(&mut client, &id, output, global);
    Interrupts::listen()?.until_either(wait).await.unwrap_or_else(|| {
        note(format!("\nThe job goes on. Follow it with: {wait_command}"));
        Err(Failure::INTERRUPTED)
    })
}

async fn run_here(args: &Args, plan: &Plan, global: &Global) -> Result {
    let mut interrupts = Interrupts::listen()?;
    let state = global.target.state_folder();
    let mut cluster = Cluster::start(state.clone()).await?;
    let output = args.reserve_output(plan)?;
    let run = async {
        let shares = cluster.add_workers(args.workers, plan).await?;
        note(format!("Running {} on {shares}", plan.job().name));

        let mut client = Client::from(cluster.jobs());
        let id = submit(&mut client, plan, args).await?;
        state.set_last_job(&id)?;
        announce(&id, global)?;
        let output = match output {
            Some(output) => output,
            None => OutputFolder::reserve(&state.output(&id), args.replace, plan)?,
        };
        tokio::select! {
            outcome = finish(&mut client, &id, Some(output), global) => outcome,
            failure = cluster.collapse() => Err(failure),
        }
    };
    if let Some(outcome) = interrupts.until_either(run).await {
        return outcome;
    }
    note("\nStopping at the next step. Ctrl-C again stops at once.");
    interrupts.until_ctrl_c(cluster.wind_down()).await;
    note("Stopped. The same command carries on from the last checkpoint.");
    Err(Failure::INTERRUPTED)
}

/// Asks again if the answer is lost. The key keeps that from making a second job.
async fn submit(client: &mut Client, plan: &Plan, args: &Args) -> Result<String> {
    let mut request = SubmitRequest {
        job_json: serde_json::to_string(plan.job()).map_err(Failure::cannot("send the job"))?,
        idempotency_key: format!("{:032x}", rand::random::<u128>()),
        priority: args.priority,
        set: args.set.clone(),
        tags: args.tags.clone(),
        note: args.note.clone().unwrap_or_default(),
        uploads: Vec::new(),
        fresh: args.fresh,
    };
    // A wrong address fails here, and is not waited for.
    let monitor = client.monitor();
    monitor.during(client.jobs.workers(Empty {}), note).await?;
    let mut may_repeat = true;
    loop {
        if !args.local && !args.remote_data {
            request.uploads = uploads::send(client, plan).await?;
        }
        match client.retry(async |jobs| jobs.submit(request.clone()).await).await? {
            // `gc` has removed an upload that no job needed yet.
            Err(status) if status.code() == Code::Aborted && may_repeat => may_repeat = false,
            answer => return Ok(answer?.id),
        }
    }
}

/// With `--json`, the id is part of the one object that the command prints.
fn announce(id: &str, global: &Global) -> Result {
    if global.json { Ok(()) } else { print(id) }
}

/// The summary goes to standard error, which leaves the id alone on standard output.
async fn finish(
    client: &mut Client,
    id: &str,
    output: Option<OutputFolder>,
    global: &Global,
) -> Result {
    let mut refusal = None;
    let is_refused = |status: &JobStatus| {
        let check = |folder: &OutputFolder| folder.check_progress(&report(status).ok()?).err();
        refusal = output.as_ref().and_then(check);
        refusal.is_some()
    };
    let status = client.follow_until(id, is_refused).await?;
    if let Some(refusal) = refusal {
        // Its finished tasks stay, and serve the next submission.
        client.jobs.cancel(JobRef { id: id.into() }).await?;
        return Err(refusal);
    }
    let report = report(&status)?;
    if status.state() == State::Succeeded {
        let next = match output {
            Some(folder) => {
                let next = view::try_model(folder.path(), &report);
                let request = DownloadRequest { job: id.into(), ..DownloadRequest::default() };
                download::save(client, request, || Ok(folder)).await.inspect_err(|_| {
                    note(format!(
                        "\nThe job has succeeded. {}",
                        jobs::suggest_download(id, global)
                    ));
                })?;
                next
            }
            None => jobs::suggest_download(id, global),
        };
        note(format!("\n{}\n\n{next}", view::summary(&status, &report)));
    }
    if global.json {
        print_json(&report)?;
    }
    jobs::verdict(&status, global)
}
