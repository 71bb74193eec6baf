//! Dialogues, and the readers that make them from every file format.

mod dialogue;
mod error;
pub mod normalize;
mod progress;
pub mod random;
mod read;
pub mod synthetic;
pub mod words;

pub use dialogue::*;
pub use error::{Error, Result};
pub use progress::{Meter, Progress};
pub use read::*;
