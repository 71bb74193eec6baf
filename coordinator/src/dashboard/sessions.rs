//! The browsers that are signed in. They stay so when the coordinator restarts.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::event_loop::now_ms;
use crate::json::{read_file, write_file};
use crate::people::{Person, sha256};

const FILE_NAME: &str = "sessions.json";
const FORMAT_VERSION: u32 = 1;
/// A person's sign-in beyond this many ends their oldest session.
const MAX_SESSIONS: usize = 100;
const LIFETIME_MS: u64 = 7 * 24 * 3_600_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Sessions {
    #[serde(skip)]
    path: PathBuf,
    /// The oldest comes first.
    sessions: Vec<Session>,
}

#[derive(Serialize, Deserialize)]
struct Session {
    secret_sha256: String,
    /// The [`Person::credential`] that opened it, without which it is worth nothing.
    credential: String,
    ends_unix_ms: u64,
}

impl Sessions {
    /// A damaged file only signs everybody out.
    pub fn load(state_folder: &Path) -> Self {
        let path = state_folder.join(FILE_NAME);
        let stored =
            read_file(&path, FORMAT_VERSION).inspect_err(|error| tracing::warn!("{error:#}"));
        Self { path, ..stored.unwrap_or_default() }
    }

    pub fn credential(&self, secret: &[u8]) -> Option<&str> {
        let hash = sha256(secret);
        let session = self.sessions.iter().find(|session| session.secret_sha256 == hash)?;
        (now_ms() < session.ends_unix_ms).then_some(&session.credential)
    }

    pub fn open(&mut self, secret: &[u8], person: &Person) {
        self.sessions.retain(|session| now_ms() < session.ends_unix_ms);
        let own =
            self.sessions.iter().enumerate().filter(|(_, it)| it.credential == person.credential);
        if let Some((oldest, _)) = own.rev().nth(MAX_SESSIONS - 1) {
            self.sessions.remove(oldest);
        }
        self.sessions.push(Session {
            secret_sha256: sha256(secret),
            credential: person.credential.clone(),
            ends_unix_ms: now_ms() + LIFETIME_MS,
        });
        self.save();
    }

    pub fn close(&mut self, secret: &[u8]) {
        let hash = sha256(secret);
        if let Some(place) = self.sessions.iter().position(|it| it.secret_sha256 == hash) {
            self.sessions.remove(place);
            self.save();
        }
    }

    /// On a full disk the file goes, since a closed session must not come back from it.
    fn save(&self) {
        if write_file(&self.path, FORMAT_VERSION, self).is_err() {
            std::fs::remove_file(&self.path).ok();
        }
    }
}
