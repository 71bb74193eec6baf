//! Finds the words of a German translation that depend on the earlier turns: *du* or *Sie*, the
//! gender of *it*, and a term that was used before.
//!
//! The cases are taken from references by rule, as the MuDA tagger does (Fernandes et al., 2023).
//! The rules need no parser and no word alignment, and leave out a turn that they cannot settle.
//!
//! ```
//! use mmt_discourse::{Tally, cases};
//!
//! let chat = [["My card is gone.", "Meine Karte ist weg."], ["I blocked it.", "Ich habe sie gesperrt."]];
//! let verdict = cases("en", "de", chat)[1].judge("Ich habe es gesperrt.");
//! assert_eq!(verdict.pronouns, Tally { cases: 1, right: 0, wrong: 1 });
//! ```

mod cases;
mod formality;
mod gender;
mod terms;
mod words;

pub use cases::{Cases, Tally, Verdict, cases};
pub use formality::Formality;

#[cfg(test)]
mod tests;
