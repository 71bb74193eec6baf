//! The `serve` command: an HTTP server that translates the newest turn of a chat.

mod batches;
mod routes;

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use mmt_http::{Server, Tls, Token};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use self::routes::Service;
use super::models::Models;
use super::models::worker::Worker;
use crate::Global;
use crate::failure::{Failure, Result};
use crate::local::Interrupts;
use crate::terminal::{note, print, print_json, printable};

/// Room for a full queue, a batch and callers to refuse, within the usual 1,024 open files.
const MAX_CONNECTIONS: usize = 900;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    models: Models,
    /// Where to serve; port 0 takes any free one. Beyond loopback it needs --token-file
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7072")]
    listen: SocketAddr,
    /// How many requests may wait for the next batch; more are refused
    #[arg(long, value_name = "N", default_value_t = 256)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=512))]
    queue: u16,
    /// How long a caller may take to send a request's head, and again its body
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
    #[command(flatten)]
    tls: Tls,
}

pub async fn run(args: Args, global: &Global) -> Result {
    let token_file = global.target.token_file.as_deref();
    let token = token_file.map(Token::load).transpose().map_err(bad_option)?;
    let server = listen(&args, token.is_some(), global.target.trust.insecure)?;
    let forward = args.models.languages()?;
    let reverse = args.models.has_reverse().then(|| forward.reversed());
    let directions: Vec<_> = [forward].into_iter().chain(reverse).collect();
    let mut worker = Worker::start_ignoring_signals()?;
    worker.load(args.models.load())?;
    let mut interrupts = Interrupts::listen()?;

    let offer: Vec<_> = directions.iter().map(ToString::to_string).collect();
    let guard = token_file.map(|path| format!(", for the token in {}", path.display()));
    let (offer, guard) = (offer.join(" and "), guard.unwrap_or_default());
    note(printable(&format!("POST /translate serves {offer}{guard}. Ctrl-C stops.")));
    if global.json { print_json(&json!({"url": server.url})) } else { print(&server.url) }?;

    let (queue, requests) = mpsc::channel(args.queue.into());
    let timeout = server.idle_timeout;
    let router = routes::router(Service { directions, token, timeout, queue });
    let (stop, stopped) = oneshot::channel();
    let serving = tokio::spawn(server.serve(router, async { drop(stopped.await) }));
    // It ends well only once the last connection has let go of the queue.
    let mut translating = tokio::spawn(batches::run(worker, requests));
    let failed = interrupts.until_either(&mut translating).await;
    stop.send(()).ok();
    note("Answering the requests under way, then stopping.");
    let ending = async {
        serving.await.ok();
        match failed {
            Some(outcome) => outcome,
            None => translating.await,
        }
    };
    match interrupts.until_ctrl_c(tokio::time::timeout(2 * timeout, ending)).await {
        Some(Ok(outcome)) => outcome.expect("batching does not panic"),
        Some(Err(_)) => Err(Failure::Operation("gave up on the requests under way".into())),
        None => Err(Failure::INTERRUPTED),
    }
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
