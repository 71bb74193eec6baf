//! Turns text into token ids and back, with a learnt or a published vocabulary.
//!
//! A job learns a byte-level [`Bpe`]. A published model brings a SentencePiece vocabulary, in the
//! manner of its [`Family`]. A [`Tokenizer`] is either, and saves a `tokenizer.json` that the
//! `tokenizers` library reads too.
//!
//! ```
//! use mmt_dialogue::Side;
//! use mmt_tokenizer::Tokenizer;
//!
//! let tokenizer = Tokenizer::learn(&["the bag is here", "die Tasche ist hier"], 300)?;
//! let ids = tokenizer.encode("the Tasche 🙂", Side::Source)?;
//! assert_eq!(tokenizer.decode(&ids), "the Tasche 🙂");
//! # Ok::<(), mmt_dialogue::Error>(())
//! ```

mod bpe;
mod charsmap;
mod export;
mod published;
mod sentencepiece;
mod tokenizer;

pub use bpe::Bpe;
pub use published::{Adaptation, Family, Layout, Prompt, Usage};
pub use tokenizer::{Changed, Tokenizer};
