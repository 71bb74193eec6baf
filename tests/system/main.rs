//! The three programs together, as real processes on loopback.

mod cluster;
mod commands;
mod determinism;
mod faults;
mod harness;
mod learning;
mod local;
mod scoring;
