//! `download`: saves a job's model, translations and report in a folder.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use mmt_proto::{DownloadRequest, FileChunk};
use mmt_spec::files;
use serde_json::json;

use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::local::Interrupts;
use crate::output_folder::OutputFolder;
use crate::terminal::{note, print, print_json, printable};
use crate::{Global, tensorboard};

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
    folder.commit(staging)
}
