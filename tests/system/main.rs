//! The three programs together, as real processes on loopback.

mod building;
mod cleaning;
mod cluster;
mod commands;
mod comparing;
mod data;
mod determinism;
mod evaluating;
mod faults;
mod harness;
mod import;
mod learning;
mod local;
mod minio;
mod network;
mod papers;
mod ratings;
mod released;
mod s3;
mod scoring;
mod security;
mod sharing;
mod sweep;
mod translate;
mod using;
mod watching;
