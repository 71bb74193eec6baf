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

/// A caller that never finishes its handshake must not hold a socket for ever.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Tls {
    /// The certificate to serve TLS with, as `mmtctl certs` makes it
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Tls {
    fn is_on(&self) -> bool {
        self.tls_cert.is_some()
    }

    pub fn scheme(&self) -> &'static str {
        if self.is_on() { "https" } else { "http" }
    }

    /// Refuses plain text beyond loopback, unless the user has said `--insecure`.
    pub fn check(&self, address: SocketAddr, insecure: bool) -> Result<()> {
        ensure!(
            self.is_on() || insecure || address.ip().is_loopback(),
            "{address} is not a loopback address, and tokens would cross the network \
             unencrypted; give --tls-cert and --tls-key (`mmtctl certs` makes them) or, \
             if you trust that network, add --insecure"
        );
        Ok(())
    }

    /// What `build` makes of the certificate and its key, if they are given.
    pub fn with<T>(&self, build: impl FnOnce(&[u8], &[u8]) -> Result<T>) -> Result<Option<T>> {
        let Some((certificate, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else {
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

    /// tonic's own acceptor would not do, as it turns away clients that offer only HTTP/1.
    pub(crate) fn acceptor(&self) -> Result<Option<TlsAcceptor>> {
        self.with(|certificate, key| {
            let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<_, _>>()?;
            let config = ServerConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth();
            let config = config.with_single_cert(chain, PrivateKeyDer::from_pem_slice(key)?)?;
            Ok(Arc::new(config).into())
        })
    }
}

fn read(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
