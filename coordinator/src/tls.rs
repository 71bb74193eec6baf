//! Encrypting what crosses the network.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tonic::transport::{Identity, Server, ServerTlsConfig};

/// A caller that never finishes its handshake must not hold a socket for ever.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[group(id = "tls")]
pub struct Options {
    /// The certificate to serve TLS with, as `mmtctl certs` makes it
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve beyond loopback without TLS, although tokens and data travel unencrypted
    #[arg(long, conflicts_with = "tls_cert")]
    insecure: bool,
}

impl Options {
    pub fn scheme(&self) -> &'static str {
        if self.tls_cert.is_some() { "https" } else { "http" }
    }

    /// The start of a server for `address`, if that may be served in this way.
    pub fn builder(&self, address: SocketAddr) -> Result<Server> {
        let Some((certificate, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else {
            ensure!(
                self.insecure || address.ip().is_loopback(),
                "{address} is not a loopback address, and tokens would cross the network \
                 unencrypted; give --tls-cert and --tls-key (`mmtctl certs` makes them) or, \
                 if you trust that network, add --insecure"
            );
            return Ok(Server::builder());
        };
        let identity = Identity::from_pem(read(certificate)?, read(key)?);
        let config = ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_TIMEOUT);
        Server::builder().tls_config(config).map_err(|error| {
            anyhow!(
                "{} and {} are not a certificate and its key, in PEM format: {}",
                certificate.display(),
                key.display(),
                anyhow!(error).root_cause()
            )
        })
    }
}

fn read(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
