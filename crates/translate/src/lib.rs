//! Dialogues in, translations out. Validation, evaluation, derived corpora and the commands
//! `translate`, `chat`, `serve` and `contrast` all translate through this crate.
//!
//! It has three layers, each built on the one before:
//!
//! - A [`Decoder`] translates turns that are already tokens, on any engine. It takes a long turn
//!   in parts, so that nothing is cut.
//! - A [`Translator`] is a saved model on its own engine, or an ensemble of them. It takes
//!   dialogues, and gives each turn its context. It can face either direction of a two-way model.
//! - A [`ChatTranslator`] serves both directions of a chat, and answers the requests of the
//!   [`protocol`].
//!
//! With protection, `mmt_protect` splits a turn into sentences, and says what each translation must
//! hold. A sentence whose translation breaks that is searched again, under it as a constraint.
//!
//! A `concat` model continues from its own earlier translations. It takes the turns of a chat, and
//! the sentences of a turn, one after another, and many chats side by side.
//!
//! Every [`Translation`] names its turn, so no caller matches outputs to turns by position.
//!
//! ```
//! use mmt_dialogue::Dialogue;
//! use mmt_translate::protocol::{Device, Load, Translate};
//! use mmt_translate::ChatTranslator;
//!
//! # let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/released/trained").into();
//! let load = Load { beam: 4, length_penalty: 0.6, ..Load::new(model, Device::Cpu) };
//! let (mut translator, _) = ChatTranslator::load(&load)?;
//!
//! let dialogue: Dialogue = serde_json::from_str(r#"{"turns": [
//!     {"language": "de", "text": "Wo ist die Tasche?", "translation": "Where is the bag?"},
//!     {"language": "en-GB", "text": "It arrives on Thursday."}]}"#)?;
//! let translations = translator.translate(vec![Translate::file(dialogue)])?.remove(0)?;
//! assert_eq!((translations.len(), translations[0].turn), (1, 1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod candidates;
mod chat;
mod constraint;
mod context;
mod decoder;
mod device;
mod error;
mod formality;
mod in_order;
mod long_text;
mod models;
mod parts;
mod saved;
mod searcher;
mod spelling;
#[cfg(test)]
mod tests;
mod translator;

pub use chat::ChatTranslator;
pub use context::{awaits_translation, hide_translations};
pub use decoder::Decoder;
pub use error::{Error, Result};
pub use mmt_model::Search;
pub use mmt_translate_protocol::{self as protocol, Translation, Warnings};
pub use saved::SavedModel;
pub use translator::Translator;
