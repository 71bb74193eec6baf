//! Encrypting what crosses the network.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tonic::transport::{Identity, Server, ServerTlsConfig};

/// A caller that never finishes its handshake must not hold a socket for ever.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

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

    /// The start of a gRPC server for `address`.
    pub fn builder(&self, address: SocketAddr) -> Result<Server> {
        let secured = self.secure(address, |certificate, key| {
            let identity = Identity::from_pem(certificate, key);
            let config = ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE_TIMEOUT);
            Ok(Server::builder().tls_config(config)?)
        });
        Ok(secured?.unwrap_or_default())
    }

    /// For the dashboard. tonic's own turns away clients that offer only HTTP/1.
    pub fn acceptor(&self, address: SocketAddr) -> Result<Option<TlsAcceptor>> {
        self.secure(address, |certificate, key| {
            let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<_, _>>()?;
            let config = ServerConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth();
            Ok(Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?)
                .into())
        })
    }

    /// What `build` makes of the certificate and its key, or nothing if `address` may do without.
    fn secure<T>(
        &self,
        address: SocketAddr,
        build: impl FnOnce(&[u8], &[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some((certificate, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else {
            ensure!(
                self.insecure || address.ip().is_loopback(),
                "{address} is not a loopback address, and tokens would cross the network \
                 unencrypted; give --tls-cert and --tls-key (`mmtctl certs` makes them) or, \
                 if you trust that network, add --insecure"
            );
            return Ok(None);
        };
        build(read(certificate)?.as_bytes(), read(key)?.as_bytes()).map(Some).map_err(|error| {
            anyhow!(
                "{} and {} are not a certificate and its key, in PEM format: {}",
                certificate.display(),
                key.display(),
                error.root_cause()
            )
        })
    }
}

fn read(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
