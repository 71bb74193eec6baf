//! Removing the artifacts that nothing needs, and the text of discarded jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use mmt_artifacts::TASKS_FOLDER;
use mmt_proto::{Garbage, GcReply, GcRequest};
use tonic::Status;

use super::{Service, blocking, internal, questions};
use crate::cluster_state::{Discard, Needs, Unneeded};
use crate::event_loop::{EventLoop, now_ms};
use crate::people::Person;
use crate::scheduler::JobId;

#[derive(Clone)]
pub struct Order {
    pub author: Person,
    pub discard: Discard,
    /// Whether nothing at all stays of the jobs that `discard` names.
    pub deletes: bool,
    pub adopt: bool,
    pub dry_run: bool,
}

#[derive(Clone)]
struct Collection {
    artifacts: mmt_artifacts::Store,
    /// Every file of the artifacts, with its size in bytes.
    files: Arc<[(String, u64)]>,
    order: Order,
}

pub async fn run(service: &Service, author: Person, request: GcRequest) -> Result<GcReply, Status> {
    let GcRequest { dry_run, adopt, .. } = request;
    let discard = choose_jobs(service, request).await?;
    let reply = collect(service, Order { author, discard, deletes: false, adopt, dry_run }).await?;
    if !dry_run {
        questions::prune_caches(service).await?;
    }
    Ok(reply)
}

pub async fn collect(service: &Service, order: Order) -> Result<GcReply, Status> {
    let Order { ref discard, dry_run, .. } = order;
    let erases_text = !dry_run && (!discard.jobs.is_empty() || discard.ended_before_unix_ms > 0);
    let _paused = service.uploads.pause().await;
    if !dry_run {
        let uploads = service.uploads.clone();
        blocking(move || uploads.remove_abandoned()).await?.map_err(internal)?;
    }
    let artifacts = service.artifacts.store.clone();
    let files = blocking(move || artifacts.files(TASKS_FOLDER)).await?.map_err(internal)?.into();
    let artifacts = service.artifacts.store.clone();
    let collection = Collection { artifacts, files, order };

    let judged = collection.clone();
    let needs = service.event_loop.call_even_if_paused(move |inner| judged.judge(inner)).await??;
    let discarded = needs.discarded.iter().map(ToString::to_string).collect();
    let Unneeded { own, foreign } = blocking(move || collection.remove(&needs)).await??;
    if erases_text {
        compact(service).await?;
    }
    if !dry_run {
        let reserve = service.reserve.clone();
        // The disk may still be full.
        blocking(move || reserve.refill()).await?.ok();
    }
    Ok(GcReply { garbage: listed(own), discarded, foreign: listed(foreign) })
}

async fn choose_jobs(service: &Service, request: GcRequest) -> Result<Discard, Status> {
    let age_ms = request.older_than_secs.map_or(u64::MAX, |secs| secs.saturating_mul(1_000));
    let mut discard =
        Discard { ended_before_unix_ms: now_ms().saturating_sub(age_ms), ..Discard::default() };
    for text in request.discard {
        discard.jobs.insert(require_ended(service, service.find(&text).await?).await?);
    }
    Ok(discard)
}

pub async fn require_ended(service: &Service, id: JobId) -> Result<JobId, Status> {
    match service.event_loop.read(move |state| Ok(state.is_live(id))).await? {
        true => Err(has_not_ended(id)),
        false => Ok(id),
    }
}

fn has_not_ended(id: JobId) -> Status {
    Status::failed_precondition(format!("{id} has not ended; cancel it first"))
}

impl Collection {
    /// The outer error is the job store's, and the inner one only the caller's.
    fn judge(&self, inner: &mut EventLoop) -> anyhow::Result<Result<Needs, Status>> {
        let Order { author, discard, deletes, adopt, dry_run } = &self.order;
        // It may have been resumed meanwhile.
        if let Some(&id) = discard.jobs.iter().find(|&&id| inner.state.is_live(id)) {
            return Ok(Err(has_not_ended(id)));
        }
        let mut needs = match inner.state.find_needs(discard) {
            Ok(needs) => needs,
            Err(error) => return Ok(Err(internal(error.context("nothing was removed")))),
        };
        if *adopt {
            needs.adopt(&self.files);
        }
        if *dry_run {
            return Ok(Ok(needs));
        }
        // The store cannot forget the tasks until there is room, and in a pause no job can come to
        // reuse them. So the files go first.
        if inner.is_paused()
            && let Err(status) = self.remove(&needs)
        {
            return Ok(Err(status));
        }
        inner.resume_on_reserve()?;
        inner.state.forget_unneeded(&needs)?;
        if *deletes {
            for &id in &discard.jobs {
                if inner.state.store.has(id)? {
                    inner.state.store.delete(id)?;
                    inner.audit(author, format!("deleted {id}"))?;
                }
            }
        } else {
            inner.audit(author, if *adopt { "ran gc --adopt" } else { "ran gc" }.into())?;
            for id in &needs.discarded {
                inner.audit(author, format!("discarded {id}"))?;
            }
        }
        Ok(Ok(needs))
    }

    fn remove(&self, needs: &Needs) -> Result<Unneeded, Status> {
        let unneeded = needs.unneeded(&self.files);
        for folder in unneeded.own.keys().filter(|_| !self.order.dry_run) {
            self.artifacts.remove(folder).map_err(internal)?;
        }
        Ok(unneeded)
    }
}

async fn compact(service: &Service) -> Result<(), Status> {
    let compacting = service.event_loop.call_even_if_paused(|inner| {
        inner.resume_on_reserve()?;
        inner.state.store.commit()?;
        Ok(inner.state.store.compact())
    });
    compacting.await?.map_err(|error| {
        Status::internal(format!(
            "the jobs are discarded and their files removed, but their text may remain in the job \
             store, which cannot be rewritten ({error}); later, run `mmtctl gc --older-than 10y`"
        ))
    })
}

fn listed(sizes: BTreeMap<String, u64>) -> Vec<Garbage> {
    sizes.into_iter().map(|(folder, size_bytes)| Garbage { folder, size_bytes }).collect()
}
