//! The requests that arrive while one batch is translated make the next. So none waits for company.

use mmt_dialogue::Turn;
use tokio::sync::{mpsc, oneshot};

use crate::commands::interpreter::{Interpreter, Outcome};
use crate::failure::Result;

const MAX_BATCH: usize = 64;

pub struct Request {
    pub turns: Vec<Turn>,
    pub reply: oneshot::Sender<Outcome>,
}

/// Runs until nobody can send a request, or the worker fails.
pub async fn run(mut interpreter: Interpreter, mut requests: mpsc::Receiver<Request>) -> Result {
    loop {
        let mut batch = Vec::new();
        tokio::select! {
            failure = interpreter.failure() => return Err(failure),
            count = requests.recv_many(&mut batch, MAX_BATCH) => if count == 0 { return Ok(()) },
        }
        // Some callers have hung up while they waited.
        batch.retain(|request| !request.reply.is_closed());
        let chats: Vec<_> = batch.iter().map(|request| &request.turns[..]).collect();
        let outcomes = interpreter.interpret(&chats).await?;
        for (request, outcome) in batch.into_iter().zip(outcomes) {
            request.reply.send(outcome).ok();
        }
    }
}
