//! Passes requests to the worker in batches. Those that arrive while one batch is translated make
//! the next, so none waits for a batch to fill.

use std::collections::HashMap;
use std::{iter, thread};

use mmt_translate_protocol::{Refusal, Response, Translate};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;

use crate::commands::models::worker::{Reply, Responses, Worker, reply};
use crate::failure::Result;

const MAX_BATCH: usize = 64;

pub struct Request {
    pub call: Translate,
    pub reply: oneshot::Sender<Reply<Translate>>,
}

/// Runs until nobody can send a request, or the worker fails.
pub async fn run(worker: Worker, mut queue: mpsc::Receiver<Request>) -> Result {
    let Worker { mut process, mut requests, responses } = worker;
    let mut responses = listen(responses);
    // The callers of the batch under way, by the ids of their calls.
    let mut callers = HashMap::<u64, oneshot::Sender<_>>::new();
    loop {
        let mut batch = Vec::new();
        tokio::select! {
            response = responses.recv() => {
                let response = response.ok_or_else(|| process.failure())??;
                let caller = callers.remove(&response.id);
                match (reply::<Translate>(response)?, caller) {
                    (Err(failed @ Refusal::Failed(_)), _) => return Err(failed.into()),
                    (reply, Some(caller)) => drop(caller.send(reply)),
                    (_, None) => {}
                }
                continue;
            }
            count = queue.recv_many(&mut batch, MAX_BATCH), if callers.is_empty() => {
                if count == 0 {
                    return Ok(());
                }
            }
        }
        // Some callers have hung up while they waited.
        let waiting = batch.into_iter().filter(|request| !request.reply.is_closed());
        let (calls, replies): (Vec<_>, Vec<_>) = waiting.map(|it| (it.call, it.reply)).unzip();
        let ids;
        let sending = spawn_blocking(move || (requests.send(calls), requests));
        (ids, requests) = sending.await.expect("sending does not panic");
        callers.extend(ids.zip(replies));
    }
}

/// Reads the worker's output on a thread, so that its end is noticed even when nothing is asked.
fn listen(mut responses: Responses) -> mpsc::UnboundedReceiver<Result<Response>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    thread::spawn(move || {
        iter::from_fn(|| responses.read().transpose()).all(|response| sender.send(response).is_ok())
    });
    receiver
}
