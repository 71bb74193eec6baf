//! Connecting to a coordinator with a token.

mod trust;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Uri};
use tonic::{Request, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::cluster_client::ClusterClient;
use crate::{MAX_RESPONSE_BYTES, PROTOCOL_VERSION};

pub use trust::Trust;

/// The metadata in which each call gives its sender's [`PROTOCOL_VERSION`].
pub const VERSION_HEADER: &str = "mmt-protocol";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(20);

/// A channel whose calls all carry a token.
pub type Authorized = InterceptedService<Channel, Bearer>;

/// The client that `mmtctl` uses.
pub type JobsClient = crate::jobs_client::JobsClient<Authorized>;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot read the token file {path}")]
    TokenFile { path: PathBuf, source: std::io::Error },
    #[error("{0} does not hold a token; copy one from the coordinator's state folder")]
    NotAToken(PathBuf),
    #[error("{0:?} is not a coordinator's address; write it as https://HOST:PORT")]
    BadAddress(String),
    #[error("cannot reach the coordinator at {url}")]
    Unreachable { url: String, source: Box<dyn Error + Send + Sync> },
    #[error("cannot use the CA file {path}: {problem}")]
    CaFile { path: PathBuf, problem: String },
    #[error(
        "the token would cross the network unencrypted to {0}; \
         use https://, or add --insecure if you trust that network"
    )]
    Unencrypted(String),
    #[error("cannot connect securely to {url}: {problem}")]
    Tls { url: String, problem: String },
}

/// Adds `authorization: Bearer TOKEN` and the version to each call. It has no `Debug`, so that it
/// cannot be logged.
#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

impl Bearer {
    pub fn from_file(path: &Path) -> Result<Self, ConnectError> {
        let text = std::fs::read_to_string(path)
            .map_err(|source| ConnectError::TokenFile { path: path.into(), source })?;
        let token = text.trim_start_matches('\u{feff}').trim();
        let mut header: MetadataValue<Ascii> = format!("Bearer {token}")
            .parse()
            .ok()
            .filter(|_| !token.is_empty())
            .ok_or_else(|| ConnectError::NotAToken(path.into()))?;
        header.set_sensitive(true);
        Ok(Self(header))
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        request.metadata_mut().insert(VERSION_HEADER, PROTOCOL_VERSION.into());
        Ok(request)
    }
}

/// An open connection to a coordinator. A wrong token shows at the first call, as `Unauthenticated`.
pub struct Connection {
    channel: Channel,
    token: Bearer,
    authority: String,
}

impl Connection {
    /// As [`Connection::open_trusting`], with no option given.
    pub async fn open(address: &str, token: Bearer) -> Result<Self, ConnectError> {
        Self::open_trusting(address, token, &Trust::default()).await
    }

    /// `address` is a URL, or just `HOST:PORT`. That means TLS if there is a CA file, or if the
    /// token may not go there without.
    pub async fn open_trusting(
        address: &str,
        token: Bearer,
        trust: &Trust,
    ) -> Result<Self, ConnectError> {
        let bad_address = || ConnectError::BadAddress(address.into());
        let uri: Uri = address.parse().map_err(|_| bad_address())?;
        let host = uri.host().ok_or_else(bad_address)?;
        let name = host.trim_matches(['[', ']']);
        let tls = match uri.scheme_str() {
            Some("https") => true,
            Some("http") if trust.allows_http(name) => false,
            Some("http") => return Err(ConnectError::Unencrypted(address.into())),
            Some(_) => return Err(bad_address()),
            None => trust.ca_file.is_some() || !trust.allows_http(name),
        };
        let authority = format!("{host}:{}", uri.port_u16().unwrap_or(if tls { 443 } else { 80 }));
        let config = tls.then(|| trust.tls()).transpose()?.map(|config| config.domain_name(name));
        let url = format!("{}://{authority}", if tls { "https" } else { "http" });

        let source = match dial(&authority, config).await {
            Ok(channel) => return Ok(Self { channel, token, authority }),
            Err(source) => source,
        };
        let problem = match trust::tls_cause(&*source) {
            Some(cause) => trust::explain(cause),
            None if !tls && speaks_tls(&authority, name).await => {
                "it speaks only TLS; use https://".into()
            }
            None => return Err(ConnectError::Unreachable { url, source }),
        };
        Err(ConnectError::Tls { url, problem })
    }

    /// The coordinator's `HOST:PORT`.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    pub fn jobs(self) -> JobsClient {
        crate::jobs_client::JobsClient::with_interceptor(self.channel, self.token)
            .max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    pub fn cluster(self) -> ClusterClient<Authorized> {
        ClusterClient::with_interceptor(self.channel, self.token)
            .max_decoding_message_size(MAX_RESPONSE_BYTES)
    }
}

/// The first call carries no token, so none is sent until the other side has shown that it
/// understands.
async fn dial(
    authority: &str,
    tls: Option<ClientTlsConfig>,
) -> Result<Channel, Box<dyn Error + Send + Sync>> {
    let endpoint = match tls {
        Some(tls) => Endpoint::from_shared(format!("https://{authority}"))?
            .tls_config(tls.timeout(PING_TIMEOUT))?,
        None => Endpoint::from_shared(format!("http://{authority}"))?,
    };
    let channel = endpoint
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .connect()
        .await?;
    match HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await {
        // Only a status that the transport made up has a cause.
        Err(status) if status.source().is_some() => Err(status.into()),
        _ => Ok(channel),
    }
}

/// A handshake that trusts nobody gets as far as a certificate, if there is one.
async fn speaks_tls(authority: &str, name: &str) -> bool {
    dial(authority, Some(ClientTlsConfig::new().domain_name(name))).await.is_err_and(|error| {
        matches!(trust::tls_cause(&*error), Some(rustls::Error::InvalidCertificate(_)))
    })
}
