//! Stores an artifact and reads it back, as a worker does with a checkpoint.

use std::fs;
use std::path::Path;
use std::time::Instant;

use mmt_artifacts::{Cache, Lease, Store};
use rand::rngs::StdRng;
use rand::{RngCore, SeedableRng};

const BYTES: usize = 32 << 20;

pub(super) const REMEDY: &str =
    "free some space there, and see that the worker's user or keys may read and write";

/// The speed of writing, up to the manifest. On S3, `scratch` holds the file before its upload.
pub(super) fn bytes_per_second(
    artifacts: &str,
    folder: &str,
    scratch: &Path,
) -> anyhow::Result<f64> {
    let store = Store::open(Path::new(artifacts))?;
    let lease = Lease::new(store.clone(), &Cache::new(scratch.into(), 0))?;
    // A file system that compresses would make light work of anything but noise.
    let mut noise = vec![0; BYTES];
    StdRng::seed_from_u64(0).fill_bytes(&mut noise);

    let started = Instant::now();
    let local = lease.create(folder)?;
    fs::write(local.join("noise"), noise)?;
    lease.publish_output(&local)?;
    let seconds = started.elapsed().as_secs_f64();
    store.verify(folder, u64::MAX)?;
    Ok(BYTES as f64 / seconds)
}
