//! The dashboard's port.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use anyhow::{Context, Result};
use mmt_http::Server;

use crate::tls;

const USUAL_GRPC_PORT: u16 = 7070;
const USUAL_PORT: u16 = 7071;

#[derive(clap::Args)]
#[group(id = "dashboard")]
pub struct Options {
    /// Where to serve the dashboard and /metrics [default: 127.0.0.1:7071 beside port 7070, and
    /// otherwise the last or any free port on loopback]
    #[arg(long, value_name = "ADDRESS")]
    pub http: Option<SocketAddr>,
    /// Serve no dashboard and no /metrics
    #[arg(long, conflicts_with = "http")]
    no_http: bool,
}

impl Options {
    /// Only an address that was asked for can keep a coordinator from starting. Without one, it
    /// prefers the port of `last_url`, where pages may still be open.
    pub fn listen(
        &self,
        grpc: SocketAddr,
        last_url: &str,
        tls: &tls::Options,
    ) -> Result<Option<Server>> {
        let last_port = last_url.trim().rsplit_once(':').and_then(|(_, port)| port.parse().ok());
        let preferred = (grpc.port() == USUAL_GRPC_PORT).then_some(USUAL_PORT).or(last_port);
        let socket = match self.http {
            _ if self.no_http => return Ok(None),
            Some(address) => TcpListener::bind(address)
                .with_context(|| format!("cannot listen on {address} (see --http)"))?,
            None => match on_loopback(preferred) {
                Ok(socket) => socket,
                Err(error) => {
                    tracing::warn!("no dashboard, as loopback has no port for it: {error}");
                    return Ok(None);
                }
            },
        };
        tls.http_server(socket).map(Some)
    }
}

fn on_loopback(preferred: Option<u16>) -> std::io::Result<TcpListener> {
    let ports = preferred.into_iter().chain([0]);
    let addresses: Vec<SocketAddr> = ports.map(|port| (Ipv4Addr::LOCALHOST, port).into()).collect();
    TcpListener::bind(&addresses[..])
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
