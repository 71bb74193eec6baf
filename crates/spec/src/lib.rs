//! From a job file to a checked plan of tasks, and the records that tasks report.

mod check;
mod defaults;
mod execution;
pub mod files;
mod job;
mod load;
mod model;
mod names;
mod optimizer;
mod plan;
mod problem;
mod records;
mod row;
mod schema;
mod source;
mod stage;
mod sweep;
mod task;

pub use execution::*;
pub use job::*;
pub use load::{LoadError, Overrides, load};
pub use model::*;
pub use optimizer::*;
pub use plan::*;
pub use problem::Problem;
pub use records::*;
pub use row::*;
pub use schema::schema;
pub use source::*;
pub use stage::*;
pub use sweep::{Axis, Ranking, SweepRound};
pub use task::*;
