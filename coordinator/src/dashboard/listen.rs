//! The dashboard's port, and its connections.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use crate::tls::{self, HANDSHAKE_TIMEOUT};

const USUAL_GRPC_PORT: u16 = 7070;
const USUAL_PORT: u16 = 7071;
/// More wait their turn, so that the workers never lack a socket.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// A connection is closed when it has gone this long without a whole request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[group(id = "dashboard")]
pub struct Options {
    /// Where to serve the dashboard and /metrics [default: 127.0.0.1:7071 beside port 7070, and
    /// otherwise any free port on loopback]
    #[arg(long, value_name = "ADDRESS")]
    pub http: Option<SocketAddr>,
    /// Serve no dashboard and no /metrics
    #[arg(long, conflicts_with = "http")]
    no_http: bool,
}

pub struct Listener {
    socket: TcpListener,
    acceptor: Option<TlsAcceptor>,
    pub url: String,
}

impl Options {
    /// Only an address that was asked for can keep a coordinator from starting.
    pub fn listen(&self, grpc: SocketAddr, tls: &tls::Options) -> Result<Option<Listener>> {
        let socket = match self.http {
            _ if self.no_http => return Ok(None),
            Some(address) => TcpListener::bind(address)
                .with_context(|| format!("cannot listen on {address} (see --http)"))?,
            None => match on_loopback((grpc.port() == USUAL_GRPC_PORT).then_some(USUAL_PORT)) {
                Ok(socket) => socket,
                Err(error) => {
                    tracing::warn!("no dashboard, as loopback has no port for it: {error}");
                    return Ok(None);
                }
            },
        };
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        let url = format!("{}://{address}", tls.scheme());
        Ok(Some(Listener { socket, acceptor: tls.acceptor(address)?, url }))
    }
}

fn on_loopback(preferred: Option<u16>) -> std::io::Result<TcpListener> {
    let ports = preferred.into_iter().chain([0]);
    let addresses: Vec<SocketAddr> = ports.map(|port| (Ipv4Addr::LOCALHOST, port).into()).collect();
    TcpListener::bind(&addresses[..])
}

impl Listener {
    pub(super) fn is_encrypted(&self) -> bool {
        self.acceptor.is_some()
    }

    pub(super) async fn serve(self, router: Router) -> Result<()> {
        let socket = tokio::net::TcpListener::from_std(self.socket)?;
        let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let place = room.clone().acquire_owned().await?;
            // The caller may have gone, or the process may be short of files for now.
            let Ok((stream, _)) = socket.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let (acceptor, router) = (self.acceptor.clone(), router.clone());
            tokio::spawn(async move {
                let _place = place;
                let Some(acceptor) = acceptor else { return converse(stream, router).await };
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await {
                    converse(stream, router).await;
                }
            });
        }
    }
}

/// A broken connection is its caller's affair.
async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await.ok();
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_port_that_is_taken_gives_way_to_a_free_one() {
        let first = super::on_loopback(None).unwrap();
        let taken = first.local_addr().unwrap().port();
        let second = super::on_loopback(Some(taken)).unwrap().local_addr().unwrap();
        assert!(second.ip().is_loopback() && second.port() != taken);
    }
}
