//! The bodies of answers, and why a request is refused.

use axum::http::StatusCode;
use axum::http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct HttpError {
    #[serde(skip)]
    pub status: StatusCode,
    /// What is wrong, in a sentence.
    pub error: String,
}

impl HttpError {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into() }
    }

    /// Names the item of a batch that is at fault. `index` counts from 0.
    pub fn in_item(self, index: usize) -> Self {
        Self { error: format!("item {}: {}", index + 1, self.error), ..self }
    }
}

pub fn bad(error: impl Into<String>) -> HttpError {
    HttpError::new(StatusCode::BAD_REQUEST, error)
}

pub fn too_large(error: String) -> HttpError {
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
        (self.status, advice, close, json(&self)).into_response()
    }
}

/// An answer of one line of JSON.
pub fn json(body: &impl Serialize) -> Response {
    let line = crate::terminal::json(body).expect("an answer is plain data") + "\n";
    ([(CONTENT_TYPE, "application/json")], line).into_response()
}
