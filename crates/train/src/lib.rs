//! Trains one stage of a job, on any number of ranks: the step loop, Adam, validation,
//! checkpoints, and the all-reduce of CPU ranks.
//!
//! A stage's steps are a pure function of its task and their number. A checkpoint is therefore only
//! the weights, Adam's state and its best validations, and resumes on any number of ranks.
//!
//! Each rank calls [`train`] with a [`Rank`], whose inputs are the folders of a prepared vocabulary
//! and corpora. The `mmt-tasks` crate makes those, and runs every other kind of task.
//!
//! ```
//! use mmt_spec::{Kernels, Overrides, Precision};
//! use mmt_train::{Rank, RankId, TreeCollective, on_cpu, train};
//!
//! # let job = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/train/tiny.yaml");
//! let plan = mmt_spec::load(job.as_ref(), &Overrides::default())?;
//! let task = &plan.tasks()[plan.stages()[0].train];
//! let stage = task.kind.train().expect("a stage's task trains");
//! let (work, output) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let rank = Rank {
//!     id: RankId::ALONE,
//!     inputs: &mmt_tasks::prepare(&plan, task, work.path())?,
//!     output: output.path(),
//!     checkpoints: None,
//!     trace: None,
//!     open: on_cpu(Kernels::Fused, Precision::F32, TreeCollective::alone(stage.leaves(1))),
//!     report: &|event| println!("{event:?}"),
//! };
//! assert_eq!(train(stage, rank)?.steps, 6);
//! assert!(output.path().join("model/model.safetensors").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adam;
mod average;
mod backend;
mod bench;
mod checkpoint;
mod collective;
pub mod disk;
mod error;
mod event;
mod history;
pub mod inputs;
mod prefetch;
mod rank;
mod rank_id;
mod recipe;
mod replicas;
mod schedule;
mod scorer;
mod stage;
mod state;
mod timing;
mod trace;
mod trainer;
mod validation;

pub use backend::{OpenEngine, on_cpu, on_gpu, with_threads};
pub use bench::{Bench, Measurement};
pub use checkpoint::Checkpoints;
pub use collective::{Rendezvous, TreeCollective};
pub use error::{Error, Result};
pub use event::Event;
pub use inputs::Inputs;
pub use rank::Rank;
pub use rank_id::RankId;
pub use stage::train;
pub use timing::{Timing, time_all_reduce};
pub use validation::validate;
