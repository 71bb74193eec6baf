//! Counts and logs each request. Nothing that a caller wrote is recorded, not even a path or a
//! method that the server does not know, since chat text can end up anywhere in a request.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use mmt_http::Peer;
use serde_json::json;

use super::log::Log;
use super::metrics::Metrics;

const METHODS: [&str; 7] = ["GET", "POST", "HEAD", "OPTIONS", "PUT", "PATCH", "DELETE"];
/// What nginx logs for a caller who hung up before the answer.
const CALLER_GONE: u16 = 499;

pub struct Access {
    pub paths: &'static [&'static str],
    pub log: Option<Log>,
    pub metrics: Arc<Metrics>,
}

/// What a response says of itself for the log.
#[derive(Clone, Default)]
pub struct Served {
    pub translations: usize,
    /// Each is `NAME@VERSION`.
    pub models: Vec<String>,
}

pub async fn record(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let known =
        |all: &[&'static str], one: &str| *all.iter().find(|it| **it == one).unwrap_or(&"-");
    let mut record = Record {
        start: Instant::now(),
        client: request.extensions().get::<Peer>().map(|peer| peer.0),
        method: known(&METHODS, request.method().as_str()),
        path: known(access.paths, request.uri().path()),
        status: CALLER_GONE,
        served: Served::default(),
        access,
    };
    let mut response = next.run(request).await;
    record.finish(&mut response);
    response
}

/// It is written when it is dropped, which also happens when the caller hangs up.
struct Record {
    access: Arc<Access>,
    start: Instant,
    client: Option<SocketAddr>,
    method: &'static str,
    path: &'static str,
    status: u16,
    served: Served,
}

impl Record {
    fn finish(&mut self, response: &mut Response) {
        self.status = response.status().as_u16();
        self.served = response.extensions_mut().remove().unwrap_or_default();
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let time = self.start.elapsed();
        self.access.metrics.count_request(self.path, self.status, time);
        let is_routine = self.status == 200 && matches!(self.path, "/health" | "/metrics");
        let Some(log) = self.access.log.as_ref().filter(|_| !is_routine) else { return };
        let line = json!({
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "client": self.client.map(|address| address.ip()),
            "method": self.method,
            "path": self.path,
            "status": self.status,
            "milliseconds": time.as_micros() as f64 / 1000.0,
            "translations": self.served.translations,
            "models": self.served.models,
        });
        log.write(line.to_string());
    }
}
