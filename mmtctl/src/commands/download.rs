//! `download`: saves a job's model, translations and report in a folder.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use mmt_proto::{DownloadRequest, FileChunk};
use mmt_spec::{Report, files};
use serde_json::json;

use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::local::Interrupts;
use crate::output_folder::{OutputFolder, Staging, read_report};
use crate::terminal::{note, print, print_json, printable};
use crate::{Global, model_card, tensorboard};

#[derive(clap::Args)]
pub struct Args {
    /// The id that `submit` printed
    job: String,
    /// The folder to write
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Take the model as this stage left it [default: the last stage]
    #[arg(long, value_name = "NAME")]
    stage: Option<String>,
    /// Leave out the model, metrics.jsonl and TensorBoard's files
    #[arg(long)]
    no_model: bool,
    /// Remove the files of another job that the folder holds
    #[arg(long)]
    replace: bool,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let Args { job, folder, stage, no_model, replace } = args;
    let mut client = global.target.connect().await?;
    let request = DownloadRequest { job, stage: stage.unwrap_or_default(), no_model };
    let download = save(&mut client, request, || OutputFolder::open(&folder, replace));
    let files =
        Interrupts::listen()?.until_either(download).await.ok_or(Failure::INTERRUPTED)??;
    let paths: Vec<_> = files.iter().map(|file| folder.join(file).display().to_string()).collect();
    if global.json {
        print_json(&json!({"files": paths}))
    } else {
        print(printable(&paths.join("\n")))
    }
}

/// Gives the files' names. The folder is opened only once the coordinator has something to send.
pub async fn save(
    client: &mut Client,
    request: DownloadRequest,
    open: impl FnOnce() -> Result<OutputFolder>,
) -> Result<Vec<String>> {
    let monitor = client.monitor();
    let receive = async {
        let mut chunks = client.jobs.download(request).await?.into_inner();
        let folder = open()?;
        let mut staging = folder.stage()?;
        while let Some(FileChunk { path, data }) = chunks.message().await? {
            let file = File::options().create(true).append(true).open(staging.add(&path));
            file.and_then(|mut file| file.write_all(&data)).map_err(folder.cannot_write())?;
        }
        Result::Ok((staging, folder))
    };
    let (mut staging, folder) = monitor.during(receive, note).await?;
    if staging.has(files::METRICS) {
        tensorboard::convert(&staging.path_of(files::METRICS), |name| staging.add(&name))
            .map_err(Failure::cannot(format!("convert {} for TensorBoard", files::METRICS)))?;
    }
    if staging.has(&format!("{}/{}", files::MODEL_DIR, files::MODEL_WEIGHTS)) {
        let report = read_report(&staging.path_of(files::REPORT));
        let card = model_card::text(&report.map_err(Failure::cannot("read the job's report"))?);
        fs::write(staging.add(&model_card::name()), card).map_err(folder.cannot_write())?;
    }
    for stage in untraced_stages(&staging) {
        note(printable(&format!(
            "stage {stage} has no trace, as a job without `trace` had already run it; \
             `mmt-worker bench --trace` traces it by itself"
        )));
    }
    folder.commit(staging)
}

/// The finished stages whose traces the job asks for in vain.
fn untraced_stages(staging: &Staging) -> Vec<String> {
    let read = |name| fs::read_to_string(staging.path_of(name)).unwrap_or_default();
    let asks = read(files::JOB).lines().any(|line| line == "trace:");
    let report = serde_json::from_str::<Report>(&read(files::REPORT)).ok().filter(|_| asks);
    let stages = report.into_iter().flat_map(|report| report.stages);
    let finished = stages.filter(|stage| stage.weights_sha256.is_some()).map(|stage| stage.name);
    finished.filter(|stage| !staging.has(&files::trace(stage))).collect()
}
