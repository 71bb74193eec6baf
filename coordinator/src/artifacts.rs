//! Opening the artifacts: whether they are where they were, and whether they are this store's own.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use mmt_artifacts::s3;

use crate::store::Store;

/// The job store's setting that names the artifacts which it last used.
const LAST_ROOT: &str = "artifacts";
/// The job store's setting that identifies the state folder under which its attempts were written.
const OWNER: &str = "owner";
/// How long to wait before asking S3 again, after its client has given up.
pub const OUTAGE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Artifacts {
    /// It reports an artifact as damaged or gone only while it can see the marker.
    pub store: mmt_artifacts::Store,
    /// The name of an empty file that tells the folder from a bare mount point. S3 has none.
    pub marker: String,
}

impl Artifacts {
    pub fn open(root: &Path, state_folder: &Path, jobs: &mut Store) -> Result<Self> {
        let last_root = jobs.setting(LAST_ROOT)?;
        let is_last = |root: &Path| last_root.as_deref().map(Path::new) == Some(root);
        let (artifacts, is_private) = if s3::is_url(root) {
            (Self { store: open_bucket(root, is_last(root))?, marker: String::new() }, false)
        } else {
            let store = mmt_artifacts::Store::create(root)?;
            let is_private = lies_within(store.root(), state_folder)?;
            let marker = format!(".mmt-{}", jobs.cluster_id()?);
            ensure_marker(&store, &marker, !is_private && is_last(store.root()))?;
            (Self { store: store.with_marker(&marker)?, marker }, is_private)
        };
        let root = artifacts.store.root().to_str().context("its path must be UTF-8")?;
        jobs.set_setting(LAST_ROOT, root)?;
        settle_ownership(state_folder, is_private, jobs)?;
        jobs.commit().map(|()| artifacts)
    }
}

/// Waits out an outage of a bucket that has worked before. A new one may just be misconfigured.
fn open_bucket(url: &Path, has_worked: bool) -> Result<mmt_artifacts::Store> {
    loop {
        match mmt_artifacts::Store::open(url) {
            Err(error) if has_worked && error.is_storage_down() => {
                tracing::warn!("{error}; trying again");
                std::thread::sleep(OUTAGE_PAUSE);
            }
            opened => return Ok(opened?),
        }
    }
}

fn ensure_marker(store: &mmt_artifacts::Store, name: &str, is_expected: bool) -> Result<()> {
    let path = store.path(name)?;
    if path.try_exists()? {
        return Ok(());
    }
    ensure!(
        !is_expected,
        "{} lacks the files that were there before; mount it, or, if they are lost for good, \
         create the empty file {}",
        store.root().display(),
        path.display()
    );
    let written = File::create(&path).and_then(|_| File::open(store.root())?.sync_all());
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// A copy of a state folder knows the original's attempts, whose files the original still needs. So
/// the copy gives up its right to remove them, unless the artifacts were copied along with it.
fn settle_ownership(state_folder: &Path, is_private: bool, jobs: &mut Store) -> Result<()> {
    // A move or a reboot keeps both of these, and a copy keeps neither.
    let metadata = fs::metadata(state_folder)?;
    let identity = format!("{}-{}", metadata.ino(), created_unix_ms(&metadata).unwrap_or(0));
    let is_original = match jobs.setting(OWNER)? {
        Some(owner) => owner == identity,
        // Format 1 names no owner, but only the original is older than its first job.
        None => match jobs.first_submission_unix_ms()? {
            Some(first_ms) => {
                created_unix_ms(&fs::metadata(jobs.path())?).is_some_and(|ms| ms <= first_ms)
            }
            None => true,
        },
    };
    if !is_original {
        if is_private {
            // The owner stays as it is, in case this copy is later given the original's artifacts.
            return Ok(());
        }
        tracing::warn!(
            "this state folder is a copy, so it removes none of the artifacts written before now; \
             if the original is gone for good, run `mmtctl gc --adopt`"
        );
        jobs.disown_attempts()?;
    }
    jobs.set_setting(OWNER, &identity)
}

fn created_unix_ms(metadata: &fs::Metadata) -> Option<u64> {
    Some(metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64)
}

/// A link or a mount inside `outer` leads out of it.
fn lies_within(canonical: &Path, outer: &Path) -> io::Result<bool> {
    Ok(canonical.starts_with(outer.canonicalize()?)
        && fs::metadata(canonical)?.dev() == fs::metadata(outer)?.dev())
}
