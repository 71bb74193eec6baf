//! The secret that a caller must show.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use subtle::ConstantTimeEq;

const MIN_CHARS: usize = 16;

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct Token {
    header: Arc<str>,
}

impl Token {
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        ensure!(
            token.len() >= MIN_CHARS && token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{} must hold one word of at least {MIN_CHARS} ASCII characters, such as \
             `openssl rand -hex 32` prints",
            path.display()
        );
        Ok(Self { header: format!("Bearer {token}").into() })
    }

    /// The value of an `authorization` header that holds it.
    pub fn header(&self) -> &[u8] {
        self.header.as_bytes()
    }

    /// Whether `shown` is this token.
    pub fn is(&self, shown: &str) -> bool {
        self.is_in(format!("Bearer {shown}").as_bytes())
    }

    /// Whether the value of an `authorization` header holds this token.
    pub fn is_in(&self, header: &[u8]) -> bool {
        header.ct_eq(self.header.as_bytes()).into()
    }
}
