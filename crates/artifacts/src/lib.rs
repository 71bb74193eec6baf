//! Stores the results of tasks, in a shared folder or on S3.
//!
//! An artifact is a folder with a [`Manifest`] of its files' checksums. The manifest is written
//! last, so a crash never leaves half an artifact. Ranks see only local folders, which a [`Lease`]
//! gives them: the artifacts themselves in a shared folder, and copies in a [`Cache`] for S3.
//!
//! ```
//! use mmt_artifacts::{Cache, Lease, Store};
//!
//! let disk = tempfile::tempdir()?;
//! let store = Store::create(&disk.path().join("artifacts"))?;
//! let lease = Lease::new(store, &Cache::new(disk.path().into(), 0))?;
//!
//! let output = lease.create("tasks/example/output")?;
//! std::fs::write(output.join("weights"), "1 2 3")?;
//! assert_eq!(lease.publish_output(&output)?.size_bytes(), 5);
//!
//! std::fs::write(output.join("weights"), "1 2 4")?;
//! assert!(lease.input("tasks/example/output", u64::MAX).unwrap_err().is_damage());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod disk;
mod error;
mod journal;
mod lease;
mod manifest;
mod permissions;
pub mod s3;
mod store;

pub use cache::{CACHE_FOLDER_PREFIX, Cache};
pub use disk::write_durably;
pub use error::{Error, is_unwritable};
pub use lease::Lease;
pub use manifest::{Entry, Manifest};
pub use permissions::make_private;
pub use store::{Store, TASKS_FOLDER};

#[cfg(test)]
mod tests;
