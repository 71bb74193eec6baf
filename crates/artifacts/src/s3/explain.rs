//! What a failed request means, and whether it is worth repeating.

use std::error::Error;
use std::io::{self, ErrorKind};

use http::StatusCode;
use object_store::client::HttpError;

use super::refusal::Refusal;

/// The kind of every error that waiting may mend.
pub const OUTAGE: ErrorKind = ErrorKind::TimedOut;

/// The client's own message holds the whole request, so a short one takes its place.
pub fn explain(error: object_store::Error) -> io::Error {
    use object_store::Error::{NotFound, PermissionDenied, Precondition, Unauthenticated};

    let causes = || std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    if let Some(refusal) = causes().find_map(|cause| cause.downcast_ref()) {
        return refused(refusal);
    }
    let root_cause = causes().last().expect("it starts with the error itself");
    match error {
        NotFound { .. } => missing(),
        Precondition { .. } => replaced(),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            io::Error::new(ErrorKind::PermissionDenied, "S3 denied access")
        }
        _ if causes().any(|cause| cause.is::<HttpError>()) => no_answer(root_cause),
        _ => io::Error::other(format!(
            "cannot use S3's answer ({root_cause}); check AWS_ENDPOINT_URL and AWS_REGION"
        )),
    }
}

pub fn no_answer(cause: impl std::fmt::Display) -> io::Error {
    let message = format!("no answer from S3 ({cause}); check AWS_ENDPOINT_URL and AWS_REGION");
    io::Error::new(OUTAGE, message)
}

fn refused(refusal: &Refusal) -> io::Error {
    use ErrorKind::{InvalidInput, Other, PermissionDenied};

    let (kind, message) = match (refusal.code.as_str(), refusal.status) {
        // `NotFound` would say that an artifact is lost.
        ("NoSuchBucket", _) => (InvalidInput, "the bucket does not exist".into()),
        ("InvalidAccessKeyId", _) => {
            (PermissionDenied, "S3 does not know the key in AWS_ACCESS_KEY_ID".into())
        }
        ("SignatureDoesNotMatch", _) => {
            (PermissionDenied, "S3 refused the key in AWS_SECRET_ACCESS_KEY".into())
        }
        ("AccessDenied", _) => (PermissionDenied, refusal.to_string()),
        (_, StatusCode::NOT_FOUND) => return missing(),
        (_, StatusCode::PRECONDITION_FAILED) => return replaced(),
        _ => (if refusal.is_temporary() { OUTAGE } else { Other }, refusal.to_string()),
    };
    io::Error::new(kind, message)
}

fn missing() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "no such object")
}

fn replaced() -> io::Error {
    io::Error::other("the object was replaced while it was being read")
}
