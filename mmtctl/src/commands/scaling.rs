//! `scaling`: trains one job on more and more of this machine's GPUs, and once with a worker killed.

mod run;
mod table;

use std::fs;
use std::path::Path;

use clap::builder::RangedU64ValueParser;
use mmt_spec::{Length, Overrides, Plan};

use self::run::{Run, train};
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::Interrupts;
use crate::table::TableArgs;
use crate::terminal::{note, one_line, print, print_json};
use crate::view::counted;

const JOB: &str = include_str!("scaling/job.yaml");
/// What makes the job small enough for CPUs.
const ON_CPUS: [&str; 6] = [
    "resources.device=cpu",
    "data.pairs.0.dialogues=1000",
    "model={width: 64, ffn: 128, heads: 4, layers: 2, dropout: 0.1, norm: pre}",
    "stages.train.steps=200",
    "stages.train.batch.tokens=256",
    "stages.train.batch.shards=8",
];

#[derive(clap::Args)]
pub struct Args {
    /// Rehearse with a tiny model, on up to this many CPU ranks
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=8))]
    cpu: Option<usize>,
    /// Change a key of the job, as in stages.train.steps=1000
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    table: TableArgs,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let folder = tempfile::Builder::new().prefix("mmt-scaling-").tempdir();
    let folder = folder.map_err(Failure::cannot("make a temporary folder"))?;
    fs::write(folder.path().join("job.yaml"), JOB).map_err(Failure::cannot("write the job"))?;
    let measuring = measure(&args, folder.path());
    let runs =
        Interrupts::listen()?.until_either(measuring).await.ok_or(Failure::INTERRUPTED)??;
    if global.json {
        print_json(&table::json(&runs))?;
    } else {
        print(table::table(&runs, &args.set).render(args.table.table))?;
    }
    if table::has_passed(&runs) { Ok(()) } else { Err(Failure::Silent(1)) }
}

/// A run that fails does not keep the others from being tried.
async fn measure(args: &Args, folder: &Path) -> Result<Vec<Run>> {
    let one = args.plan(folder, &[])?;
    let stage = one.tasks().iter().find_map(|task| task.kind.train());
    let Some((shards, Length::Steps(steps))) = stage.map(|stage| (stage.shards, &stage.length))
    else {
        return Err(Failure::input("the job needs a stage with `steps`"));
    };
    // Each GPU gets a worker of its own, so that one can be killed.
    let workers = args.cpu.unwrap_or(shards);
    let start = async |least: usize, most: usize, kill_at: Option<u64>| {
        let mut set = vec![format!("resources.min={least}"), format!("resources.max={most}")];
        set.extend(kill_at.map(|step| format!("checkpoint.every={}", step.div_ceil(2))));
        let killing = if kill_at.is_some() { ", and killing one" } else { "" };
        note(format!("Training on {}{killing}", counted(most, "rank")));
        let run = train(&args.plan(folder, &set)?, folder, workers, kill_at).await?;
        run.failure.iter().for_each(|failure| note(format!("It failed: {}", one_line(failure))));
        Result::Ok(run)
    };
    let mut runs = vec![start(1, 1, None).await?];
    let most = runs[0].devices.len().min(shards);
    while let Some(last) = runs.last().map(|run| run.ranks).filter(|&last| last < most) {
        let ranks = most.min(2 * last);
        runs.push(start(ranks, ranks, None).await?);
    }
    if most > 1 {
        runs.push(start(most - 1, most, Some(steps.div_ceil(2))).await?);
    }
    Ok(runs)
}

impl Args {
    fn plan(&self, folder: &Path, last: &[String]) -> Result<Plan> {
        let on_cpus = ON_CPUS.into_iter().filter(|_| self.cpu.is_some()).map(String::from);
        let set = on_cpus.chain(self.set.iter().chain(last).cloned()).collect();
        mmt_spec::load(&folder.join("job.yaml"), &Overrides { set, data_dir: None })
            .map_err(Failure::input)
    }
}
