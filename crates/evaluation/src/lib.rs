//! Judging translation systems: against references, against each other, and by human raters.
//!
//! `mmt-metrics` computes a score from lines of text. This crate finds those lines in test sets and
//! in jobs' output folders, makes sure that they belong together, and builds the experiments of the
//! papers on them. It prints nothing and runs no model; `mmtctl` does both.
//!
//! ```
//! use mmt_evaluation::{Against, MetricOptions, References, Run, Significance, Systems, TestSet};
//!
//! let lines = |word: &str| vec![format!("Ihr Paket kommt am {word}"); 20];
//! let references = References { name: "test.de".into(), lines: lines("Montag") };
//! let test = TestSet::from_lines(vec![references], Some("de".into()));
//! let runs = vec![
//!     Run::new("old.de", None, lines("Freitag"), &test)?,
//!     Run::new("new.de", None, lines("Montag"), &test)?,
//! ];
//! let systems = Systems::new(runs, test);
//!
//! let significance = Significance { against: Against::First, resamples: 1000, seed: 1 };
//! let (comparison, _) = mmt_evaluation::compare(&systems, MetricOptions::default(), significance)?;
//! let bleu_of_new = comparison.figures(0, 1);
//! assert_eq!(format!("{:.1}{}", bleu_of_new.mean, bleu_of_new.mark), "100.0††");
//! # Ok::<(), mmt_evaluation::Error>(())
//! ```

pub mod coherence;
mod comparison;
pub mod contrast;
pub mod discourse;
mod error;
mod job_output;
mod options;
pub mod ratings;
mod scoring;
mod shared_turns;
mod systems;
mod test_set;
pub mod turn_table;

pub use comparison::{Against, Comparison, Entry, Figures, Measure, Significance};
pub use error::{Error, Result};
pub use job_output::{JobOutput, Search, translated_corpora};
pub use options::MetricOptions;
pub use scoring::{compare, score};
pub use shared_turns::keep_shared_turns;
pub use systems::{Run, System, Systems};
pub use test_set::{Chats, DialogueFile, References, TestSet};
