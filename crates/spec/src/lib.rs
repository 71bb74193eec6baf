//! Reads a job file, checks it, and plans its tasks.
//!
//! Every other crate builds on this one, so it also holds the plain types that they pass to each
//! other: a task's settings, the records that tasks report, and a [`Row`] of token ids. It reads no
//! data and runs nothing.
//!
//! ```
//! use mmt_spec::{Overrides, load};
//!
//! let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../configs/quickstart.yaml");
//! let set = vec!["stages.intermediate.skip=true".to_owned()];
//! let plan = load(file.as_ref(), &Overrides { set, data_dir: None })?;
//! let stages: Vec<_> = plan.stages().iter().map(|stage| &stage.name).collect();
//! assert_eq!(stages, ["pretrain", "finetune"]);
//! # Ok::<(), mmt_spec::LoadError>(())
//! ```

mod check;
mod defaults;
mod edit;
mod execution;
pub mod files;
mod finetuning;
mod job;
mod languages;
mod load;
mod model;
mod names;
mod optimizer;
mod plan;
mod probe;
mod problem;
mod records;
mod row;
mod schema;
mod source;
mod stage;
mod sweep;
mod task;

pub use execution::*;
pub use finetuning::*;
pub use job::*;
pub use languages::Languages;
pub use load::{LoadError, Overrides, load};
pub use model::*;
pub use optimizer::*;
pub use plan::*;
pub use probe::*;
pub use problem::Problem;
pub use records::*;
pub use row::*;
pub use schema::schema;
pub use source::*;
pub use stage::*;
pub use sweep::{Axis, Ranking, SweepRound};
pub use task::*;
