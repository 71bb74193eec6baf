//! Lets other requests go on while a very long turn is cut up or put together.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

/// The work on a text of up to so many bytes takes no longer than a step of a search.
const BRIEF_BYTES: usize = 2048;
const ASKING_INTERVAL: Duration = Duration::from_micros(250);

/// Does `work` on a text of so many `bytes`. If that is long, `is_wanted` is called again and again
/// meanwhile, as a search would. Its answer stops nothing, but the question lets other work in.
pub(crate) fn while_asking<T: Send>(
    bytes: usize,
    is_wanted: &dyn Fn() -> bool,
    work: impl FnOnce() -> T + Send,
) -> T {
    if bytes <= BRIEF_BYTES {
        return work();
    }
    thread::scope(|scope| {
        let (working, ended) = mpsc::channel::<()>();
        let worker = scope.spawn(move || {
            let _working = working;
            work()
        });
        while ended.recv_timeout(ASKING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            is_wanted();
        }
        worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_is_asked_during_the_work_on_a_long_text_only() {
        let (sender, asked) = mpsc::channel();
        let ask = || sender.send(()).is_ok();
        assert!(while_asking(BRIEF_BYTES + 1, &ask, move || asked.recv().is_ok()));
        assert_eq!(while_asking(BRIEF_BYTES, &|| unreachable!(), || 7), 7);
    }
}
