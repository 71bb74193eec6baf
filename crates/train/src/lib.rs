//! Runs one rank's part of a task: preparing data, training a stage, translating or scoring.
//!
//! A stage's steps are a pure function of its task and their number. A checkpoint is therefore only
//! the weights, Adam's state and the record of validations, and resumes on any number of ranks.

mod adam;
mod ahead;
mod backend;
mod bench;
mod checkpoint;
mod collective;
mod derive;
mod dialogues;
mod error;
mod evaluate;
mod inputs;
mod interpreter;
mod prepare;
mod rank;
mod recipe;
mod replicas;
mod saved;
mod schedule;
mod scorer;
mod seat;
mod stage;
mod state;
mod stored;
mod trainer;
mod translator;
mod validation;

pub use backend::{OpenEngine, on_cpu, on_gpu, with_threads};
pub use bench::{Bench, Measurement};
pub use checkpoint::Checkpoints;
pub use collective::{Rendezvous, TreeCollective};
pub use error::{Error, Result};
pub use inputs::Inputs;
pub use interpreter::{Interpreter, Outcome};
pub use prepare::prepare;
pub use rank::{Event, Rank};
pub use seat::Seat;
pub use translator::{Translator, Warnings};
