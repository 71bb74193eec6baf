//! Sends a cluster the files of a job that its workers do not see as this machine does.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use indicatif::HumanBytes;
use mmt_dialogue::Stamp;
use mmt_proto::{LookReply, LookRequest, MAX_UPLOADED_FILES, UploadRequest, UploadedFile};
use mmt_spec::Plan;

use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::output_folder::checksum;
use crate::terminal::{note, one_line};
use crate::view::bytes_bar;

const PART_BYTES: u64 = 2 << 20;

/// Paths that this machine cannot read are left to the workers.
pub async fn send(client: &Client, plan: &Plan) -> Result<Vec<UploadedFile>> {
    let paths: BTreeSet<_> = plan.tasks().iter().flat_map(|task| task.kind.paths()).collect();
    let on_disk = paths.iter().filter(|path| path.is_absolute());
    let here: Vec<_> = on_disk.filter_map(|path| Some((path.to_str()?, stamp(path)?))).collect();
    let mut uploaded = Vec::new();
    for some in here.chunks(MAX_UPLOADED_FILES) {
        let request = LookRequest { paths: some.iter().map(|&(path, _)| path.into()).collect() };
        let seen = client.retry(async |jobs| jobs.look(request.clone()).await).await??;
        for &(written, stamp) in some {
            let files = mmt_dialogue::expand(written.as_ref())?;
            if !needs_upload(written, stamp, &seen, &files, uploaded.len())? {
                continue;
            }
            for file in files {
                let (sha256, path) = (upload(client, &file).await?, file.to_string_lossy().into());
                uploaded.push(UploadedFile { written: written.into(), path, sha256 });
            }
        }
    }
    Ok(uploaded)
}

/// The note explains a worker's refusal of a path that is only misspelt.
fn stamp(path: &Path) -> Option<Stamp> {
    let stamp = Stamp::of(path);
    if stamp.is_none() {
        note(one_line(&format!(
            "Leaving {} to the workers, as it cannot be read here",
            path.display()
        )));
    }
    stamp
}

/// A worker may have another file under the same path, so the name alone is not enough.
fn needs_upload(
    written: &str,
    own: Stamp,
    LookReply { workers, max_upload_bytes }: &LookReply,
    files: &[impl AsRef<Path>],
    files_so_far: usize,
) -> Result<bool> {
    let theirs = || workers.iter().map(|worker| worker.stamps.get(written));
    let have_sizes = theirs().all(|it| it.is_some_and(|it| it.sizes == own.sizes));
    if !workers.is_empty() && have_sizes && theirs().flatten().all(|it| it.times == own.times) {
        return Ok(false);
    }
    let sizes = files.iter().map(|file| mmt_dialogue::stored_bytes(file.as_ref()));
    let largest = sizes.collect::<mmt_dialogue::Result<Vec<_>>>()?.into_iter().max().unwrap_or(0);
    let problem = if largest > *max_upload_bytes {
        let (size, limit) = (HumanBytes(largest), HumanBytes(*max_upload_bytes));
        format!(
            "{written} has a file of {size}, and the coordinator's --max-upload-mib allows {limit}"
        )
    } else if files_so_far + files.len() > MAX_UPLOADED_FILES {
        format!(
            "with {written}, the job has more than the {MAX_UPLOADED_FILES} files that it may upload"
        )
    } else {
        return Ok(true);
    };
    if !have_sizes {
        let remedy = "put it under the workers' --data-root, or on S3";
        return Err(Failure::Input(format!("{problem}; {remedy}")));
    }
    note(one_line(&format!("warning: {problem}, so the workers will read their own copy")));
    Ok(false)
}

/// Goes on from wherever an earlier try stopped, and gives the file's hash.
async fn upload(client: &Client, path: &Path) -> Result<String> {
    let name = one_line(&path.to_string_lossy());
    let cannot_read = || Failure::cannot(format!("read {name}"));
    let real = path.canonicalize().map_err(cannot_read())?;
    // A job file may come from anybody, and an error about a bad row would quote it to everybody.
    if mmt_dialogue::is_secret(&real) {
        return Err(Failure::Input(format!(
            "{name} leads to a token or a key, which no job may read"
        )));
    }
    let sha256 =
        checksum(&real)?.ok_or_else(|| Failure::Input(format!("{name} is not a plain file")))?;
    let mut file = File::open(real).map_err(cannot_read())?;
    let size_bytes = file.metadata().map_err(cannot_read())?.len();
    let send = async |offset, data| {
        let part = UploadRequest { sha256: sha256.clone(), size_bytes, offset, data };
        let answer = client.retry(async |jobs| jobs.upload(part.clone()).await).await?;
        answer.map(|reply| reply.received_bytes).map_err(|status| match status.into() {
            Failure::Operation(cause) => Failure::cannot(format!("upload {name}"))(cause),
            other => other,
        })
    };
    let mut sent_bytes = send(0, Vec::new()).await?;
    let size = HumanBytes(size_bytes);
    note(match sent_bytes {
        0 => format!("Uploading {name} ({size})"),
        _ if sent_bytes == size_bytes => format!("The cluster has {name} already"),
        _ => {
            format!("Uploading {name} ({size}), of which {} arrived before", HumanBytes(sent_bytes))
        }
    });
    let bar = bytes_bar(size_bytes).with_position(sent_bytes);
    while sent_bytes < size_bytes {
        let mut part = vec![0; PART_BYTES.min(size_bytes - sent_bytes) as usize];
        let read = file.seek(SeekFrom::Start(sent_bytes)).and_then(|_| file.read_exact(&mut part));
        read.map_err(cannot_read())?;
        sent_bytes = send(sent_bytes, part).await?;
        bar.set_position(sent_bytes);
    }
    Ok(sha256)
}
