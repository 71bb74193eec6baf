//! The secrets that calls carry.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mmt_proto::{PROTOCOL_VERSION, VERSION_HEADER};
use subtle::ConstantTimeEq;
use tonic::service::Interceptor;
use tonic::{Request, Status};

const MIN_CHARS: usize = 16;

/// Lets through the calls that carry one token and are of this version. It has no `Debug`, so
/// that it cannot be logged.
#[derive(Clone)]
pub struct Token {
    header: Arc<str>,
    file_name: Arc<str>,
}

impl Token {
    pub fn load_or_create(path: &Path) -> Result<Self> {
        let text = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let text = hex::encode(rand::random::<[u8; 32]>()) + "\n";
                mmt_artifacts::write_durably(path, text.as_bytes(), 0o600)?;
                text
            }
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            token.len() >= MIN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold one word of at least {MIN_CHARS} ASCII characters; \
             delete it to get a new token",
            path.display()
        );
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { header: format!("Bearer {token}").into(), file_name })
    }

    /// Whether the value of an `authorization` header holds this token.
    pub fn is_in(&self, header: &[u8]) -> bool {
        header.ct_eq(self.header.as_bytes()).into()
    }
}

impl Interceptor for Token {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let shown = request.metadata().get("authorization").map(|value| value.as_bytes());
        if !self.is_in(shown.unwrap_or_default()) {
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
