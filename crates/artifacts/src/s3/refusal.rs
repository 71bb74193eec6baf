//! Turns S3's error replies into a type. `object_store` would pass them on only as text.

use std::sync::{Arc, Mutex};

use http::StatusCode;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use serde::Deserialize;

use crate::cache::lock;

const REGION_HEADER: &str = "x-amz-bucket-region";
/// The code of a refusal that named the bucket's region, for which the next try is signed.
const WRONG_REGION: &str = "WrongRegion";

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
        is_temporary(self.status) || ["RequestTimeout", WRONG_REGION].contains(&&*self.code)
    }
}

fn is_temporary(status: StatusCode) -> bool {
    (status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED)
        || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

/// The name becomes one label of Amazon's address.
fn is_region(name: &str) -> bool {
    (1..64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ErrorXml {
    code: String,
    #[serde(default)]
    message: String,
    region: Option<String>,
}

/// Makes the usual HTTP client, except that its errors have a [`Refusal`] among their causes.
#[derive(Clone, Debug)]
pub struct Connector {
    /// The region that its requests are signed for.
    pub region: String,
    /// Where it notes the region that S3 asks for.
    pub wanted: Arc<Mutex<String>>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(ReqwestConnector::default().connect(options)?, self.clone())))
    }
}

#[derive(Debug)]
struct Service(HttpClient, Connector);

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
        let xml = quick_xml::de::from_reader::<_, ErrorXml>(&*body);
        // The answer to HEAD has only the header, and some services write only the body.
        let named = head.headers.get(REGION_HEADER).and_then(|value| value.to_str().ok());
        let named = named.or_else(|| xml.as_ref().ok()?.region.as_deref());
        if [StatusCode::MOVED_PERMANENTLY, StatusCode::BAD_REQUEST].contains(&status)
            && let Some(region) = named.filter(|&name| name != self.1.region && is_region(name))
        {
            *lock(&self.1.wanted) = region.into();
            let message = format!("the bucket is in {region}");
            let refusal = Refusal { status, code: WRONG_REGION.into(), message };
            return Err(HttpError::new(HttpErrorKind::Unknown, refusal));
        }
        let refusal = match xml {
            Ok(ErrorXml { code, message, .. }) => Refusal { status, code, message },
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
