//! Removing the artifacts that nothing needs, and the text of discarded jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use mmt_artifacts::TASKS_FOLDER;
use mmt_proto::{Garbage, GcReply, GcRequest};
use tonic::Status;

use super::{Service, blocking, internal};
use crate::cluster_state::{Discard, Needs, Unneeded};
use crate::event_loop::{EventLoop, now_ms};

#[derive(Clone)]
struct Collection {
    artifacts: mmt_artifacts::Store,
    /// Every file of the artifacts, with its size in bytes.
    files: Arc<[(String, u64)]>,
    discard: Discard,
    adopt: bool,
    dry_run: bool,
}

pub async fn run(service: &Service, request: GcRequest) -> Result<GcReply, Status> {
    let GcRequest { dry_run, adopt, .. } = request;
    let erases_text =
        !dry_run && (!request.discard.is_empty() || request.older_than_secs.is_some());
    let discard = choose_jobs(service, request).await?;
    let artifacts = service.artifacts.store.clone();
    let files = blocking(move || artifacts.files(TASKS_FOLDER)).await?.map_err(internal)?.into();
    let artifacts = service.artifacts.store.clone();
    let collection = Collection { artifacts, files, discard, adopt, dry_run };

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
        let id = service.find(&text).await?;
        if service.event_loop.read(move |state| Ok(state.is_live(id))).await? {
            return Err(Status::failed_precondition(format!(
                "{id} has not ended; cancel it first"
            )));
        }
        discard.jobs.insert(id);
    }
    Ok(discard)
}

impl Collection {
    /// The outer error is the job store's, and the inner one only the caller's.
    fn judge(&self, inner: &mut EventLoop) -> anyhow::Result<Result<Needs, Status>> {
        let mut needs = match inner.state.find_needs(&self.discard) {
            Ok(needs) => needs,
            Err(error) => return Ok(Err(internal(error.context("nothing was removed")))),
        };
        if self.adopt {
            needs.adopt(&self.files);
        }
        if self.dry_run {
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
        Ok(Ok(needs))
    }

    fn remove(&self, needs: &Needs) -> Result<Unneeded, Status> {
        let unneeded = needs.unneeded(&self.files);
        for folder in unneeded.own.keys().filter(|_| !self.dry_run) {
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
             store, which cannot be rewritten ({error}); run this command again later"
        ))
    })
}

fn listed(sizes: BTreeMap<String, u64>) -> Vec<Garbage> {
    sizes.into_iter().map(|(folder, size_bytes)| Garbage { folder, size_bytes }).collect()
}
