//! What the coordinator and `mmtctl serve` share: TLS, tokens and HTTP connections.
//!
//! A [`Server`] serves an axum router, with or without [`Tls`], and bounds its connections. A
//! [`Token`] comes from a file, and checks the `authorization` header of a request.
//!
//! ```
//! let file = tempfile::NamedTempFile::new()?;
//! std::fs::write(&file, "0123456789abcdef\n")?;
//! let token = mmt_http::Token::load(file.path())?;
//! assert!(token.is_in(b"Bearer 0123456789abcdef"));
//! assert!(!token.is_in(b"Bearer 0123456789"));
//! # Ok::<(), anyhow::Error>(())
//! ```

mod server;
mod tls;
mod token;

pub use server::{Peer, Server};
pub use tls::{HANDSHAKE_TIMEOUT, Tls};
pub use token::Token;
