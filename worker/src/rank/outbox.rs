//! The rank's end of its pipe to the daemon.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process;
use std::sync::{LazyLock, Mutex};

use crate::protocol::FromRank;

/// It must be forced before any library can print.
pub static OUTBOX: LazyLock<Outbox<File>> =
    LazyLock::new(|| Outbox::new(take_stdout().expect("a rank has its standard streams")));

/// Moves the pipe to a descriptor of its own, and points standard output at standard error. What a
/// library prints, as NCCL does, then goes to the job's log and can never split a message.
fn take_stdout() -> io::Result<File> {
    let pipe = io::stdout().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdout(io::stderr())?;
    Ok(pipe.into())
}

/// It has no pipe after the rank's last message.
pub struct Outbox<W>(Mutex<Option<W>>);

impl<W: Write> Outbox<W> {
    pub fn new(pipe: W) -> Self {
        Self(Mutex::new(Some(pipe)))
    }

    /// Sends nothing after a last message. A rank that has failed may go on computing with what
    /// aborted calls have left, and must not announce a checkpoint of that.
    pub fn send(&self, message: &FromRank) {
        let line = serde_json::to_string(message).expect("a message is plain data") + "\n";
        let mut pipe = self.0.lock().expect("no holder panics");
        if pipe.as_mut().is_some_and(|pipe| pipe.write_all(line.as_bytes()).is_err()) {
            // The daemon is gone.
            process::exit(1);
        }
        pipe.take_if(|_| message.is_last());
    }
}

pub fn send(message: &FromRank) {
    OUTBOX.send(message);
}
