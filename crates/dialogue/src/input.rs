//! One file to read: on disk, on S3, in an archive or from a pipe.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::mem;
use std::path::{Path, PathBuf};

use mmt_artifacts::s3;

use crate::error::{Error, Result};
use crate::files::{Metered, open_stored, stored_bytes};
use crate::progress::Meter;
use crate::stand_ins::locate;
use crate::unpack::{Limit, is_packed, unpack};

/// How much of a file is looked at to tell its format.
pub(crate) const START_BYTES: u64 = 8 << 10;

/// The unpacked bytes of a file.
pub(crate) struct Input<'a> {
    /// What errors call it.
    pub name: String,
    pub stream: Box<dyn Read + 'a>,
    pub limit: Limit,
    /// Where the same bytes lie on this machine's disk, if they do.
    on_disk: Option<(PathBuf, Option<&'a Meter<'a>>)>,
}

impl<'a> Input<'a> {
    pub fn open(
        path: &Path,
        max_unpacked_mib: Option<u64>,
        meter: Option<&'a Meter<'a>>,
    ) -> Result<Self> {
        let stored = Metered { stream: open_stored(path)?, meter };
        let limit = Limit::new(stored_bytes(path)?, max_unpacked_mib);
        let name = path.display().to_string();
        let stream = unpack(&name, stored, &limit, true).map_err(Error::io(path))?;
        let file = locate(path).map_err(Error::io(path))?;
        let is_on_disk = !s3::is_url(file) && !is_packed(&name) && file.is_file();
        Ok(Self { name, stream, limit, on_disk: is_on_disk.then(|| (file.into(), meter)) })
    }

    pub fn of_stream(name: &str, stream: impl Read + 'a, limit: Limit) -> Self {
        Self { name: name.into(), stream: Box::new(stream), limit, on_disk: None }
    }

    /// Its first bytes, which are still there to be read afterwards.
    pub fn start(&mut self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        let read = self.stream.by_ref().take(START_BYTES).read_to_end(&mut start);
        read.map_err(Error::io(self.name.as_ref()))?;
        let rest = mem::replace(&mut self.stream, Box::new(io::empty()));
        self.stream = Box::new(Cursor::new(start.clone()).chain(rest));
        Ok(start)
    }

    /// It as a file to seek in. What is not on disk is copied to a temporary file without a name.
    pub fn into_file(self) -> Result<File> {
        let open = || -> io::Result<File> {
            if let Some((path, meter)) = &self.on_disk {
                let file = File::open(path)?;
                let length = file.metadata()?.len();
                meter.inspect(|meter| meter.advance(length));
                return Ok(file);
            }
            let mut file = tempfile::tempfile()?;
            io::copy(&mut self.limit.renewed().guard(self.stream), &mut file)?;
            file.rewind()?;
            Ok(file)
        };
        open().map_err(Error::io(self.name.as_ref()))
    }
}
