//! The secrets that calls carry.

use std::path::Path;

use anyhow::Result;
use mmt_http::Token;
use mmt_proto::state_files::WORKER_TOKEN;
use mmt_proto::{PROTOCOL_VERSION, VERSION_HEADER};
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::people::People;

pub const REFUSAL: &str = "the coordinator refused the token; ask for one that `mmtctl tokens add` \
    has made, or use `user.token` from its state folder";

/// Gives 256 random bits, as text.
pub fn new_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

pub fn load_or_create(path: &Path) -> Result<Token> {
    if !path.try_exists()? {
        mmt_artifacts::write_durably(path, (new_secret() + "\n").as_bytes(), 0o600)?;
    }
    Token::load(path)
}

/// Lets through the calls of this version that carry a person's token, and adds the `Person`.
impl Interceptor for People {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let person = self.by_header(header(&request)).ok_or(Status::unauthenticated(REFUSAL))?;
        request.extensions_mut().insert(person);
        check_version(&request).map(|()| request)
    }
}

/// Lets through the calls of this version that carry the workers' token.
#[derive(Clone)]
pub struct WorkerToken(pub Token);

impl Interceptor for WorkerToken {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        if !self.0.is_in(header(&request)) {
            return Err(Status::unauthenticated(format!(
                "the coordinator refused the token; use {WORKER_TOKEN} from its state folder"
            )));
        }
        check_version(&request).map(|()| request)
    }
}

fn header(request: &Request<()>) -> &[u8] {
    request.metadata().get("authorization").map(|value| value.as_bytes()).unwrap_or_default()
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
