//! How the services reach the event loop.

use std::sync::mpsc;

use anyhow::Result;
use tokio::sync::{oneshot, watch};
use tonic::{Code, Status};

use super::{Call, EventLoop, Outbox};
use crate::cluster_state::ClusterState;
use crate::scheduler::Event;

type Reply<T> = oneshot::Sender<Result<T, Status>>;

#[derive(Clone)]
pub struct Handle {
    pub(super) calls: mpsc::Sender<Call>,
    pub(super) changes: watch::Receiver<()>,
}

impl Handle {
    /// Runs `call` on the loop's thread, and answers once its changes are on disk. A paused loop
    /// refuses it. An error from `call` pauses the loop if it may pass, and otherwise ends it.
    pub async fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut EventLoop) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.ask(|inner, reply| {
            let Some(refusal) = &inner.pause else { return answer(inner, call, reply) };
            reply.send(Err(refusal.clone())).ok();
            Ok(())
        })
        .await
    }

    /// As [`Handle::call`], for a change that leads to free space, and so runs in a pause too. It
    /// must call [`EventLoop::resume_on_reserve`] before it writes.
    pub async fn call_even_if_paused<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut EventLoop) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T, Status> {
        let again = call.clone();
        match self.ask(|inner, reply| answer(inner, call, reply)).await {
            // The loop may have learnt only from this call that the disk is full.
            Err(refusal) if refusal.code() == Code::ResourceExhausted => {
                self.ask(|inner, reply| answer(inner, again, reply)).await
            }
            answered => answered,
        }
    }

    /// Reads what is committed. An error is only the caller's.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&ClusterState) -> Result<T> + Send + 'static,
    ) -> Result<T, Status> {
        self.ask(|inner, reply| {
            inner.effects.push(Box::new(|state, _| {
                let found = read(state).map_err(|error| Status::internal(format!("{error:#}")));
                reply.send(found).ok();
            }));
            Ok(())
        })
        .await
    }

    pub async fn apply(&self, event: Event) -> Result<(), Status> {
        self.call(|inner| inner.apply(event)).await
    }

    /// Applies an event from a worker's stream, unless a pause has ended that stream. It does not
    /// wait for the disk, since a worker repeats what a crash may have lost.
    pub async fn post(&self, worker: &str, stream: &Outbox, event: Event) -> Result<(), Status> {
        let (worker, stream) = (worker.to_owned(), stream.clone());
        self.ask(move |inner, reply| {
            let answer = if inner.is_current(&worker, &stream) {
                Ok(inner.apply(event)?)
            } else {
                Err(Status::unavailable("this stream has ended"))
            };
            reply.send(answer).ok();
            Ok(())
        })
        .await
    }

    /// Returns once all that came through the worker's stream is on disk.
    pub async fn detach(&self, worker: String, stream: Outbox) -> Result<(), Status> {
        self.call(move |inner| {
            if !inner.is_current(&worker, &stream) {
                return Ok(());
            }
            inner.outboxes.remove(&worker);
            inner.apply(Event::Detach { worker })
        })
        .await
    }

    /// Has the loop commit what it has, and end.
    pub fn close(&self) {
        let close = |inner: &mut EventLoop| {
            inner.is_closing = true;
            Ok(())
        };
        // This fails only if the loop has ended already.
        self.calls.send(Box::new(close)).ok();
    }

    /// The receiver is marked after every event.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }

    async fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut EventLoop, Reply<T>) -> Result<()> + Send + 'static,
    ) -> Result<T, Status> {
        let (reply, answer) = oneshot::channel();
        let stopping = || Status::unavailable("the coordinator is stopping");
        self.calls.send(Box::new(|inner| call(inner, reply))).map_err(|_| stopping())?;
        answer.await.map_err(|_| stopping())?
    }
}

impl EventLoop {
    fn is_current(&self, worker: &str, stream: &Outbox) -> bool {
        self.outboxes.get(worker).is_some_and(|current| current.same_channel(stream))
    }
}

/// Runs `call` now, and replies after the commit.
fn answer<T: Send + 'static>(
    inner: &mut EventLoop,
    call: impl FnOnce(&mut EventLoop) -> Result<T>,
    reply: Reply<T>,
) -> Result<()> {
    let (value, outcome) = match call(inner) {
        Ok(value) => (Some(value), Ok(())),
        Err(error) => (None, Err(error)),
    };
    inner.effects.push(Box::new(|_, committed| {
        reply.send(committed.map(|()| value.expect("a call that fails is not committed"))).ok();
    }));
    outcome
}
