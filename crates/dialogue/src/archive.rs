//! The files in a zip or tar archive. They are streamed, and never written out under their names.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use mmt_artifacts::s3;
use zip::ZipArchive;

use crate::error::{Error, Result};
use crate::files::{Metered, open_stored, stored_bytes};
use crate::input::Input;
use crate::progress::Meter;
use crate::stand_ins::locate;
use crate::unpack::{Limit, as_damage, extension, is_packed, unpack};

const MAX_MEMBERS: usize = 100_000;
/// Linux's limit on a path.
const MAX_NAME_BYTES: usize = 4096;

pub(crate) fn is_archive(path: &Path) -> bool {
    matches!(&*extension(&path.to_string_lossy()), "zip" | "tar")
}

pub(crate) struct Archive {
    pub path: PathBuf,
    is_zip: bool,
    /// A zip file is read from its end, so one that is on S3 or packed again is copied first.
    /// The copy has no name, so not even a killed process leaves it behind.
    copy: Option<File>,
    limit: Limit,
}

/// Takes a member's name and its bytes.
type Visit<'v, E> = &'v mut dyn FnMut(&str, &mut dyn Read) -> Result<bool, E>;

impl Archive {
    pub fn open(path: &Path, max_unpacked_mib: Option<u64>) -> Result<Self> {
        let name = path.to_string_lossy();
        let limit = Limit::new(stored_bytes(path)?, max_unpacked_mib);
        let mut archive =
            Self { path: path.into(), is_zip: extension(&name) == "zip", copy: None, limit };
        if archive.is_zip && (s3::is_url(path) || is_packed(&name)) {
            let mut copy = tempfile::tempfile().map_err(Error::io(path))?;
            io::copy(&mut archive.stream(None)?, &mut copy).map_err(Error::io(path))?;
            archive.copy = Some(copy);
        }
        Ok(archive)
    }

    /// The names of its files, in its own order.
    pub fn names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.walk::<Error>(None, &|_| true, &mut |name, _| {
            if name.len() > MAX_NAME_BYTES {
                let cause = format_args!("a file's name is over {MAX_NAME_BYTES} bytes");
                return Err(Error::in_file(&self.path, cause));
            }
            names.push(name.to_owned());
            if names.len() > MAX_MEMBERS {
                return Err(Error::in_file(&self.path, format_args!("over {MAX_MEMBERS} files")));
            }
            Ok(true)
        })?;
        // `tar --append` keeps a file's old version. A zip's names may only look alike, decoded.
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !self.is_zip && !seen.insert(name.as_str())) {
            let cause = format_args!("it has two versions of {name}; unpack it first");
            return Err(Error::in_file(&self.path, cause));
        }
        Ok(names)
    }

    /// Visits the named files, in the archive's order.
    pub fn read<E: From<Error>>(
        &self,
        names: &[&str],
        meter: Option<&Meter>,
        mut visit: impl FnMut(Input) -> Result<(), E>,
    ) -> Result<(), E> {
        let wanted: HashSet<&str> = names.iter().copied().collect();
        let (mut left, limit, inner) = (names.len(), self.limit.renewed(), self.limit.renewed());
        self.walk(meter, &|name| wanted.contains(name), &mut |name, stream| {
            let name = format!("{}/{name}", self.path.display());
            let stream = unpack(&name, limit.guard(stream), &inner, false);
            let stream = stream.map_err(Error::io(name.as_ref()))?;
            visit(Input::of_stream(&name, stream, self.limit.renewed()))?;
            left -= 1;
            Ok(left > 0)
        })
    }

    fn stream<'a>(&self, meter: Option<&'a Meter<'a>>) -> Result<Box<dyn Read + 'a>> {
        let stored = Metered { stream: open_stored(&self.path)?, meter };
        let name = self.path.to_string_lossy();
        unpack(&name, stored, &self.limit.renewed(), false).map_err(Error::io(&self.path))
    }

    /// Visits the wanted files while `visit` gives true.
    fn walk<E: From<Error>>(
        &self,
        meter: Option<&Meter>,
        is_wanted: &dyn Fn(&str) -> bool,
        visit: Visit<E>,
    ) -> Result<(), E> {
        let failed = |cause: io::Error| Error::io(&self.path)(as_damage(cause));
        if !self.is_zip {
            let mut archive = tar::Archive::new(self.stream(meter)?);
            for entry in archive.entries().map_err(failed)? {
                let mut entry = entry.map_err(failed)?;
                let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
                let name = name.trim_start_matches("./");
                if entry.header().entry_type().is_file()
                    && is_wanted(name)
                    && !visit(name, &mut entry)?
                {
                    return Ok(());
                }
            }
            // The packing's checksum follows the last file.
            io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(failed)?;
            return Ok(());
        }
        let file = match &self.copy {
            // Two members may be read at once, so each reader needs a position of its own.
            Some(copy) => File::open(format!("/proc/self/fd/{}", copy.as_raw_fd())),
            None => locate(&self.path).and_then(File::open),
        };
        let file = BufReader::new(file.map_err(failed)?);
        let mut archive = ZipArchive::new(file).map_err(|cause| failed(cause.into()))?;
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(|cause| failed(cause.into()))?;
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let (is_file, stored_bytes) = (entry.is_file(), entry.compressed_size());
            drop(entry);
            if !is_file || !is_wanted(&name) {
                continue;
            }
            // A file that cannot be unpacked is an error only for one who reads it.
            let goes_on = match archive.by_index(index) {
                Ok(mut entry) => visit(&name, &mut entry)?,
                Err(cause) => visit(&name, &mut Unreadable(cause.to_string()))?,
            };
            meter.inspect(|meter| meter.advance(stored_bytes));
            if !goes_on {
                break;
            }
        }
        Ok(())
    }
}

/// A member that has a password, or is packed in a rare way.
struct Unreadable(String);

impl Read for Unreadable {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        let message = format!("{}; unpack the archive first", self.0);
        Err(io::Error::new(io::ErrorKind::InvalidData, message))
    }
}
