//! A packed file is one frame or several, and BSD's tar pads the last with zeros. The libraries'
//! readers of several frames take those zeros for damage.

use std::io::{self, BufRead, ErrorKind, Read};

/// Unpacks each frame of `R` with a new decoder `D`.
pub(super) struct Frames<R, D> {
    decoder: Option<D>,
    start: fn(R) -> io::Result<D>,
    finish: fn(D) -> R,
}

impl<R, D> Frames<R, D> {
    pub fn new(stream: R, start: fn(R) -> io::Result<D>, finish: fn(D) -> R) -> io::Result<Self> {
        Ok(Self { decoder: Some(start(stream)?), start, finish })
    }
}

impl<R: BufRead, D: Read> Read for Frames<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let length = decoder.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let mut rest = (self.finish)(self.decoder.take().expect("it has just been read"));
            if rest.fill_buf()?.first().is_some_and(|&byte| byte != 0) {
                self.decoder = Some((self.start)(rest)?);
            } else if let Some(byte) = rest.bytes().find(|byte| !matches!(byte, Ok(0))) {
                byte?;
                return Err(io::Error::new(ErrorKind::InvalidData, "more data follows its end"));
            }
        }
        Ok(0)
    }
}
