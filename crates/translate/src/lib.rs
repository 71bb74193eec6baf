//! Dialogues in, translations out.

pub use mmt_translate_protocol as protocol;
