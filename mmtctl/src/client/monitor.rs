//! Telling the user, within seconds, of a coordinator that is frozen or cut off.
//!
//! Such a coordinator closes no connection, so the transport takes far longer to give up on it.

use std::pin::pin;
use std::time::Duration;

use mmt_proto::{Empty, JobsClient};
use tokio::time::{sleep, timeout};

use crate::failure::{Failure, Result};
use crate::terminal::{note, one_line};

/// A coordinator that works answers a small call far sooner than this.
const NOTABLE_SILENCE: Duration = Duration::from_secs(3);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_PAUSE: Duration = Duration::from_secs(2);

/// `place` follows "the coordinator" in messages.
pub async fn connect_in_time(
    place: &str,
    connect: impl Future<Output = Result<JobsClient>>,
) -> Result<JobsClient> {
    let mut connect = pin!(connect);
    if let Ok(outcome) = timeout(NOTABLE_SILENCE, &mut connect).await {
        return outcome;
    }
    note(one_line(&format!("The coordinator {place} does not answer; still trying")));
    timeout(CONNECT_TIMEOUT - NOTABLE_SILENCE, connect).await.unwrap_or_else(|_| {
        Err(Failure::Unreachable(format!(
            "cannot reach the coordinator {place}: no answer in {} s; it may be frozen or cut off",
            CONNECT_TIMEOUT.as_secs()
        )))
    })
}

/// Tells a call that takes long from a coordinator that has stopped answering.
pub struct Monitor(JobsClient);

impl Monitor {
    pub fn new(jobs: JobsClient) -> Self {
        Self(jobs)
    }

    /// Runs `work`, and meanwhile has `tell` say so whenever the coordinator falls silent.
    pub async fn during<T>(&self, work: impl Future<Output = T>, tell: impl Fn(&'static str)) -> T {
        let mut jobs = self.0.clone();
        let probe = async {
            loop {
                sleep(PROBE_PAUSE).await;
                let mut answer = pin!(jobs.workers(Empty {}));
                if timeout(NOTABLE_SILENCE, &mut answer).await.is_err() {
                    tell("The coordinator does not answer; still waiting");
                    // If the connection breaks, `work` learns of it too.
                    answer.await.ok();
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = probe => never,
        }
    }
}
