//! Objects named `s3://BUCKET/KEY`, through calls that block. They work on any thread.
//!
//! The endpoint and the keys come from the usual `AWS_*` variables. As in `std::fs`, an error
//! does not repeat the name, and its kind says whether the object is missing or forbidden.
//! A request that stalls or meets an outage is repeated, and at last fails with [`OUTAGE`].

mod bucket;
mod explain;
mod reader;
mod refusal;
mod region;
mod request;
mod settings;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

pub(crate) use bucket::Bucket;
pub use explain::OUTAGE;
pub use reader::Reader;
pub use request::{is_waiting, outage, wait_out_outages};

const SCHEME: &str = "s3://";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub url: PathBuf,
    pub size_bytes: u64,
}

pub fn is_url(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(SCHEME.as_bytes())
}

pub fn size_bytes(url: &Path) -> io::Result<u64> {
    let (bucket, key) = locate(url)?;
    Ok(bucket.head(key)?.size)
}

pub fn open(url: &Path) -> io::Result<Reader> {
    let (bucket, key) = locate(url)?;
    bucket.open(key)
}

/// The objects that a name or a pattern stands for, sorted by name. There is at least one.
pub fn expand(pattern: &Path) -> io::Result<Vec<Object>> {
    let (bucket, key) = locate(pattern)?;
    expand_in(&bucket, key)
}

pub(crate) fn expand_in(bucket: &Bucket, key: &str) -> io::Result<Vec<Object>> {
    // What exists is no pattern, even with brackets in its name.
    let missing = match bucket.head(key) {
        Ok(found) => return Ok(vec![Object { url: bucket.url(key), size_bytes: found.size }]),
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        Err(error) => return Err(error),
    };
    let Some(wildcard) = key.find(['*', '?', '[']) else {
        let folder = invalid("is a folder; name its files, as in `*.jsonl`");
        return Err(if bucket.list(key)?.is_empty() { missing } else { folder });
    };
    let pattern = Pattern::new(key).map_err(|error| invalid(error.msg))?;
    let as_on_disk = MatchOptions {
        require_literal_separator: true,
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let folder = key[..wildcard].rsplit_once('/').map_or("", |(folder, _)| folder);
    let matches: Vec<_> = (bucket.list(folder)?.into_iter())
        .filter(|(key, _)| pattern.matches_with(key, as_on_disk))
        .map(|(key, size_bytes)| Object { url: bucket.url(&key), size_bytes })
        .collect();
    if matches.is_empty() { Err(missing) } else { Ok(matches) }
}

/// A URL's bucket, and its key with no `/` at the end.
pub(crate) fn locate(url: &Path) -> io::Result<(Bucket, &str)> {
    let rest = url.to_str().and_then(|url| url.strip_prefix(SCHEME)).unwrap_or_default();
    let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
    if !is_plain(name) {
        return Err(invalid("write it as s3://BUCKET/KEY"));
    }
    Ok((Bucket::named(name)?, key.trim_end_matches('/')))
}

/// The name of a bucket or a region becomes part of an address, which it must not redirect.
fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message.into())
}
