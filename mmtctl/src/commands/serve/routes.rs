//! The server's paths, and who may call them.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use mmt_http::Token;

use super::access::{self, Access};
use super::answers::{Draft, Health, ModelList};
use super::error::{HttpError, json};
use super::libretranslate::{self, LibreDraft};
use super::log::Log;
use super::metrics::{self, Reading};
use super::routing::Route;
use super::service::{Service, Task};
use super::{body, openapi, requests};

const PATHS: [&str; 7] =
    ["/translate", "/models", "/health", "/metrics", "/openapi.json", "/languages", "/detect"];
const USAGE: &str = "there are POST /translate and /detect, and GET /models, /languages, /health, \
                     /metrics and /openapi.json";
/// A longer body is parsed on another thread, so that it holds up no other request.
const SMALL_BODY_BYTES: usize = 16 << 10;

/// What the routes share.
pub struct Api {
    pub service: Service,
    pub token: Option<Token>,
    /// How long a body may take to arrive.
    pub timeout: Duration,
}

type Shared = State<Arc<Api>>;
type Reply = Result<Response, HttpError>;

pub fn router(api: Api, log: Option<Log>) -> Router {
    let access = Access { paths: &PATHS, log, metrics: api.service.metrics.clone() };
    let api = Arc::new(api);
    Router::new()
        .route("/translate", post(translate))
        .route("/models", get(models))
        .route("/health", get(health))
        .route("/metrics", get(show_metrics))
        .route("/openapi.json", get(async || json(&openapi::document())))
        .route("/languages", get(languages))
        .route("/detect", post(detect))
        .fallback(async || HttpError::new(StatusCode::NOT_FOUND, USAGE))
        .method_not_allowed_fallback(async || HttpError::new(StatusCode::METHOD_NOT_ALLOWED, USAGE))
        .layer(DefaultBodyLimit::max(body::MAX_BYTES))
        .layer(from_fn_with_state(api.clone(), allow_pages))
        .layer(from_fn_with_state(Arc::new(access), access::record))
        .with_state(api)
}

async fn translate(State(api): Shared, request: Request) -> Reply {
    let body = api.admit_with_body(request).await?;
    let routes = api.service.routes();
    let (tasks, form) = if body.len() <= SMALL_BODY_BYTES {
        read(&body, routes)
    } else {
        tokio::task::spawn_blocking(move || read(&body, routes)).await.expect("it does not panic")
    }?;
    let (mut found, served) = api.service.translate(tasks).await?;
    let answer = match form {
        Form::One(draft) => json(&draft.complete(found.remove(0))),
        Form::Batch(drafts) => {
            json(&Vec::from_iter(drafts.into_iter().zip(found).map(|(it, one)| it.complete(one))))
        }
        Form::LibreTranslate(draft) => json(&draft.complete(found)),
    };
    Ok((Extension(served), answer).into_response())
}

/// The form in which a request came, which its answer takes too.
enum Form {
    One(Draft),
    Batch(Vec<Draft>),
    LibreTranslate(LibreDraft),
}

/// This uses up `routes`, so that a long request keeps alive only the versions that it needs.
fn read(json: &[u8], routes: Vec<Route>) -> Result<(Vec<Task>, Form), HttpError> {
    if json.trim_ascii_start().starts_with(b"[") {
        let (tasks, drafts) = requests::read_batch(json, &routes)?.into_iter().unzip();
        return Ok((tasks, Form::Batch(drafts)));
    }
    let names = body::field_names(json)?;
    if names.contains_key("q") && !names.contains_key("turns") {
        let (tasks, draft) = libretranslate::read(json, &routes)?;
        return Ok((tasks, Form::LibreTranslate(draft)));
    }
    let (task, draft) = requests::read_one(json, &routes)?;
    Ok((vec![task], Form::One(draft)))
}

async fn models(State(api): Shared, headers: HeaderMap) -> Reply {
    api.admit_get(&headers)?;
    Ok(json(&ModelList::of(&api.service)))
}

async fn health(State(api): Shared) -> Response {
    let health = Health::of(&api.service);
    let status = health.error.as_ref().map_or(StatusCode::OK, |_| StatusCode::SERVICE_UNAVAILABLE);
    (status, json(&health)).into_response()
}

async fn show_metrics(State(api): Shared, headers: HeaderMap) -> Reply {
    api.admit_get(&headers)?;
    let readings = api.service.models.iter().map(|model| Reading {
        name: &model.name,
        is_well: model.is_well(),
        directions: model.version().directions.clone(),
    });
    let text = api.service.metrics.encode(api.service.queued(), readings);
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

/// LibreTranslate's clients send no key for this, and it tells no more than `/health` does.
async fn languages(State(api): Shared) -> Response {
    json(&libretranslate::languages(&api.service.routes()))
}

async fn detect(State(api): Shared, request: Request) -> Reply {
    let body = api.admit_with_body(request).await?;
    Ok(json(&libretranslate::detect(&body, &api.service.routes())?))
}

/// Lets a web page call a server that has a token. A browser never adds that token by itself.
async fn allow_pages(State(api): Shared, request: Request, next: Next) -> Response {
    if api.token.is_none() || !request.headers().contains_key(ORIGIN) {
        return next.run(request).await;
    }
    let response = if request.method() == Method::OPTIONS {
        let headers = [(ACCESS_CONTROL_ALLOW_HEADERS, "authorization, content-type")];
        (StatusCode::NO_CONTENT, headers).into_response()
    } else {
        next.run(request).await
    };
    let headers =
        [(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (ACCESS_CONTROL_EXPOSE_HEADERS, "retry-after")];
    (headers, response).into_response()
}

impl Api {
    fn admit(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let shown = headers.get(AUTHORIZATION).map(|value| value.as_bytes());
        match &self.token {
            Some(token) if !token.is_in(shown.unwrap_or_default()) => Err(unauthorized()),
            // Any web page can post to loopback, but a browser marks each POST with its origin.
            None if headers.contains_key(ORIGIN) => {
                Err(HttpError::new(StatusCode::FORBIDDEN, "a web page may not call this server"))
            }
            _ => Ok(()),
        }
    }

    /// A page whose own name has been pointed at loopback can send a GET that has no origin.
    fn admit_get(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let is_local = |host: Authority| {
            let name = host.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
        };
        let host = headers.get(HOST).map(|host| Authority::try_from(host.as_bytes()));
        if self.token.is_none() && host.is_some_and(|host| !host.is_ok_and(is_local)) {
            let remedy = "a server without a token must be called as localhost, or by its address";
            return Err(HttpError::new(StatusCode::FORBIDDEN, remedy));
        }
        self.admit(headers)
    }

    /// Gives the body as JSON. LibreTranslate's clients have the token there, and not in a header.
    async fn admit_with_body(&self, request: Request) -> Result<Bytes, HttpError> {
        let has_header = request.headers().contains_key(AUTHORIZATION);
        let Some(token) = self.token.as_ref().filter(|_| !has_header) else {
            self.admit(request.headers())?;
            return body::read(request, self.timeout).await;
        };
        match body::read(request, self.timeout).await {
            Ok(body) if libretranslate::api_key(&body).is_some_and(|key| token.is(&key)) => {
                Ok(body)
            }
            Err(error) if error.status != StatusCode::BAD_REQUEST => Err(error),
            _ => Err(unauthorized()),
        }
    }
}

fn unauthorized() -> HttpError {
    let remedy = "send `Authorization: Bearer TOKEN`, or the token as LibreTranslate's `api_key`";
    HttpError::new(StatusCode::UNAUTHORIZED, remedy)
}
