//! Keeps the links, numbers, markup and layout of a message through translation.
//!
//! A [`Protector`] splits a message into the sentences that a model is to translate, and the text
//! between them, which stays as it is. The [`Checker`] of a [`Sentence`] judges a translation while
//! it is being written, so a search can hold any model to it. Nothing here knows of tokens or models.
//!
//! ```
//! use mmt_protect::Protector;
//! use mmt_spec::Languages;
//!
//! let protector = Protector::new(&Languages { source: "en".into(), target: "de".into() });
//! let message = protector.split("- See https://example.com by 7pm. 👍", &|_| true, &|_| true);
//! let sentence = &message.sentences()[0];
//! assert_eq!(sentence.text(), "See X1 by 7pm.");
//!
//! let checker = sentence.checker();
//! assert!(checker.progress(b"Siehe X1").is_some_and(|progress| progress.missing > 0));
//! assert_eq!(checker.progress(b"Siehe X1 bis 20 Uhr"), None);
//! let translation = message.assemble(&[checker.restore("Siehe X1 bis 19 Uhr.")]);
//! assert_eq!(translation, "- Siehe https://example.com bis 19 Uhr. 👍");
//! ```
//!
//! `span` finds what must survive, `layout` finds the sentences, and `numbers` lists the equal
//! forms of a number. `sentence` makes a model's input and a `constraint` of those.

mod constraint;
mod glossary;
mod layout;
mod masks;
mod message;
mod numbers;
mod pattern;
mod protector;
mod sentence;
mod span;
mod survival;
mod terms;
#[cfg(test)]
mod tests;
mod text;
mod training;

pub use constraint::Progress;
pub use glossary::Glossary;
pub use message::Message;
pub use pattern::Pattern;
pub use protector::{Protector, spans};
pub use sentence::{Checker, Sentence};
pub use survival::Survival;
pub use training::mark_terms;
