//! Undoes gzip, Zstandard, xz and bzip2, up to a limit on what comes out.

mod frames;

use std::cell::Cell;
use std::io::{self, BufReader, ErrorKind, Read};
use std::rc::Rc;

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;

use self::frames::Frames;

/// Text shrinks to a third, and the most repetitive XML to a fiftieth.
const MAX_RATIO: u64 = 200;
/// A small file may unpack to this much, whatever its ratio.
const FREE_MIB: u64 = 256;
/// The most memory that an xz file may ask for. `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY_KIB: u32 = 1 << 20;
const BUFFER_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

/// Each ending, how such a file is packed, and the ending of what it holds.
const ENDINGS: [(&str, Packing, &str); 7] = [
    (".gz", Packing::Gzip, ""),
    (".zst", Packing::Zstd, ""),
    (".xz", Packing::Xz, ""),
    (".bz2", Packing::Bzip2, ""),
    (".tgz", Packing::Gzip, ".tar"),
    (".txz", Packing::Xz, ".tar"),
    (".tbz2", Packing::Bzip2, ".tar"),
];

/// How the file is packed, and its name in lower case once it is unpacked.
fn split(name: &str) -> (Option<Packing>, String) {
    let name = name.to_lowercase();
    let found = ENDINGS.iter().find_map(|&(ending, packing, inner)| {
        Some((Some(packing), format!("{}{inner}", name.strip_suffix(ending)?)))
    });
    found.unwrap_or((None, name))
}

pub(crate) fn is_packed(name: &str) -> bool {
    split(name).0.is_some()
}

/// The name in lower case, without `.gz` or the like.
pub(crate) fn plain_name(name: &str) -> String {
    split(name).1
}

/// The extension of [`plain_name`], which is empty if there is none.
pub(crate) fn extension(name: &str) -> String {
    let name = plain_name(name);
    let last = name.rsplit('/').next().unwrap_or_default();
    last.rsplit_once('.').unwrap_or_default().1.to_owned()
}

/// What one stored file may still unpack to. Its clones share the count.
#[derive(Clone)]
pub(crate) struct Limit {
    max_mib: u64,
    is_chosen: bool,
    used_bytes: Rc<Cell<u64>>,
}

impl Limit {
    pub fn new(stored_bytes: u64, chosen_mib: Option<u64>) -> Self {
        let usual = (stored_bytes.saturating_mul(MAX_RATIO) >> 20).max(FREE_MIB);
        let (max_mib, is_chosen) = (chosen_mib.unwrap_or(usual), chosen_mib.is_some());
        Self { max_mib, is_chosen, used_bytes: Rc::default() }
    }

    /// The same limit, for another pass over the file.
    pub fn renewed(&self) -> Self {
        Self { used_bytes: Rc::default(), ..*self }
    }

    pub fn check(&self, bytes: u64) -> io::Result<()> {
        if bytes <= self.max_mib.saturating_mul(1 << 20) {
            return Ok(());
        }
        let message = format!(
            "it unpacks to over {} MiB; if that is right, raise `max_unpacked_mib:` \
             (or --max-unpacked-mib)",
            self.max_mib
        );
        Err(io::Error::new(ErrorKind::InvalidData, message))
    }

    /// Counts so many more bytes as unpacked.
    pub fn spend(&self, bytes: usize) -> io::Result<()> {
        self.used_bytes.set(self.used_bytes.get() + bytes as u64);
        self.check(self.used_bytes.get())
    }

    pub fn guard<'a>(&self, stream: impl Read + 'a) -> Box<dyn Read + 'a> {
        Box::new(Unpacked { stream, limit: Some(self.clone()) })
    }
}

/// The bytes of `stream`, unpacked if `name` says that they are packed.
///
/// With `is_streamed`, nothing keeps the bytes, so gzip and Zstandard have only a chosen limit.
pub(crate) fn unpack<'a>(
    name: &str,
    stream: impl Read + 'a,
    limit: &Limit,
    is_streamed: bool,
) -> io::Result<Box<dyn Read + 'a>> {
    let Some(packing) = split(name).0 else { return Ok(Box::new(stream)) };
    let stream = BufReader::with_capacity(BUFFER_BYTES, stream);
    let stream: Box<dyn Read + 'a> = match packing {
        Packing::Gzip => {
            Box::new(Frames::new(stream, |it| Ok(GzDecoder::new(it)), GzDecoder::into_inner)?)
        }
        Packing::Zstd => {
            let start = |it| zstd::Decoder::with_buffer(it).map(zstd::Decoder::single_frame);
            Box::new(Frames::new(stream, start, zstd::Decoder::finish)?)
        }
        Packing::Xz => Box::new(XzReader::new_mem_limit(stream, true, MAX_XZ_MEMORY_KIB)),
        Packing::Bzip2 => {
            Box::new(Frames::new(stream, |it| Ok(BzDecoder::new(it)), BzDecoder::into_inner)?)
        }
    };
    let is_free =
        is_streamed && !limit.is_chosen && matches!(packing, Packing::Gzip | Packing::Zstd);
    Ok(Box::new(Unpacked { stream, limit: (!is_free).then(|| limit.clone()) }))
}

/// Libraries give damaged data kinds that would pass for worth a retry.
pub(crate) fn as_damage(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::Other | ErrorKind::Unsupported | ErrorKind::OutOfMemory => {
            io::Error::new(ErrorKind::InvalidData, error)
        }
        _ => error,
    }
}

struct Unpacked<R> {
    stream: R,
    limit: Option<Limit>,
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer).map_err(as_damage)?;
        if let Some(limit) = &self.limit {
            limit.spend(length)?;
        }
        Ok(length)
    }
}
