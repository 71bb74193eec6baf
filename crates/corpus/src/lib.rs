//! Prepared corpora: dialogues stored as token ids, and the training batches drawn from them.
//!
//! A [`Writer`] stores a corpus, and [`Corpus::open`] maps it into memory. A [`Sampler`] gives the
//! batch of any training step, without going through the steps before it.
//!
//! ```
//! use mmt_corpus::{Batch, Corpus, Sampler, Sampling};
//! use mmt_dialogue::Dialogue;
//! use mmt_spec::{Languages, Objective, Turns};
//! use mmt_tokenizer::Tokenizer;
//!
//! let languages = Languages { source: "en".into(), target: "de".into() };
//! let tokenizer = Tokenizer::learn(&["Hello. Hallo."], 300)?;
//! let pairs = [Dialogue::pair("en", "Hello.", "Hallo.")];
//! let corpus = Corpus::from_dialogues("pairs", &pairs, &tokenizer, &languages)?;
//!
//! let objective = Objective::Translate { turns: Turns::All };
//! let (stage, loss, window) = ("pretrain", "sent", 0.into());
//! let sampling = Sampling { seed: 1, stage, loss, objective, tokens: 64, shards: 1, window };
//! let sampler = Sampler::new(&sampling, &[corpus])?;
//! let Batch::Translation(batch) = sampler.batch(1, 0) else { unreachable!() };
//! assert_eq!(tokenizer.decode(batch[0].target), "Hallo.");
//! # Ok::<(), mmt_dialogue::Error>(())
//! ```

mod corpus;
pub mod encode;
mod formality;
pub mod json;
mod sample;
mod seen;
mod shards;
mod spoken;

pub use corpus::{Corpus, StoredTurn};
pub use formality::formality_so_far;
pub use sample::{Batch, Discrimination, Sampler, Sampling, Totals, Translation, held_out};
pub use seen::Seen;
pub use shards::{Flag, Size, Writer};
pub use spoken::{Reading, SpokenTurn, Window};
