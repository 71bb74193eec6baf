//! What S3's refusals mean.

use std::error::Error;
use std::io::{self, ErrorKind};

/// The client's own message holds the whole request and a page of XML.
pub fn explain(error: object_store::Error) -> io::Error {
    use ErrorKind::{InvalidInput, NotFound, Other, PermissionDenied};

    let text = error.to_string();
    let element = |name: &str| {
        let (_, rest) = text.split_once(&format!("<{name}>"))?;
        Some(rest.split_once('<')?.0)
    };
    let (kind, message) = match (element("Code"), &error) {
        // Not `NotFound`, which would say that an artifact is lost.
        (Some("NoSuchBucket"), _) => (InvalidInput, "the bucket does not exist".into()),
        (Some("InvalidAccessKeyId"), _) => {
            (PermissionDenied, "S3 does not know the key in AWS_ACCESS_KEY_ID".into())
        }
        (Some("SignatureDoesNotMatch"), _) => {
            (PermissionDenied, "S3 refused the key in AWS_SECRET_ACCESS_KEY".into())
        }
        (_, object_store::Error::NotFound { .. }) => (NotFound, "no such object".into()),
        (_, object_store::Error::Precondition { .. }) => {
            (Other, "the object was replaced while it was being read".into())
        }
        (Some(code), _) => {
            let kind = if code == "AccessDenied" { PermissionDenied } else { Other };
            (kind, format!("S3 answered {code}: {}", element("Message").unwrap_or_default()))
        }
        (None, _) => {
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let first = causes.last().expect("it starts with the error itself");
            (Other, format!("no answer from S3 ({first}); check AWS_ENDPOINT_URL and AWS_REGION"))
        }
    };
    io::Error::new(kind, message)
}
