//! The people who have tokens, and what each may do.
//!
//! They are kept beside the job store, so that restoring a backup brings back no revoked token.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use mmt_proto::TokenRole;
use mmt_spec::ADMINISTRATOR;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::sync::watch;
use tonic::Status;

use crate::json::{read_file, write_file};

pub const FILE_NAME: &str = "people.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    /// The number of a [`TokenRole`].
    role: i32,
    /// The hash of the `authorization` header that their calls carry.
    pub credential: String,
}

impl Person {
    pub fn new(name: String, role: TokenRole, header: &[u8]) -> Self {
        Self { name, role: role.into(), credential: sha256(header) }
    }

    pub fn role(&self) -> TokenRole {
        TokenRole::try_from(self.role).unwrap_or_default()
    }

    pub fn require(&self, needed: TokenRole) -> Result<(), Status> {
        if self.role() >= needed {
            return Ok(());
        }
        let (name, own, needed) = (&self.name, self.role().word(), needed.word());
        let message =
            format!("this needs the role `{needed}`, and the token of {name} has `{own}`");
        Err(Status::permission_denied(message))
    }
}

pub fn sha256(secret: &[u8]) -> String {
    hex::encode(Sha256::digest(secret))
}

#[derive(Clone)]
pub struct People {
    path: PathBuf,
    /// The holder of `user.token` comes first, and is not in the file.
    all: Arc<watch::Sender<Vec<Person>>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    people: Vec<Person>,
}

impl People {
    pub fn load(state_folder: &Path, user_token: &mmt_http::Token) -> Result<Self> {
        let path = state_folder.join(FILE_NAME);
        let Stored { mut people } = read_file(&path, FORMAT_VERSION)?;
        people.insert(
            0,
            Person::new(ADMINISTRATOR.into(), TokenRole::Administer, user_token.header()),
        );
        Ok(Self { path, all: Arc::new(watch::Sender::new(people)) })
    }

    pub fn list(&self) -> Vec<Person> {
        self.all.borrow().clone()
    }

    pub fn by_header(&self, header: &[u8]) -> Option<Person> {
        self.by_credential(&sha256(header))
    }

    pub fn by_credential(&self, credential: &str) -> Option<Person> {
        let is_theirs = |it: &&Person| it.credential.as_bytes().ct_eq(credential.as_bytes()).into();
        self.all.borrow().iter().find(is_theirs).cloned()
    }

    /// Replaces the [list](People::list), whose first entry must stay. Only the event loop calls it.
    pub fn replace(&self, all: Vec<Person>) -> Result<()> {
        write_file(&self.path, FORMAT_VERSION, &Stored { people: all[1..].into() })?;
        self.all.send_replace(all);
        Ok(())
    }

    /// Returns once the person's token is no longer valid.
    pub async fn revocation(&self, person: &Person) {
        // The sender lives as long as `self`.
        self.all.subscribe().wait_for(|all| !all.contains(person)).await.ok();
    }
}
