//! Runs one task of a job's plan, whatever its kind. It reads the folders of the task's parents,
//! and fills a folder of its own.
//!
//! [`run`] hands data tasks to `mmt-prepare` and stages to `mmt-train`. The tasks that only put
//! other crates together are here: evaluation, derived corpora, and copying a user's model.
//!
//! [`prepare`] runs a job's data tasks in this process, as tests and benchmarks need:
//!
//! ```
//! use mmt_spec::{Overrides, Role};
//!
//! # let job = concat!(env!("CARGO_MANIFEST_DIR"), "/../train/tests/train/tiny.yaml");
//! let plan = mmt_spec::load(job.as_ref(), &Overrides::default())?;
//! let first_stage = &plan.tasks()[plan.stages()[0].train];
//! let work = tempfile::tempdir()?;
//! let inputs = mmt_tasks::prepare(&plan, first_stage, work.path())?;
//! assert!(inputs[&Role::Vocabulary].join("tokenizer.json").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod copy_model;
mod derive;
mod dialogues;
mod dispatch;
mod evaluate;
mod prepare;

pub use dispatch::run;
pub use mmt_train::{Rank, RankId};
pub use prepare::prepare;
