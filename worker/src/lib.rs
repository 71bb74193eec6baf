//! The node daemon, and the rank process that runs one task.

pub mod protocol;
