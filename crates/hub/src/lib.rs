//! Finds published models on the Hugging Face Hub, and downloads them into its usual cache.
//!
//! A [`Name`] is what a user writes. [`Hub::find`] makes a [`Published`] model of it, which has a
//! fixed revision, a licence and a list of the files that an import reads. That takes only a few
//! small requests. [`Hub::download`] then gets the weights. Where the Hub cannot be reached, both
//! make do with the cache.
//!
//! ```
//! use mmt_hub::Name;
//!
//! let name = Name::of("hf:google-t5/t5-small@main".as_ref())?.expect("it starts with hf:");
//! assert_eq!(name.repository(), "google-t5/t5-small");
//! assert!(!name.is_pinned());
//! assert_eq!(Name::of("out/model".as_ref())?, None);
//! # Ok::<(), mmt_hub::Error>(())
//! ```

mod card;
mod client;
mod error;
mod name;
mod published;

pub use client::Hub;
pub use error::{Error, Result};
pub use name::Name;
pub use published::{MODEL_TYPES, Published};
