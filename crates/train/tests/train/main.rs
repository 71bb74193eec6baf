//! Stages and their all-reduce, with a thread for each rank.

mod collective;
mod discrimination;
mod emulated;
mod faults;
mod fixture;
mod spy;
mod stages;
