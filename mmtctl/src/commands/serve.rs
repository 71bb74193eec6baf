//! The `serve` command: an HTTP server that translates chats with one or more models.
//!
//! A request passes [`routes`], is read by [`requests`] or [`libretranslate`], gets a model from
//! [`routing`], and is translated by the [`service`]. Each [`model`] has a current [`version`],
//! which runs in a worker process of its own, a [`session`].

mod access;
mod answers;
mod body;
mod error;
mod files;
mod libretranslate;
mod log;
mod metrics;
mod model;
mod openapi;
mod options;
mod requests;
mod routes;
mod routing;
mod service;
mod session;
mod version;
mod watchdog;

use std::fs::File;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use mmt_http::{Server, Tls, Token};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};

use self::log::Log;
use self::metrics::Metrics;
use self::model::Model;
use self::options::Options;
use self::routes::Api;
use self::service::Service;
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::Interrupts;
use crate::terminal::{print, print_json};

/// Room for a full queue and callers to refuse, within the usual 1,024 open files.
const MAX_CONNECTIONS: usize = 900;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: Options,
    /// Where to serve; port 0 takes any free one. Beyond loopback it needs --token-file
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7072")]
    listen: SocketAddr,
    /// How many requests may await their translations; more are refused
    #[arg(long, value_name = "N", default_value_t = 256)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=512))]
    queue: u16,
    /// How long a caller may take to send a request's head, and again its body
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
    /// A model that gets no further for this long is restarted
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    stall_timeout: u16,
    /// Append the line for each request to this file [default: standard error]
    #[arg(long, value_name = "FILE")]
    access_log: Option<PathBuf>,
    /// Log no requests
    #[arg(long, conflicts_with = "access_log")]
    no_access_log: bool,
    #[command(flatten)]
    tls: Tls,
}

pub async fn run(args: Args, global: &Global) -> Result {
    mmt_translate_protocol::hide_panic_messages();
    let metrics = Arc::new(Metrics::new());
    let notes = Log::new(std::io::stderr(), metrics.lost_log_lines.clone());
    let access_log = match &args.access_log {
        Some(path) => {
            let file = File::options().create(true).append(true).open(path);
            let file = file.map_err(|cause| bad_option(format!("{}: {cause}", path.display())))?;
            Some(Log::new(file, metrics.lost_log_lines.clone()))
        }
        None => (!args.no_access_log).then(|| notes.clone()),
    };
    let outcome = start(args, global, metrics, &notes, access_log.clone()).await;
    access_log.iter().chain([&notes]).for_each(Log::flush);
    outcome
}

async fn start(
    args: Args,
    global: &Global,
    metrics: Arc<Metrics>,
    notes: &Log,
    access_log: Option<Log>,
) -> Result {
    let token_file = global.target.token_file.as_deref();
    let token = token_file.map(Token::load).transpose().map_err(bad_option)?;
    let server = listen(&args, token.is_some(), global.target.trust.insecure)?;
    let reloads = on_hangup()?;
    let stall_timeout = Duration::from_secs(args.stall_timeout.into());
    let located = tokio::task::spawn_blocking(move || args.models.locate()).await;
    let mut models = Vec::new();
    for (name, files) in located.expect("locating models does not panic")? {
        let model = Model::load(name, files, stall_timeout, notes.clone(), metrics.clone()).await?;
        let model = Arc::new(model);
        tokio::spawn(model.clone().supervise(reloads.clone()));
        models.push(model);
    }
    let interrupts = Interrupts::listen()?;

    let guard = token_file.map(|path| format!(", for the token in {}", path.display()));
    notes.write(format!("POST /translate is ready{}. Ctrl-C stops.", guard.unwrap_or_default()));
    notes.flush();
    if global.json { print_json(&json!({"url": server.url})) } else { print(&server.url) }?;
    let service = Service::new(models, metrics, args.queue.into());
    let router = routes::router(Api { service, token, timeout: server.idle_timeout }, access_log);
    serve(server, router, interrupts, notes).await
}

/// Serves until a signal comes, and then answers the requests under way.
async fn serve(server: Server, router: Router, mut interrupts: Interrupts, notes: &Log) -> Result {
    let patience = 2 * server.idle_timeout;
    let (stop, stopped) = oneshot::channel();
    let mut serving = std::pin::pin!(server.serve(router, async { drop(stopped.await) }));
    if let Some(outcome) = interrupts.until_either(&mut serving).await {
        return outcome.map_err(Failure::cannot("serve"));
    }
    stop.send(()).ok();
    notes.write("Answering the requests under way, then stopping.");
    match interrupts.until_ctrl_c(tokio::time::timeout(patience, serving)).await {
        Some(Ok(outcome)) => outcome.map_err(Failure::cannot("serve")),
        Some(Err(_)) => Err(Failure::Operation("gave up on the requests under way".into())),
        None => Err(Failure::INTERRUPTED),
    }
}

/// Gives a channel that changes at each SIGHUP.
fn on_hangup() -> Result<watch::Receiver<()>> {
    let mut hangups =
        signal(SignalKind::hangup()).map_err(Failure::cannot("listen for signals"))?;
    let (sender, receiver) = watch::channel(());
    tokio::spawn(async move {
        while hangups.recv().await.is_some() {
            sender.send_replace(());
        }
    });
    Ok(receiver)
}

fn listen(args: &Args, has_token: bool, insecure: bool) -> Result<Server> {
    let address = args.listen;
    if !has_token && !address.ip().is_loopback() {
        return Err(Failure::Input(format!(
            "{address} is not a loopback address, so callers must show a token; give \
             --token-file, with a secret such as `openssl rand -hex 32` prints"
        )));
    }
    args.tls.check(address, insecure).map_err(bad_option)?;
    let socket = TcpListener::bind(address)
        .map_err(Failure::cannot(format!("listen on {address} (see --listen)")))?;
    let mut server = Server::new(socket, &args.tls).map_err(bad_option)?;
    server.max_connections = MAX_CONNECTIONS;
    server.idle_timeout = Duration::from_secs(args.timeout.into());
    Ok(server)
}

/// Reports an error with its causes, as bad input.
fn bad_option(error: impl std::fmt::Display) -> Failure {
    Failure::Input(format!("{error:#}"))
}
