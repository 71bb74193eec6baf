//! From a path, a pattern or an `s3://` URL to bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use mmt_artifacts::s3;

use crate::error::{Error, Result};
use crate::progress::Meter;
use crate::stand_ins;

/// The files or objects that a path or pattern names, in sorted order. There is at least one.
pub fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let uploaded = stand_ins::matches(pattern);
    if !uploaded.is_empty() {
        return Ok(uploaded);
    }
    if s3::is_url(pattern) {
        let objects = s3::expand(pattern).map_err(Error::io(pattern))?;
        return Ok(objects.into_iter().map(|object| object.url).collect());
    }
    // What exists is no pattern, even with brackets in its name.
    let Some(base) = pattern.ancestors().find(|ancestor| ancestor.exists()) else {
        return matches(pattern, &pattern.to_string_lossy());
    };
    match pattern.strip_prefix(base) {
        Ok(rest) if base != pattern => {
            let base = glob::Pattern::escape(&base.to_string_lossy());
            matches(pattern, &Path::new(&base).join(rest).to_string_lossy())
        }
        _ if pattern.is_dir() => {
            Err(Error::in_file(pattern, "is a folder; name its files, as in `*.jsonl`"))
        }
        _ => Ok(vec![pattern.into()]),
    }
}

fn matches(written: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths =
        glob::glob_with(pattern, options).map_err(|cause| Error::in_file(written, cause.msg))?;
    let mut paths: Vec<_> =
        paths.collect::<Result<_, _>>().map_err(|cause| Error::in_file(written, cause))?;
    paths.retain(|path| !path.is_dir());
    if paths.is_empty() {
        return Err(Error::in_file(written, "no such file"));
    }
    Ok(paths)
}

/// The bytes of a file or object, as they are stored.
pub fn open_stored(path: &Path) -> Result<Box<dyn Read + Send>> {
    let stored = stand_ins::locate(path).map_err(Error::io(path))?;
    Ok(if s3::is_url(stored) {
        Box::new(s3::open(stored).map_err(Error::io(path))?)
    } else {
        Box::new(File::open(stored).map_err(Error::io(path))?)
    })
}

pub fn stored_bytes(path: &Path) -> Result<u64> {
    let stored = stand_ins::locate(path).map_err(Error::io(path))?;
    let on_disk = || Ok(stored.metadata()?.len());
    if s3::is_url(stored) { s3::size_bytes(stored) } else { on_disk() }.map_err(Error::io(path))
}

/// Whether its bytes can be read only once.
pub fn is_pipe(path: &Path) -> bool {
    stand_ins::locate(path).and_then(Path::metadata).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// Counts the bytes that pass.
pub struct Metered<'a, R> {
    pub stream: R,
    pub meter: Option<&'a Meter<'a>>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The kind `Other` is left to the libraries that unpack, for damaged data.
        let length = self.stream.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Other => io::Error::new(io::ErrorKind::ConnectionAborted, error),
            _ => error,
        })?;
        self.meter.inspect(|meter| meter.advance(length as u64));
        Ok(length)
    }
}
