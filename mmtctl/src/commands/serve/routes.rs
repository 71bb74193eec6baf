//! What the server answers, and what it refuses.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Bytes, HttpBody};
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::header::{
    AUTHORIZATION, CONNECTION, CONTENT_TYPE, ORIGIN, RETRY_AFTER, WWW_AUTHENTICATE,
};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use mmt_dialogue::{Dialogue, Turn};
use mmt_http::Token;
use mmt_spec::Languages;
use mmt_translate_protocol::{HISTORY_TURNS, Refusal, Translate};
use serde_json::{Value, json};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::batches;

const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_TURNS: usize = 1000;
const USAGE: &str = "there are POST /translate and GET /health";

/// What the routes share.
pub struct Service {
    /// The direction of `--model` comes first.
    pub directions: Vec<Languages>,
    pub token: Option<Token>,
    pub timeout: Duration,
    pub queue: mpsc::Sender<batches::Request>,
}

pub fn router(service: Service) -> Router {
    Router::new()
        .route("/translate", post(translate))
        .route("/health", get(health))
        .fallback(async || HttpError::new(StatusCode::NOT_FOUND, USAGE))
        .method_not_allowed_fallback(async || HttpError::new(StatusCode::METHOD_NOT_ALLOWED, USAGE))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(service))
}

async fn health(State(service): State<Arc<Service>>) -> Response {
    let queued = service.queue.max_capacity() - service.queue.capacity();
    reply(StatusCode::OK, json!({"directions": service.directions, "queued": queued}))
}

async fn translate(
    State(service): State<Arc<Service>>,
    request: Request,
) -> Result<Response, HttpError> {
    service.admit(request.headers())?;
    let (turns, language) = service.read(&service.body(request).await?)?;
    let dialogue = Dialogue::chat(String::new(), turns);
    let call = Translate::newest(dialogue);
    let failed =
        || HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, "the model's process has ended");
    let (reply_to, outcome) = oneshot::channel();
    service.queue.try_send(batches::Request { call, reply: reply_to }).map_err(
        |error| match error {
            TrySendError::Full(_) => {
                HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the queue is full")
            }
            TrySendError::Closed(_) => failed(),
        },
    )?;
    match outcome.await.map_err(|_| failed())? {
        Ok(mut translations) => {
            let last = translations.pop().ok_or_else(failed)?;
            let mut answer = json!({
                "translation": last.text,
                "language": language,
                "missing_context": last.missing_context,
            });
            if last.is_cut_off {
                answer["cut_off"] = true.into();
            }
            Ok(reply(StatusCode::OK, answer))
        }
        Err(Refusal::BadInput(problem)) => Err(bad(problem)),
        Err(_) => Err(failed()),
    }
}

impl Service {
    fn admit(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let shown = headers.get(AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        match &self.token {
            Some(token) if !token.is_in(shown) => {
                Err(HttpError::new(StatusCode::UNAUTHORIZED, "send `Authorization: Bearer TOKEN`"))
            }
            // Any web page can post to loopback, but a browser marks each POST with its origin.
            None if headers.contains_key(ORIGIN) => {
                Err(HttpError::new(StatusCode::FORBIDDEN, "a web page may not call this server"))
            }
            _ => Ok(()),
        }
    }

    async fn body(&self, request: Request) -> Result<Bytes, HttpError> {
        let too_large = || too_large(format!("the most is {MAX_BODY_BYTES} bytes"));
        if request.body().size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        match tokio::time::timeout(self.timeout, Bytes::from_request(request, &())).await {
            Ok(Ok(body)) => Ok(body),
            Ok(Err(fault)) if fault.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
            Ok(Err(fault)) => Err(bad(fault.body_text())),
            Err(_) => Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
        }
    }

    /// Gives those turns of a request that can bear on its last, and the language of the answer,
    /// spelt as the request spells it if it has a turn in that language.
    fn read(&self, body: &[u8]) -> Result<(Vec<Turn>, String), HttpError> {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        let Dialogue { mut turns, .. } = serde_json::from_slice(body)
            .map_err(|cause| bad(format!("the body is not one dialogue in UTF-8 JSON: {cause}")))?;
        if turns.len() > MAX_TURNS {
            return Err(too_large(format!("{} turns; the most is {MAX_TURNS}", turns.len())));
        }
        let forward @ Languages { source, target } = &self.directions[0];
        for (number, Turn { language, .. }) in (1..).zip(&turns) {
            if forward.find(language).is_none() {
                let known = format!("the languages are {source} and {target}");
                return Err(bad(format!("turn {number} is in {language:?}, but {known}")));
            }
        }
        let last = turns.last().ok_or_else(|| bad("the dialogue has no turns"))?;
        let is_in = |turn: &Turn, language: &str| forward.find(&turn.language) == Some(language);
        let direction =
            self.directions.iter().find(|it| is_in(last, &it.source)).ok_or_else(|| {
                bad(format!("the last turn is in {target}, which needs a --reverse-model"))
            })?;
        let theirs = turns.iter().rfind(|turn| is_in(turn, &direction.target));
        let language = theirs.map_or(&direction.target, |turn| &turn.language).clone();
        // A turn of the context may itself be translated, with a context of its own.
        Ok((turns.split_off(turns.len().saturating_sub(2 * HISTORY_TURNS + 1)), language))
    }
}

struct HttpError {
    status: StatusCode,
    error: String,
}

impl HttpError {
    fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }
}

fn bad(error: impl Into<String>) -> HttpError {
    HttpError::new(StatusCode::BAD_REQUEST, error)
}

fn too_large(error: String) -> HttpError {
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, error)
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        // The body may be unread, which ends the connection. A caller must not use it again.
        let is_early = matches!(
            self.status,
            StatusCode::UNAUTHORIZED
                | StatusCode::FORBIDDEN
                | StatusCode::REQUEST_TIMEOUT
                | StatusCode::PAYLOAD_TOO_LARGE
        );
        let close = is_early.then_some([(CONNECTION, "close")]);
        (advice, close, reply(self.status, json!({"error": self.error}))).into_response()
    }
}

fn reply(status: StatusCode, body: Value) -> Response {
    (status, [(CONTENT_TYPE, "application/json")], format!("{body}\n")).into_response()
}
