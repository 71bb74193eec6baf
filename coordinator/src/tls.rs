//! Encrypting what crosses the network.

use std::net::{SocketAddr, TcpListener};

use anyhow::Result;
use mmt_http::{HANDSHAKE_TIMEOUT, Tls};
use tonic::transport::{Identity, Server, ServerTlsConfig};

#[derive(clap::Args)]
#[group(id = "tls")]
pub struct Options {
    #[command(flatten)]
    files: Tls,
    /// Serve beyond loopback without TLS, although tokens and data travel unencrypted
    #[arg(long, conflicts_with = "tls_cert")]
    insecure: bool,
}

impl Options {
    pub fn scheme(&self) -> &'static str {
        self.files.scheme()
    }

    pub fn check(&self, address: SocketAddr) -> Result<()> {
        self.files.check(address, self.insecure)
    }

    /// The start of a gRPC server for `address`.
    pub fn builder(&self, address: SocketAddr) -> Result<Server> {
        self.check(address)?;
        let secured = self.files.with(|certificate, key| {
            let identity = Identity::from_pem(certificate, key);
            let config = ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_TIMEOUT);
            Ok(Server::builder().tls_config(config)?)
        });
        Ok(secured?.unwrap_or_default())
    }

    pub fn http_server(&self, socket: TcpListener) -> Result<mmt_http::Server> {
        self.check(socket.local_addr()?)?;
        mmt_http::Server::new(socket, &self.files)
    }
}
