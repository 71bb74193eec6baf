//! What the coordinator and `mmtctl serve` share: TLS, tokens and HTTP connections.

mod server;
mod tls;
mod token;

pub use server::Server;
pub use tls::{HANDSHAKE_TIMEOUT, Tls};
pub use token::Token;
