//! Turns S3's error replies into a type. `object_store` would pass them on only as text.

use http::StatusCode;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use serde::Deserialize;

/// A reply in which S3, or a proxy before it, says why it did not serve a request.
#[derive(Debug, thiserror::Error)]
#[error("S3 answered {code}: {message}")]
pub struct Refusal {
    pub status: StatusCode,
    /// One of S3's error codes, such as `NoSuchBucket`, or else the status.
    pub code: String,
    message: String,
}

impl Refusal {
    pub fn is_temporary(&self) -> bool {
        is_temporary(self.status) || self.code == "RequestTimeout"
    }
}

fn is_temporary(status: StatusCode) -> bool {
    (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
        || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorXml {
    code: String,
    #[serde(default)]
    message: String,
}

/// Makes the usual HTTP client, except that its errors have a [`Refusal`] among their causes.
#[derive(Debug)]
pub struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Service(HttpClient);

#[async_trait::async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = self.0.execute(request).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = body.bytes().await?;
        let refusal = match quick_xml::de::from_reader(&*body) {
            Ok(ErrorXml { code, message }) => Refusal { status, code, message },
            Err(_) if is_temporary(status) => {
                let message = status.canonical_reason().unwrap_or_default().into();
                Refusal { status, code: status.as_str().into(), message }
            }
            // The client's own error types say enough about a bare status.
            Err(_) => return Ok(HttpResponse::from_parts(head, body.into())),
        };
        Err(HttpError::new(HttpErrorKind::Unknown, refusal))
    }
}
