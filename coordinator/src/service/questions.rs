//! Asking something of every worker, on behalf of a user's call.

use std::collections::BTreeMap;
use std::time::Duration;

use mmt_proto::{Answer, CoordinatorMessage, Empty, Question, coordinator_message, question};
use tokio::sync::broadcast;
use tonic::Status;

use super::Service;

const PATIENCE: Duration = Duration::from_secs(10);
/// A caller that falls further behind than this takes the workers that are left for silent.
const BUFFERED_ANSWERS: usize = 4096;

/// Carries each answer, with its worker's name, to all callers that wait for some.
#[derive(Clone)]
pub struct Questions(broadcast::Sender<(String, Answer)>);

impl Default for Questions {
    fn default() -> Self {
        Self(broadcast::Sender::new(BUFFERED_ANSWERS))
    }
}

impl Questions {
    pub fn receive(&self, worker: String, answer: Answer) {
        // The caller may have given up.
        self.0.send((worker, answer)).ok();
    }
}

/// Gives each attached worker's name, with its answer if that came in time.
pub async fn ask(
    service: &Service,
    body: question::Body,
) -> Result<BTreeMap<String, Option<Answer>>, Status> {
    let (id, mut arriving) = (rand::random(), service.questions.0.subscribe());
    let body = Some(coordinator_message::Body::Question(Question { id, body: Some(body) }));
    let asking = service.event_loop.call_even_if_paused(move |inner| {
        for outbox in inner.outboxes.values() {
            outbox.send(Ok(CoordinatorMessage { body: body.clone() })).ok();
        }
        Ok(inner.outboxes.keys().map(|worker| (worker.clone(), None)).collect())
    });
    let mut answers: BTreeMap<_, _> = asking.await?;
    let gathering = async {
        while answers.values().any(Option::is_none)
            && let Ok((worker, answer)) = arriving.recv().await
        {
            if answer.id == id {
                answers.insert(worker, Some(answer));
            }
        }
    };
    tokio::time::timeout(PATIENCE, gathering).await.ok();
    Ok(answers)
}

/// Has the workers drop their copies of what was removed, and names those that did not confirm it.
pub async fn prune_caches(service: &Service) -> Result<Vec<String>, Status> {
    if !mmt_artifacts::s3::is_url(service.artifacts.store.root()) {
        return Ok(Vec::new());
    }
    let answers = ask(service, question::Body::Prune(Empty {})).await?;
    let lost = service.event_loop.read(|state| {
        let lost = state.scheduler().lost_workers(crate::event_loop::now_ms());
        Ok(Vec::from_iter(lost.map(|(worker, _)| worker.clone())))
    });
    let silent = answers.into_iter().filter(|(_, answer)| answer.is_none());
    Ok(silent.map(|(worker, _)| worker).chain(lost.await?).collect())
}
