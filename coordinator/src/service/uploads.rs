//! Taking in the files that only a user's own machine has.
//!
//! A file is known by its hash. Its parts gather in the state folder, where they outlast a broken
//! connection and a restart. Once it is whole and checked, it becomes an artifact.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mmt_artifacts::{Manifest, TASKS_FOLDER};
use mmt_proto::{LookReply, LookRequest, MAX_UPLOADED_FILES, UploadReply, UploadRequest, question};
use nix::sys::statvfs::fstatvfs;
use tokio::sync::{Mutex, MutexGuard};
use tonic::Status;

use super::{Service, blocking, internal, questions};
use crate::event_loop::now_ms;
use crate::people::{Person, sha256};
use crate::scheduler::Key;

/// The name of the file in an upload's folder.
pub const FILE_NAME: &str = "file";
const FOLDER: &str = "uploads";
/// An upload leaves this much room for the job store, which is on the same disk.
const SPARE_BYTES: u64 = 64 << 20;
/// `gc` and `delete` remove an unfinished upload that has stood still for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Uploads {
    folder: PathBuf,
    max_mib: u64,
    /// One is held while a file is written, by the first digit of its hash.
    locks: Arc<[Mutex<()>; 16]>,
}

impl Uploads {
    pub fn new(state_folder: &Path, max_mib: u32) -> Self {
        Self { folder: state_folder.join(FOLDER), max_mib: max_mib.into(), locks: Arc::default() }
    }

    /// Keeps uploads out of the artifacts, where `gc` would take a half-stored one for garbage.
    pub async fn pause(&self) -> Vec<MutexGuard<'_, ()>> {
        let mut guards = Vec::new();
        for lock in self.locks.iter() {
            guards.push(lock.lock().await);
        }
        guards
    }

    /// They must be [paused](Uploads::pause).
    pub fn remove_abandoned(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder).into_iter().flatten() {
            let folder = entry?.path();
            let changed = folder.join(FILE_NAME).metadata().and_then(|file| file.modified());
            if !changed.is_ok_and(|at| at.elapsed().unwrap_or_default() < ABANDONED_AFTER) {
                fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }
}

/// No task's key is the hash of such a text, so no upload can pass for a task's result.
pub fn key_of(file_sha256: &str) -> Key {
    Key(sha256(format!("upload {file_sha256}").as_bytes()))
}

pub async fn look(service: &Service, request: LookRequest) -> Result<LookReply, Status> {
    if request.paths.len() > MAX_UPLOADED_FILES {
        let message = format!("one call looks at no more than {MAX_UPLOADED_FILES} paths");
        return Err(Status::invalid_argument(message));
    }
    let answers = questions::ask(service, question::Body::Look(request)).await?;
    let workers = answers.into_values().map(|it| it.and_then(|it| it.stamps).unwrap_or_default());
    Ok(LookReply { workers: workers.collect(), max_upload_bytes: service.uploads.max_mib << 20 })
}

pub async fn receive(
    service: Service,
    person: Person,
    part: UploadRequest,
) -> Result<UploadReply, Status> {
    let Uploads { folder, max_mib, locks } = &service.uploads;
    let hash = hex::decode(&part.sha256)
        .ok()
        .filter(|hash| hash.len() == 32 && hex::encode(hash) == part.sha256);
    let hash = hash.ok_or(Status::invalid_argument("`sha256` takes 64 lower-case hex digits"))?;
    if part.size_bytes > max_mib << 20 {
        let message = format!("an upload has at most {max_mib} MiB; see --max-upload-mib");
        return Err(Status::invalid_argument(message));
    }
    if part.offset.saturating_add(part.data.len() as u64) > part.size_bytes {
        return Err(Status::invalid_argument("this part goes past the end of the file"));
    }
    let _writing = locks[usize::from(hash[0] >> 4)].lock().await;
    let (file_sha256, size_bytes, key) =
        (part.sha256.clone(), part.size_bytes, key_of(&part.sha256));
    if service.event_loop.read(move |state| state.output_folder(&key)).await?.is_some() {
        return Ok(UploadReply { received_bytes: size_bytes });
    }
    let folder = folder.join(&file_sha256);
    let target = folder.clone();
    let received_bytes = blocking(move || append(&target, &part)).await?.map_err(|error| {
        fs::remove_dir_all(&folder).ok();
        Status::resource_exhausted(format!("the coordinator cannot keep the upload: {error}"))
    })?;
    if received_bytes >= size_bytes {
        publish(&service, person, folder, file_sha256).await?;
    }
    Ok(UploadReply { received_bytes: received_bytes.min(size_bytes) })
}

/// Gives the length of the file afterwards.
fn append(folder: &Path, part: &UploadRequest) -> io::Result<u64> {
    fs::create_dir_all(folder)?;
    let mut file = File::options().create(true).append(true).open(folder.join(FILE_NAME))?;
    let (length, disk) = (file.metadata()?.len(), fstatvfs(&file)?);
    let free_bytes = disk.blocks_available().saturating_mul(disk.fragment_size());
    if free_bytes < part.size_bytes.saturating_sub(length) + SPARE_BYTES {
        let free_mib = free_bytes >> 20;
        return Err(io::Error::other(format!("its state folder has only {free_mib} MiB free")));
    }
    if length == part.offset {
        file.write_all(&part.data)?;
    }
    Ok(file.metadata()?.len())
}

async fn publish(
    service: &Service,
    person: Person,
    local: PathBuf,
    file_sha256: String,
) -> Result<(), Status> {
    let sealed = local.clone();
    let manifest = blocking(move || Manifest::seal(&sealed)).await?.map_err(internal)?;
    if !manifest.files.iter().map(|file| &file.sha256).eq([&file_sha256]) {
        fs::remove_dir_all(local).map_err(internal)?;
        return Err(Status::data_loss(
            "it changed or was damaged on its way; submit the job again",
        ));
    }
    let key = key_of(&file_sha256);
    let start = format!("{TASKS_FOLDER}/{}", key.0);
    let claiming = service.event_loop.call(move |inner| {
        let cluster = &inner.state.scheduler().saved().cluster;
        let folder = format!("{start}/{cluster}-{}-upload/output", now_ms());
        inner.state.store.own(&folder).map(|()| folder)
    });
    let (folder, artifacts) = (claiming.await?, service.artifacts.store.clone());
    let storing = blocking(move || artifacts.import(&local, &folder).map(|()| (local, folder)));
    let (local, folder) = storing.await?.map_err(internal)?;
    let text = format!("uploaded {} bytes with the SHA-256 {file_sha256}", manifest.size_bytes());
    let recording = service.event_loop.call(move |inner| {
        inner.state.store.add_upload(&key, folder)?;
        inner.audit(&person, text)
    });
    recording.await?;
    fs::remove_dir_all(local).map_err(internal)
}
