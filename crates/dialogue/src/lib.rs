//! Dialogues, and the readers that make them from files.
//!
//! All of mmt's text is a list of [`Dialogue`]s, whether it came from a chat export, a public
//! corpus or a file of sentence pairs. A [`Reader`] streams the dialogues of one source of a job,
//! and [`fill`] writes a file back with a model's translations. Bad input is an [`Error`] that
//! names the file, the line and the cause.
//!
//! ```
//! use mmt_dialogue::Reader;
//! use mmt_spec::{Columns, Format, Languages, Source};
//!
//! let columns = Columns::Languages(vec!["en".into(), "de".into()]);
//! let source = Source { columns: Some(columns), ..Source::new(Format::Tsv) };
//! let job = Languages { source: "en-US".into(), target: "de-DE".into() };
//! let file = "German\tEnglish\nGuten Morgen.\tGood morning.\n";
//!
//! let mut pairs = Vec::new();
//! Reader::new(&source, Some(&job)).scan_stream("pairs.tsv", file.as_bytes(), |pair| {
//!     pairs.push(pair);
//!     Ok(())
//! })?;
//! assert_eq!(pairs.len(), 1);
//! assert!(pairs[0].spoken_in("en-US").eq([("Good morning.", Some("Guten Morgen."))]));
//! # Ok::<(), mmt_dialogue::Error>(())
//! ```
//!
//! `input` and `archive` give a file's unpacked bytes, `lines` decodes them, and a module of
//! `formats` makes dialogues of that. `screen` leaves out the rows that are filtered or bad, and
//! `sink` checks, names and slices the dialogues in the same way for every format.

mod archive;
mod dialogue;
mod error;
mod files;
mod fill;
mod filter;
mod formats;
mod input;
mod kinds;
mod lines;
mod names;
pub mod normalize;
mod order;
mod overlap;
mod progress;
pub mod random;
mod reader;
mod screen;
mod search;
mod secrets;
mod segments;
mod sheet;
mod sink;
mod slice;
mod stamp;
mod stand_ins;
pub mod synthetic;
mod table;
mod tidy;
mod unpack;
pub mod words;

pub use dialogue::{Dialogue, Kind, Side, Turn, TurnId};
pub use error::{Error, Result};
pub use files::{Metered, expand, is_pipe, open_stored, stored_bytes};
pub use fill::fill;
pub use formats::recognize::is_one_side;
pub use lines::Lines;
pub use progress::{Meter, Progress};
pub use reader::{Overlaps, Reader, read, read_stream};
pub use screen::Skipped;
pub use search::TextSearch;
pub use secrets::is_secret;
pub use segments::Segments;
pub use sheet::read_sheet;
pub use stamp::Stamp;
pub use stand_ins::{StandIn, has_stand_in, use_stand_ins};
