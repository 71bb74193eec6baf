//! Removing jobs for good.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use mmt_proto::{DeleteReply, DeleteRequest};
use tonic::Status;

use super::gc::{self, Order};
use super::{Service, questions};
use crate::cluster_state::Discard;
use crate::people::Person;

/// How long the ranks of a job that has just been cancelled get to stop writing.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL_PAUSE: Duration = Duration::from_millis(50);

pub async fn run(
    service: &Service,
    author: Person,
    request: DeleteRequest,
) -> Result<DeleteReply, Status> {
    let mut jobs = BTreeSet::new();
    for text in request.jobs {
        let id = service.find_own(&author, &text).await?;
        jobs.insert(gc::require_ended(service, id).await?);
    }
    if jobs.is_empty() {
        return Err(Status::invalid_argument("name a job to delete"));
    }
    let (event_loop, start) = (&service.event_loop, Instant::now());
    while start.elapsed() < PATIENCE
        && event_loop.read(|it| Ok(it.scheduler().has_dying_rank())).await?
    {
        tokio::time::sleep(POLL_PAUSE).await;
    }
    let chosen = jobs.clone();
    let sharing = event_loop.read(move |state| state.sharing_jobs(&chosen)).await?;
    let deleted = jobs.iter().map(ToString::to_string).collect();
    let discard = Discard { jobs, ..Discard::default() };
    let order = Order { author, discard, deletes: true, adopt: false, dry_run: false };
    Ok(DeleteReply {
        deleted,
        collected: Some(gc::collect(service, order).await?),
        sharing_jobs: sharing.iter().map(ToString::to_string).collect(),
        silent_workers: questions::prune_caches(service).await?,
    })
}
