//! The read-only web pages, their JSON, and Prometheus's metrics.

mod access;
mod api;
mod dialogue;
mod listen;
mod prometheus;
mod sessions;
mod test_set;
mod turns;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use mmt_http::Server;
use mmt_proto::JobSummary;
use tokio::sync::Mutex;
use tonic::{Code, Status};

use self::access::Access;
pub use self::listen::Options;
use crate::cluster_state::ClusterState;
use crate::service::Service;

/// However many people watch, the scheduler lists its jobs at most this often.
const LIST_INTERVAL: Duration = Duration::from_secs(1);

const SCRIPT: &str = "text/javascript; charset=utf-8";
/// The static files, each with its path and type. They hold no data, and so need no token.
const ASSETS: [(&str, &str, &str); 13] = [
    ("/", "text/html; charset=utf-8", include_str!("../web/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("../web/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../web/style.css")),
    ("/app.js", SCRIPT, include_str!("../web/app.js")),
    ("/chart.js", SCRIPT, include_str!("../web/chart.js")),
    ("/cluster.js", SCRIPT, include_str!("../web/cluster.js")),
    ("/compare.js", SCRIPT, include_str!("../web/compare.js")),
    ("/dialogue.js", SCRIPT, include_str!("../web/dialogue.js")),
    ("/graph.js", SCRIPT, include_str!("../web/graph.js")),
    ("/job.js", SCRIPT, include_str!("../web/job.js")),
    ("/parts.js", SCRIPT, include_str!("../web/parts.js")),
    ("/session.js", SCRIPT, include_str!("../web/session.js")),
    ("/turns.js", SCRIPT, include_str!("../web/turns.js")),
];

/// With trusted types and no policy for them, no script can turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

struct Dashboard {
    service: Service,
    listed: Mutex<Option<(Instant, Arc<[JobSummary]>)>>,
    /// This is held while a test set is in memory.
    reading: Arc<Mutex<()>>,
}

type Shared = axum::extract::State<Arc<Dashboard>>;
type Reply = Result<Response, HttpError>;

/// Answers until the coordinator ends.
pub async fn serve(server: Server, service: Service) -> anyhow::Result<()> {
    let cluster =
        service.event_loop.read(|state| Ok(state.scheduler().saved().cluster.clone())).await?;
    let access = Access::new(&service, &cluster, server.is_encrypted());
    let dashboard = Dashboard { service, listed: <_>::default(), reading: <_>::default() };
    let mut router = Router::new()
        .route("/api/jobs", get(api::jobs))
        .route("/api/jobs/{id}", get(api::job))
        .route("/api/jobs/{id}/dialogue", get(dialogue::show))
        .route("/api/jobs/{id}/turns", get(turns::show))
        .route("/api/curves/{key}", get(api::curve))
        .route("/api/workers", get(api::workers))
        .route("/api/workers/lost", get(api::lost_workers))
        .route("/metrics", get(prometheus::show))
        .with_state(Arc::new(dashboard))
        .route_layer(from_fn_with_state(access.clone(), access::guard))
        .route("/session", post(access::sign_in).delete(access::sign_out))
        .with_state(access);
    for (path, kind, text) in ASSETS {
        router = router.route(path, get(([(header::CONTENT_TYPE, kind)], text)));
    }
    server.serve(router.layer(map_response(protect)), std::future::pending()).await
}

async fn protect(mut response: Response) -> Response {
    let headers = HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

impl Dashboard {
    /// Lists every job, oldest first.
    async fn summaries(&self) -> Result<Arc<[JobSummary]>, Status> {
        let mut listed = self.listed.lock().await;
        if let Some((_, jobs)) = listed.as_ref().filter(|(at, _)| at.elapsed() < LIST_INTERVAL) {
            return Ok(jobs.clone());
        }
        let jobs = self.service.event_loop.read(ClusterState::summaries).await?;
        Ok(listed.insert((Instant::now(), jobs.into())).1.clone())
    }
}

fn json(value: impl serde::Serialize) -> Reply {
    Ok(([(header::CONTENT_TYPE, "application/json")], crate::json::json(value)).into_response())
}

fn query<T: serde::de::DeserializeOwned>(text: Option<String>) -> Result<T, Status> {
    serde_urlencoded::from_str(&text.unwrap_or_default())
        .map_err(|error| Status::invalid_argument(format!("cannot read the query: {error}")))
}

/// What the gRPC services would answer, as plain text.
struct HttpError(Status);

impl From<Status> for HttpError {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let code = match self.0.code() {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (code, format!("{}\n", self.0.message())).into_response()
    }
}
