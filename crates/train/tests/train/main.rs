//! Stages and their all-reduce, with a thread for each rank.

mod averaging;
mod collective;
mod directions;
mod discrimination;
mod emulated;
mod encoders;
mod evaluation;
mod faults;
mod fixture;
mod freezing;
mod memory;
mod recipes;
mod regularizing;
mod spy;
mod stages;
mod tracing;
mod validation;
