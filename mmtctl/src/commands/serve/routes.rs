//! What the server answers, and what it refuses.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use mmt_dialogue::{Dialogue, Turn};
use mmt_http::Token;
use mmt_spec::Languages;
use serde_json::{Value, json};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::batches;
use crate::commands::interpreter::{Outcome, too_long};
use crate::commands::models::HISTORY_TURNS;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_TURNS: usize = 1000;
const USAGE: &str = "there are POST /translate and GET /health";

pub struct Desk {
    /// That of `--model` comes first.
    pub directions: Vec<Languages>,
    pub token: Option<Token>,
    pub timeout: Duration,
    pub queue: mpsc::Sender<batches::Request>,
}

pub fn router(desk: Desk) -> Router {
    Router::new()
        .route("/translate", post(translate))
        .route("/health", get(health))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, USAGE))
        .method_not_allowed_fallback(async || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, USAGE))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(desk))
}

async fn health(State(desk): State<Arc<Desk>>) -> Response {
    let queued = desk.queue.max_capacity() - desk.queue.capacity();
    reply(StatusCode::OK, json!({"directions": desk.directions, "queued": queued}))
}

async fn translate(State(desk): State<Arc<Desk>>, request: Request) -> Result<Response, Refusal> {
    desk.admit(request.headers())?;
    let turns = desk.turns(&desk.body(request).await?)?;
    let failed =
        || Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the model's process has ended");
    let (reply_to, outcome) = oneshot::channel();
    desk.queue.try_send(batches::Request { turns, reply: reply_to }).map_err(
        |error| match error {
            TrySendError::Full(_) => {
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the queue is full")
            }
            TrySendError::Closed(_) => failed(),
        },
    )?;
    match outcome.await.map_err(|_| failed())? {
        Outcome::Translated(found) => Ok(reply(StatusCode::OK, json!(found))),
        Outcome::TooLong(tokens) => Err(too_large(too_long(tokens))),
        Outcome::Refused(problem) => Err(bad(problem)),
    }
}

impl Desk {
    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let shown = headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        match &self.token {
            Some(token) if !token.is_in(shown) => {
                Err(Refusal::new(StatusCode::UNAUTHORIZED, "send `Authorization: Bearer TOKEN`"))
            }
            // Any web page can post to loopback, but a browser marks each POST with its origin.
            None if headers.contains_key(ORIGIN) => {
                Err(Refusal::new(StatusCode::FORBIDDEN, "a web page may not call this server"))
            }
            _ => Ok(()),
        }
    }

    async fn body(&self, request: Request) -> Result<Bytes, Refusal> {
        let too_large = || too_large(format!("the most is {MAX_BODY_BYTES} bytes"));
        if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(self.timeout, Bytes::from_request(request, &())).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(fault)) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
            Ok(Err(fault)) => Err(bad(fault.body_text())),
            Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
        }
    }

    /// Those turns of a request that can bear on its last.
    fn turns(&self, body: &[u8]) -> Result<Vec<Turn>, Refusal> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let Dialogue { mut turns, .. } = serde_json::from_slice(body)
            .map_err(|cause| bad(format!("the body is not one dialogue in UTF-8 JSON: {cause}")))?;
        if turns.len() > MAX_TURNS {
            return Err(too_large(format!("{} turns; the most is {MAX_TURNS}", turns.len())));
        }
        let Languages { source, target } = &self.directions[0];
        for (number, Turn { language, .. }) in (1..).zip(&turns) {
            if language != source && language != target {
                let known = format!("the languages are {source} and {target}");
                return Err(bad(format!("turn {number} is in {language:?}, but {known}")));
            }
        }
        let last = turns.last().ok_or_else(|| bad("the dialogue has no turns"))?;
        if self.directions.iter().all(|direction| direction.source != last.language) {
            return Err(bad(format!(
                "the last turn is in {target}, which needs a --reverse-model"
            )));
        }
        // A turn of the context may itself be translated, with a context of its own.
        Ok(turns.split_off(turns.len().saturating_sub(2 * HISTORY_TURNS + 1)))
    }
}

struct Refusal {
    status: StatusCode,
    error: String,
}

impl Refusal {
    fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }
}

fn bad(error: impl Into<String>) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, error)
}

fn too_large(error: String) -> Refusal {
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error)
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (advice, reply(self.status, json!({"error": self.error}))).into_response()
    }
}

fn reply(status: StatusCode, body: Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response()
}
