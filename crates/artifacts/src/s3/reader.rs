//! An object as a stream of bytes.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::request::Request;

const RANGE_BYTES: u64 = 4 << 20;
const RANGES_AHEAD: usize = 4;

/// Asks for one range after another. So a slow reader keeps no connection waiting, and a broken
/// connection costs one range.
pub struct Reader {
    client: Arc<dyn ObjectStore>,
    object: ObjectMeta,
    asked_bytes: u64,
    coming: VecDeque<Request<Vec<u8>>>,
    arrived: Cursor<Vec<u8>>,
}

impl Reader {
    pub(super) fn new(client: Arc<dyn ObjectStore>, object: ObjectMeta) -> Self {
        Self { client, object, asked_bytes: 0, coming: VecDeque::new(), arrived: Cursor::default() }
    }

    fn ask_ahead(&mut self) {
        while self.coming.len() < RANGES_AHEAD && self.asked_bytes < self.object.size {
            let range = self.asked_bytes..self.object.size.min(self.asked_bytes + RANGE_BYTES);
            self.asked_bytes = range.end;
            let options =
                GetOptions::new().with_range(Some(range)).with_if_match(self.object.e_tag.clone());
            let (client, key) = (self.client.clone(), self.object.location.clone());
            self.coming.push_back(Request::start(move || {
                let (client, key, options) = (client.clone(), key.clone(), options.clone());
                async move { Ok(client.get_opts(&key, options).await?.bytes().await?.into()) }
            }));
        }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.arrived.position() == self.arrived.get_ref().len() as u64 {
            self.ask_ahead();
            if let Some(next) = self.coming.front() {
                // A range that failed stays in front, so that no later read can skip it.
                self.arrived = Cursor::new(next.wait()?);
                self.coming.pop_front();
            }
        }
        self.arrived.read(buffer)
    }
}
