//! Removing the artifacts that nothing needs.

use mmt_proto::{Garbage, GcReply, GcRequest};
use tonic::Status;

use super::{Service, blocking};
use crate::hub::{Discard, now_ms};
use crate::scheduler::TASKS_FOLDER;

pub async fn run(service: &Service, request: GcRequest) -> Result<GcReply, Status> {
    let GcRequest { dry_run, discard: named, older_than_secs, .. } = request;
    let age_ms = older_than_secs.map_or(u64::MAX, |secs| secs.saturating_mul(1_000));
    let mut discard =
        Discard { ended_before_unix_ms: now_ms().saturating_sub(age_ms), ..Discard::default() };
    for text in named {
        let id = service.find(&text).await?;
        if service.hub.read(move |ledger| Ok(ledger.is_live(id))).await? {
            return Err(Status::failed_precondition(format!(
                "{id} has not ended; cancel it first"
            )));
        }
        discard.jobs.insert(id);
    }

    let failed = |error: mmt_artifacts::Error| Status::internal(error.to_string());
    let artifacts = service.artifacts.clone();
    let files = blocking(move || artifacts.files(TASKS_FOLDER)).await?.map_err(failed)?;
    let needs = service.hub.call(move |core| core.ledger.find_needs(&discard, dry_run)).await?;
    let discarded = needs.discarded.iter().map(ToString::to_string).collect();
    let artifacts = service.artifacts.clone();
    let removing = blocking(move || {
        let remove = |(folder, size_bytes): (String, u64)| {
            if !dry_run {
                artifacts.remove(&folder)?;
            }
            Ok(Garbage { folder, size_bytes })
        };
        needs.garbage(&files).into_iter().map(remove).collect::<Result<_, _>>()
    });
    Ok(GcReply { garbage: removing.await?.map_err(failed)?, discarded, foreign: Vec::new() })
}
