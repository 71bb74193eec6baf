//! An HTTP/1 server, with limits on its connections.

use std::net::{SocketAddr, TcpListener};
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::tls::{HANDSHAKE_TIMEOUT, Tls};

const MAX_HEAD_BYTES: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
const LINGER: Duration = Duration::from_secs(2);

/// The caller's address, which each request has among its extensions.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

pub struct Server {
    socket: TcpListener,
    acceptor: Option<TlsAcceptor>,
    pub url: String,
    /// Further connections wait their turn, so that the process never lacks a file.
    pub max_connections: usize,
    /// A connection is closed when it has gone this long without the whole head of a request.
    pub idle_timeout: Duration,
}

impl Server {
    pub fn new(socket: TcpListener, tls: &Tls) -> Result<Self> {
        socket.set_nonblocking(true)?;
        Ok(Self {
            url: format!("{}://{}", tls.scheme(), socket.local_addr()?),
            socket,
            acceptor: tls.acceptor()?,
            max_connections: 256,
            idle_timeout: Duration::from_secs(30),
        })
    }

    pub fn is_encrypted(&self) -> bool {
        self.acceptor.is_some()
    }

    /// Once `stop` is ready it closes the port, answers the requests that have begun, and returns.
    pub async fn serve(self, router: Router, stop: impl Future<Output = ()>) -> Result<()> {
        let socket = tokio::net::TcpListener::from_std(self.socket)?;
        let (open, closing) = watch::channel(());
        let handler = Handler { router, idle_timeout: self.idle_timeout, closing };
        let (mut connections, mut stop) = (JoinSet::new(), pin!(stop));
        loop {
            let accepted = tokio::select! {
                () = &mut stop => break,
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept(), if connections.len() < self.max_connections => accepted,
            };
            // The caller may have gone, or the process may be short of files for now.
            let Ok((stream, address)) = accepted else {
                sleep(ACCEPT_PAUSE).await;
                continue;
            };
            stream.set_nodelay(true).ok();
            let (acceptor, handler, peer) = (self.acceptor.clone(), handler.clone(), Peer(address));
            connections.spawn(async move {
                let Some(acceptor) = acceptor else { return handler.handle(stream, peer).await };
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream)).await {
                    handler.handle(stream, peer).await;
                }
            });
        }
        drop((socket, open));
        while connections.join_next().await.is_some() {}
        Ok(())
    }
}

/// What each connection needs of its server.
#[derive(Clone)]
struct Handler {
    router: Router,
    idle_timeout: Duration,
    closing: watch::Receiver<()>,
}

impl Handler {
    /// Serves one connection. If it breaks, only its client needs to know.
    async fn handle(mut self, mut stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer) {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.idle_timeout);
        let router = TowerToHyperService::new(self.router);
        let service = service_fn(move |mut request: hyper::Request<Incoming>| {
            request.extensions_mut().insert(peer);
            router.call(request)
        });
        let mut connection =
            http.max_buf_size(MAX_HEAD_BYTES).serve_connection(TokioIo::new(&mut stream), service);
        tokio::select! {
            _ = &mut connection => drop(connection),
            _ = self.closing.changed() => {
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                connection.await.ok();
            }
        }
        // A caller must see the end at once, or it would send another request and get no answer.
        timeout(LINGER, stream.shutdown()).await.ok();
        // Closing on unread bytes is a reset, and a caller that is still sending would miss why.
        timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await.ok();
    }
}
