//! Writes lines on a thread, so that a full disk or an unread pipe holds up no request.

use std::io::Write;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;

use crate::terminal::printable;

const MAX_WAITING_LINES: usize = 10_000;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Log {
    entries: SyncSender<Entry>,
    lost_lines: Counter,
}

enum Entry {
    Line(String),
    /// The writer drops this once it has come so far.
    Mark(mpsc::Sender<()>),
}

impl Log {
    pub fn new(mut output: impl Write + Send + 'static, lost_lines: Counter) -> Self {
        let (entries, waiting) = mpsc::sync_channel(MAX_WAITING_LINES);
        let lost = lost_lines.clone();
        thread::spawn(move || {
            for entry in waiting {
                match entry {
                    Entry::Line(line) => {
                        lost.inc_by(output.write_all(line.as_bytes()).is_err().into());
                    }
                    Entry::Mark(mark) => drop(mark),
                }
            }
        });
        Self { entries, lost_lines }
    }

    pub fn write(&self, line: impl AsRef<str>) {
        if self.entries.try_send(Entry::Line(printable(line.as_ref()) + "\n")).is_err() {
            self.lost_lines.inc();
        }
    }

    /// Blocks until the lines so far are written, or it is plain that they will not be.
    pub fn flush(&self) {
        let (mark, reached) = mpsc::channel();
        self.entries.try_send(Entry::Mark(mark)).ok();
        reached.recv_timeout(FLUSH_TIMEOUT).ok();
    }
}
