//! Connecting to a coordinator with a token.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint};
use tonic::{Request, Status};

use crate::MAX_RESPONSE_BYTES;
use crate::cluster_client::ClusterClient;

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
    #[error("{0:?} is not a coordinator's address; write it as http://HOST:PORT")]
    BadAddress(String),
    #[error("cannot reach the coordinator at {url}")]
    Unreachable { url: String, source: tonic::transport::Error },
}

/// Adds `authorization: Bearer TOKEN` to each call.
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
    /// `address` is `http://HOST:PORT`, or just `HOST:PORT`.
    pub async fn open(address: &str, token: Bearer) -> Result<Self, ConnectError> {
        let url =
            if address.contains("://") { address.to_owned() } else { format!("http://{address}") };
        let bad_address = || ConnectError::BadAddress(address.into());
        let endpoint = Endpoint::from_shared(url.clone()).map_err(|_| bad_address())?;
        let uri = endpoint.uri();
        let (Some("http"), Some(host)) = (uri.scheme_str(), uri.host()) else {
            return Err(bad_address());
        };
        let authority = format!("{host}:{}", uri.port_u16().unwrap_or(80));
        let channel = endpoint
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(PING_INTERVAL)
            .keep_alive_timeout(PING_TIMEOUT)
            .connect()
            .await
            .map_err(|source| ConnectError::Unreachable { url, source })?;
        Ok(Self { channel, token, authority })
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
