//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::failure::{Failure, Result};

/// While it lives, neither signal ends the program by itself.
pub struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
}

impl Interrupts {
    pub fn listen() -> Result<Self> {
        let listen = |kind| signal(kind).map_err(Failure::cannot("listen for signals"));
        Ok(Self {
            interrupt: listen(SignalKind::interrupt())?,
            terminate: listen(SignalKind::terminate())?,
        })
    }

    /// Drops `work` and gives nothing if either signal comes first.
    pub async fn until_either<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            // A signal to all processes also ends the workers, which must not look like a failure.
            biased;
            _ = self.interrupt.recv() => None,
            _ = self.terminate.recv() => None,
            outcome = work => Some(outcome),
        }
    }

    /// The same for Ctrl-C alone. A supervisor that repeats its SIGTERM is not impatient.
    pub async fn until_ctrl_c<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            _ = self.interrupt.recv() => None,
            outcome = work => Some(outcome),
        }
    }
}
