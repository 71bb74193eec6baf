//! Runs a request in the background, and repeats it for as long as S3 is out of service.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, mpsc};
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::AbortHandle;

use super::explain::{OUTAGE, explain, no_answer};

/// How long a request is repeated when a person is waiting for it.
pub const SHORT_PATIENCE: Duration = Duration::from_secs(20);
/// How long it is repeated after [`wait_out_outages`].
const LONG_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// A try that takes longer has stalled. Each stall doubles the limit, so a slow link gets through.
const FIRST_TIME_LIMIT: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const MAX_PAUSE: Duration = Duration::from_secs(5);
const THREADS: usize = 4;

static WAITS_OUT_OUTAGES: AtomicBool = AtomicBool::new(false);

/// Has this process repeat a failing request for half an hour, in place of 20 seconds.
pub fn wait_out_outages() {
    WAITS_OUT_OUTAGES.store(true, Ordering::Relaxed);
}

/// Whether this process has a request under way. Each one ends, be it with an error.
pub fn is_waiting() -> bool {
    !under_way().is_empty()
}

/// Why a request of this process is being repeated, if one is.
pub fn outage() -> Option<String> {
    under_way().values().find_map(Clone::clone)
}

/// A request under way, which is cancelled when this is dropped. It runs on threads of its own, so
/// even a thread of another runtime can wait for it.
pub struct Request<T> {
    answer: mpsc::Receiver<io::Result<T>>,
    task: AbortHandle,
}

impl<T: Send + 'static> Request<T> {
    /// `send` makes one try, and must be safe to repeat.
    pub fn start<F>(send: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let is_patient = WAITS_OUT_OUTAGES.load(Ordering::Relaxed);
        Self::with_patience(if is_patient { LONG_PATIENCE } else { SHORT_PATIENCE }, send)
    }

    pub fn with_patience<F>(patience: Duration, send: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = object_store::Result<T>> + Send,
    {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(THREADS).enable_all().build().expect("threads can start")
        });
        let (reply, answer) = mpsc::channel();
        let task = RUNTIME.spawn(async move { _ = reply.send(repeat(patience, send).await) });
        Self { answer, task: task.abort_handle() }
    }

    /// Gives the answer once, and an error from then on.
    pub fn wait(&self) -> io::Result<T> {
        self.answer.recv().map_err(|_| io::Error::other("a request to S3 failed"))?
    }
}

impl<T> Drop for Request<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Each try is signed anew, as a signature holds for only 15 minutes. There are at least two.
async fn repeat<T, F>(patience: Duration, mut send: impl FnMut() -> F) -> io::Result<T>
where
    F: Future<Output = object_store::Result<T>>,
{
    let (listing, started) = (Listing::new(), tokio::time::Instant::now());
    let (mut time_limit, mut pause) = (FIRST_TIME_LIMIT, FIRST_PAUSE);
    loop {
        let error = match tokio::time::timeout(time_limit, send()).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => explain(error),
            Err(_) => {
                let error = no_answer(format_args!("waited {} seconds", time_limit.as_secs()));
                time_limit *= 2;
                error
            }
        };
        let is_first_try = pause == FIRST_PAUSE;
        if error.kind() != OUTAGE || (!is_first_try && started.elapsed() >= patience) {
            return Err(error);
        }
        under_way().insert(listing.0, Some(error.to_string()));
        tokio::time::sleep(pause).await;
        pause = MAX_PAUSE.min(pause * 2);
    }
}

/// Keeps a request in [`under_way`] until it is dropped.
struct Listing(u64);

impl Listing {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        under_way().insert(number, None);
        Self(number)
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        under_way().remove(&self.0);
    }
}

/// The requests of this process, each with the failure of its last try.
fn under_way() -> MutexGuard<'static, BTreeMap<u64, Option<String>>> {
    static REQUESTS: Mutex<BTreeMap<u64, Option<String>>> = Mutex::new(BTreeMap::new());
    REQUESTS.lock().expect("its holders do not panic")
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    /// Asks a service that answers no request made in its first `outage_secs`, and takes
    /// `answer_secs` over the others.
    async fn ask(patience: Duration, outage_secs: u64, answer_secs: u64) -> io::Result<()> {
        let back_at = Instant::now() + Duration::from_secs(outage_secs);
        let send = || async move {
            if Instant::now() < back_at {
                std::future::pending::<()>().await;
            }
            sleep(Duration::from_secs(answer_secs)).await;
            Ok(())
        };
        repeat(patience, send).await
    }

    #[tokio::test(start_paused = true)]
    async fn stalls_and_slow_links_are_waited_out_but_not_for_ever() {
        ask(SHORT_PATIENCE, 1, 0).await.unwrap();
        assert_eq!(ask(SHORT_PATIENCE, 120, 0).await.unwrap_err().kind(), OUTAGE);
        ask(LONG_PATIENCE, 20 * 60, 0).await.unwrap();
        ask(LONG_PATIENCE, 0, 100).await.unwrap();
        assert_eq!(ask(LONG_PATIENCE, 86_400, 0).await.unwrap_err().kind(), OUTAGE);
    }
}
