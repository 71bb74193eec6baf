//! Stages and their all-reduce, with a thread for each rank.

mod collective;
mod discrimination;
mod emulated;
mod encoders;
mod evaluation;
mod faults;
mod fixture;
mod recipes;
mod spy;
mod stages;
mod validation;
