//! The requests to the Hub, and the cache that stands in for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

use hf_hub::progress::{DownloadEvent, Progress, ProgressEvent, ProgressHandler};
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFClient, HFClientSync, HFError, HFRepositorySync, RepoTypeModel};

use crate::error::{Error, Result};
use crate::name::Name;
use crate::published::{Published, Sizes, has_size};

/// A firewall may drop a connection without a word, and the cache is then asked after this long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A download fails once no byte has come for this long.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
const RETRIES: usize = 2;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// The Hub and its cache, as the `HF_*` variables describe them.
pub struct Hub {
    client: HFClientSync,
    is_offline: bool,
}

impl Hub {
    pub fn from_environment() -> Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("mmt/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()
            .map_err(HFError::from);
        let client = http
            .and_then(|http| {
                HFClient::builder().client(http).retry_max_attempts(RETRIES).build_sync()
            })
            .map_err(|error| Error::of_client("the Hub", error))?;
        // The library leaves this variable to its caller. The words are those that Python's takes.
        let offline = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        Ok(Self { client, is_offline: ["1", "on", "yes", "true"].contains(&&*offline) })
    }

    /// The folder in which programs keep what they have made of the Hub's files.
    pub fn assets() -> PathBuf {
        env::var_os("HF_ASSETS_CACHE").map_or_else(|| hf_hub::hf_home().join("assets"), Into::into)
    }

    /// Finds what `name` means today, without downloading its weights. If the Hub gives no answer,
    /// it finds what the name meant when it was last downloaded.
    pub fn find(&self, name: &Name) -> Result<Published> {
        if self.is_offline {
            let problem = "the cache lacks it or a part of it, and HF_HUB_OFFLINE is set";
            return self.find_cached(name).map_err(|_| Error::invalid(name, problem));
        }
        match self.ask(name).map_err(|error| Error::of_client(name, error)) {
            Ok((folder, all)) => {
                // One of these may have been cut short, or be the page of an error.
                for file in Published::first_files() {
                    let Some(&size) = all.get(&file) else { continue };
                    self.fetch(name, &folder, &file, size, Arc::default())?;
                }
                Published::read(name, folder, &all)
            }
            Err(error @ Error::Unreachable(_)) => self.find_cached(name).map_err(|_| error),
            Err(error) => Err(error),
        }
    }

    /// Finds a model that has been downloaded, without a request.
    pub fn find_cached(&self, name: &Name) -> Result<Published> {
        let repository = self.repository(name);
        let request = repository.snapshot_download().revision(name.revision());
        let folder = request.local_files_only(true).send();
        let listed = folder.and_then(|folder| Ok((sizes(&folder)?, folder)));
        let (all, folder) = listed.map_err(|error| Error::of_client(name, error))?;
        Published::read(name, folder, &all)
    }

    /// Gives the revision's folder in the cache, and lists the repository's files.
    fn ask(&self, name: &Name) -> Result<(PathBuf, Sizes), HFError> {
        let repository = self.repository(name);
        // Besides the files, this stores which commit the revision is, for when there is no Hub.
        let request = repository.snapshot_download().revision(name.revision());
        let folder = request.allow_patterns(Published::first_files()).send()?;
        let entries = repository.list_tree().revision(commit(&folder)).send()?;
        let files = entries.into_iter().filter_map(|entry| match entry {
            RepoTreeEntry::File { path, size, .. } if !path.contains('/') => Some((path, size)),
            _ => None,
        });
        Ok((folder, files.collect()))
    }

    /// Completes the model's folder. `progress` hears how many bytes have come, and of how many.
    pub fn download(&self, model: &Published, progress: &dyn Fn(u64, u64)) -> Result<()> {
        let mut files: Vec<_> = model.missing().collect();
        // With the weights last, a cache that has them has all the rest.
        files.sort_by_key(|(_, size)| *size);
        let (mut done, total) = (0, files.iter().map(|(_, size)| size).sum());
        for (file, size) in files {
            let (received, (sender, outcome)) = (Arc::<Received>::default(), mpsc::channel());
            thread::scope(|scope| {
                let counter = received.clone();
                scope.spawn(move || {
                    sender.send(self.fetch(&model.name, &model.folder, file, size, counter))
                });
                let mut told = 0;
                loop {
                    match outcome.recv_timeout(PROGRESS_INTERVAL) {
                        Err(RecvTimeoutError::Timeout) => {}
                        ended => return ended.expect("a download does not panic"),
                    }
                    // A download that stands still must not look alive to a worker's watchdog.
                    let bytes = received.0.load(Ordering::Relaxed).min(size);
                    if std::mem::replace(&mut told, bytes) != bytes {
                        progress(done + bytes, total);
                    }
                }
            })?;
            done += size;
            progress(done, total);
        }
        Ok(())
    }

    /// Makes sure that `folder` has the file, with the size that the Hub lists for it.
    fn fetch(
        &self,
        name: &Name,
        folder: &Path,
        file: &str,
        size: u64,
        received: Arc<Received>,
    ) -> Result<()> {
        let path = folder.join(file);
        let is_whole = || has_size(&path, size);
        // The library stores whatever answer it gets, even an error, so only the size tells.
        let discard = || {
            let blob = path.canonicalize().into_iter();
            blob.chain([path.clone()]).for_each(|damaged| drop(fs::remove_file(damaged)));
        };
        if is_whole() {
            return Ok(());
        }
        discard();
        let repository = self.repository(name);
        loop {
            let request = repository.download_file().filename(file).revision(commit(folder));
            match request.progress(Progress::from(received.clone())).send() {
                // Another process is downloading the same file.
                Err(HFError::CacheLockTimeout { .. }) => {}
                Err(error) => return Err(Error::of_client(name, error)),
                Ok(_) if is_whole() => return Ok(()),
                Ok(_) => {
                    discard();
                    return Err(Error::Failed(format!(
                        "{name}: {file} arrived damaged; try again"
                    )));
                }
            }
        }
    }

    fn repository(&self, name: &Name) -> HFRepositorySync<RepoTypeModel> {
        let (owner, model) = hf_hub::split_id(name.repository());
        self.client.model(owner, model)
    }
}

/// The cache names a revision's folder after its commit.
fn commit(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn sizes(folder: &Path) -> std::io::Result<Sizes> {
    let files = fs::read_dir(folder)?.flatten().filter_map(|entry| {
        // The entries are links, and what they lead to may have been removed.
        let found = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file)?;
        Some((entry.file_name().into_string().ok()?, found.len()))
    });
    Ok(files.collect())
}

/// How many bytes of one file have come.
#[derive(Default)]
struct Received(AtomicU64);

impl ProgressHandler for Received {
    fn on_progress(&self, event: &ProgressEvent) {
        let bytes = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                files.iter().map(|file| file.bytes_completed).sum()
            }
            ProgressEvent::Download(DownloadEvent::AggregateProgress {
                bytes_completed, ..
            }) => *bytes_completed,
            _ => return,
        };
        self.0.fetch_max(bytes, Ordering::Relaxed);
    }
}
