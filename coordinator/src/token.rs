//! The secrets that calls carry.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use mmt_proto::{PROTOCOL_VERSION, VERSION_HEADER};
use tonic::service::Interceptor;
use tonic::{Request, Status};

/// Lets through the calls that carry one token and are of this version.
#[derive(Clone)]
pub struct Token {
    pub secret: mmt_http::Token,
    file_name: Arc<str>,
}

impl Token {
    pub fn load_or_create(path: &Path) -> Result<Self> {
        if !path.try_exists()? {
            let text = hex::encode(rand::random::<[u8; 32]>()) + "\n";
            mmt_artifacts::write_durably(path, text.as_bytes(), 0o600)?;
        }
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { secret: mmt_http::Token::load(path)?, file_name })
    }
}

impl Interceptor for Token {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let shown = request.metadata().get("authorization").map(|value| value.as_bytes());
        if !self.secret.is_in(shown.unwrap_or_default()) {
            return Err(Status::unauthenticated(format!(
                "the coordinator refused the token; use {} from its state folder",
                self.file_name
            )));
        }
        check_version(&request).map(|()| request)
    }
}

/// A general gRPC tool gives no version, and is taken to have read the contract by reflection.
fn check_version(request: &Request<()>) -> Result<(), Status> {
    match request.metadata().get(VERSION_HEADER) {
        Some(theirs) if *theirs != PROTOCOL_VERSION.to_string() => {
            Err(Status::failed_precondition(format!(
                "this program speaks protocol {} and the coordinator {PROTOCOL_VERSION}; \
                 install the same version of mmt on both",
                theirs.to_str().unwrap_or("?")
            )))
        }
        _ => Ok(()),
    }
}
