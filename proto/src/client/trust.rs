//! Whom a client will show its token to.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;

use rustls::CertificateError;
use rustls::pki_types::pem::PemObject;
use tonic::transport::{Certificate, CertificateDer, ClientTlsConfig};

use super::ConnectError;

/// The options of `mmtctl` and of a worker. By default a token goes unencrypted only to loopback.
#[derive(Clone, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Trust {
    /// The CA that signed the coordinator's certificate [default: the system's CAs]
    #[arg(long, global = true, env = "MMT_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
    /// Allow http:// beyond loopback, although the token and data travel unencrypted
    #[arg(long, global = true, env = "MMT_INSECURE")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub insecure: bool,
}

impl Trust {
    pub(super) fn allows_http(&self, host: &str) -> bool {
        // Linux takes a connection to the unspecified address as one to loopback.
        let is_local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
        self.insecure || host == "localhost" || host.parse().is_ok_and(is_local)
    }

    pub(super) fn tls(&self) -> Result<ClientTlsConfig, ConnectError> {
        let Some(path) = &self.ca_file else {
            return Ok(ClientTlsConfig::new().with_native_roots());
        };
        let unusable = |problem| ConnectError::CaFile { path: path.clone(), problem };
        let text = std::fs::read_to_string(path).map_err(|error| unusable(error.to_string()))?;
        let pem = text.trim_start_matches('\u{feff}');
        match CertificateDer::from_pem_slice(pem.as_bytes()) {
            Ok(_) => Ok(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem))),
            Err(_) => Err(unusable("it holds no certificate in PEM format".into())),
        }
    }
}

/// The failure of a TLS handshake, if that is what caused `error`.
pub(super) fn tls_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    let mut causes = std::iter::successors(Some(error), |&cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref())
}

/// What is wrong, and the remedy.
pub(super) fn explain(error: &rustls::Error) -> String {
    match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "its certificate is not signed by a trusted CA; \
              give the right ca.pem with --ca-file or MMT_CA_FILE"
            .into(),
        rustls::Error::InvalidCertificate(
            wrong @ CertificateError::NotValidForNameContext { .. },
        ) => format!("{wrong}; use one of its names, or add this one with `mmtctl certs`"),
        rustls::Error::InvalidMessage(_) => {
            "it does not speak TLS; start it with --tls-cert and --tls-key, or use http://".into()
        }
        other => other.to_string(),
    }
}
