//! `download`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use mmt_proto::{DownloadRequest, FileChunk};
use mmt_spec::files;
use serde_json::json;

use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::terminal::{print, print_json, printable};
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
}

pub async fn run(args: Args, global: &Global) -> Result {
    let mut client = global.target.connect().await?;
    let request = request(&args.job, args.stage, args.no_model);
    let files = receive(&mut client, request, &args.folder).await?;
    let paths: Vec<_> =
        files.iter().map(|file| args.folder.join(file).display().to_string()).collect();
    if global.json {
        print_json(&json!({"files": paths}))
    } else {
        print(printable(&paths.join("\n")))
    }
}

pub fn create_folder(folder: &Path) -> Result {
    fs::create_dir_all(folder).map_err(Failure::cannot(format!("create {}", folder.display())))
}

/// Gives the files' names.
pub async fn save(
    client: &mut Client,
    job: &str,
    stage: Option<String>,
    folder: &Path,
) -> Result<Vec<String>> {
    receive(client, request(job, stage, false), folder).await
}

/// Leaves out the model and the metrics.
pub async fn save_results(
    client: &mut Client,
    job: &str,
    stage: Option<String>,
    folder: &Path,
) -> Result {
    receive(client, request(job, stage, true), folder).await.map(drop)
}

fn request(job: &str, stage: Option<String>, no_model: bool) -> DownloadRequest {
    DownloadRequest { job: job.into(), stage: stage.unwrap_or_default(), no_model }
}

/// The files move into place only once all have arrived, so a broken download never mixes one
/// model's files with another's.
async fn receive(
    client: &mut Client,
    request: DownloadRequest,
    folder: &Path,
) -> Result<Vec<String>> {
    let mut chunks = client.jobs.download(request).await?.into_inner();
    let cannot_write = || Failure::cannot(format!("write in {}", folder.display()));
    create_folder(folder)?;
    let staging = tempfile::TempDir::with_prefix_in(".download", folder).map_err(cannot_write())?;

    let staged = |number: usize| staging.path().join(number.to_string());
    let mut names: Vec<String> = Vec::new();
    while let Some(FileChunk { path, data }) = chunks.message().await? {
        if names.last() != Some(&path) {
            names.push(path);
        }
        let file = File::options().create(true).append(true).open(staged(names.len() - 1));
        file.and_then(|mut file| file.write_all(&data)).map_err(cannot_write())?;
    }
    if let Some(metrics) = names.iter().position(|name| name == files::METRICS) {
        let place = |name| {
            names.push(name);
            staged(names.len() - 1)
        };
        let converted = tensorboard::convert(&staged(metrics), place);
        converted
            .map_err(Failure::cannot(format!("convert {} for TensorBoard", files::METRICS)))?;
    }
    names.iter().try_for_each(|name| require_inside(folder, name))?;
    for (number, name) in names.iter().enumerate() {
        let path = folder.join(name);
        create_folder(path.parent().unwrap_or(folder))?;
        fs::rename(staged(number), path).map_err(cannot_write())?;
    }
    Ok(names)
}

/// A link in the file's own place does no harm: renaming replaces it, and does not follow it.
fn require_inside(folder: &Path, name: &str) -> Result {
    let path = Path::new(name);
    if name.is_empty() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        let message = format!("the coordinator sent {name:?}, which is outside the folder");
        return Err(Failure::Operation(message));
    }
    let subfolders = path.ancestors().skip(1).filter(|part| !part.as_os_str().is_empty());
    match subfolders.map(|part| folder.join(part)).find(|part| part.is_symlink()) {
        Some(link) => Err(Failure::Input(format!(
            "{} is a link, and a download writes only under its own folder; remove the link",
            link.display()
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::require_inside;

    #[test]
    fn only_names_under_the_folder_are_taken() {
        let folder = tempfile::tempdir().unwrap();
        assert!(require_inside(folder.path(), "model/config.json").is_ok());
        for name in ["", ".", "../beside", "model/../..", "/absolute"] {
            assert!(require_inside(folder.path(), name).is_err(), "{name}");
        }
    }
}
