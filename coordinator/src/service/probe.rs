//! One probe of `mmtctl doctor`, from its request to its reply.

use mmt_proto::{ProbeReply, ProbeRequest};
use tokio::sync::oneshot;
use tonic::Status;

use super::Service;
use crate::scheduler::{Event, ProbeRefusal};

const MAX_RANKS: usize = 4096;

pub async fn run(service: &Service, request: ProbeRequest) -> Result<ProbeReply, Status> {
    if request.devices.len() > MAX_RANKS {
        return Err(Status::invalid_argument(format!("a probe has at most {MAX_RANKS} devices")));
    }
    let artifacts = service.artifacts.store.root().display().to_string();
    let (sender, reply) = oneshot::channel();
    let starting = service.event_loop.call(move |inner| {
        let scheduler = inner.state.scheduler();
        let id = scheduler.next_attempt_id();
        match scheduler.order_probe(request.kind(), &request.devices, artifacts) {
            Ok(order) => inner.apply(Event::Probe(order))?,
            Err(ProbeRefusal::Invalid(why)) => return Ok(Err(Status::invalid_argument(why))),
            Err(ProbeRefusal::Unavailable(why)) => return Ok(Err(Status::aborted(why))),
        }
        inner.probe_replies.insert(id, sender);
        Ok(Ok(()))
    });
    starting.await??;
    reply.await.map_err(|_| Status::unavailable("the coordinator has dropped the probe"))
}
