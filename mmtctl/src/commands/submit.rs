//! `submit`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use mmt_proto::{State, SubmitRequest};
use mmt_spec::{Overrides, Plan};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{download, jobs};
use crate::client::{Client, report};
use crate::failure::{Failure, Result};
use crate::local::Cluster;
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
    /// Check the job and print its tasks, without running it
    #[arg(long)]
    dry_run: bool,
    /// Follow the job to its end
    #[arg(long)]
    wait: bool,
    /// Wait, then save the model, translations and report here
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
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
    // A cluster's workers may see files that this machine does not, and the other way round.
    if args.local {
        plan.sources().try_for_each(|source| mmt_corpus::check(source, &plan.job().languages))?;
    }
    if args.dry_run && global.json {
        return print_json(&json!({"name": plan.job().name, "tasks": plan.tasks()}));
    } else if args.dry_run {
        return print(view::plan(&plan));
    }
    // Better to learn now than after the training that the folder cannot be written.
    if let Some(folder) = &args.output {
        download::create_folder(folder)?;
    }
    if args.local { run_here(&args, &plan, global).await } else { send(&args, &plan, global).await }
}

async fn send(args: &Args, plan: &Plan, global: &Global) -> Result {
    let mut client = global.target.connect_to_cluster().await?;
    let id = submit(&mut client, plan).await?;
    announce(&id, global)?;
    let wait_command = global.target.suggest(&format!("wait {id}"));
    if !args.wait && args.output.is_none() {
        note(format!("Submitted. Follow it with: {wait_command}"));
        return if global.json { print_json(&json!({"job": id})) } else { Ok(()) };
    }
    let farewell = format!("The job goes on. Follow it with: {wait_command}");
    until_interrupted(finish(&mut client, &id, args.output.as_deref(), global), &farewell).await
}

async fn run_here(args: &Args, plan: &Plan, global: &Global) -> Result {
    let run = async {
        let state = global.target.state_folder();
        let mut cluster = Cluster::start(state.clone()).await?;
        let shares = cluster.add_workers(args.workers, plan).await?;
        note(format!("Running {} on {shares}", plan.job().name));

        let mut client = Client::from(cluster.jobs());
        let id = submit(&mut client, plan).await?;
        state.set_last_job(&id)?;
        announce(&id, global)?;
        let output = args.output.clone().unwrap_or_else(|| state.output(&id));
        tokio::select! {
            outcome = finish(&mut client, &id, Some(&output), global) => outcome,
            failure = cluster.collapse() => Err(failure),
        }
    };
    until_interrupted(run, "Stopped. The same command carries on from the last checkpoint.").await
}

/// On Ctrl-C, drops `work` and with it everything that it started.
async fn until_interrupted(work: impl Future<Output = Result>, farewell: &str) -> Result {
    let listen = |kind| signal(kind).map_err(Failure::cannot("listen for signals"));
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    tokio::select! {
        outcome = work => return outcome,
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    note(format!("\n{farewell}"));
    Err(Failure::INTERRUPTED)
}

async fn submit(client: &mut Client, plan: &Plan) -> Result<String> {
    let request = SubmitRequest {
        job_json: serde_json::to_string(plan.job()).map_err(Failure::cannot("send the job"))?,
        idempotency_key: format!("{:032x}", rand::random::<u128>()),
    };
    Ok(client.jobs.submit(request).await?.into_inner().id)
}

/// With `--json`, the id is part of the one object that the command prints.
fn announce(id: &str, global: &Global) -> Result {
    if global.json { Ok(()) } else { print(id) }
}

/// The summary goes to standard error, which leaves the id alone on standard output.
async fn finish(client: &mut Client, id: &str, output: Option<&Path>, global: &Global) -> Result {
    let status = client.follow(id).await?;
    let report = report(&status)?;
    if status.state() == State::Succeeded {
        let next = match output {
            Some(folder) => {
                download::save(client, id, None, folder).await?;
                view::try_model(folder, &report)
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
