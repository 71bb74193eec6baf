//! Each command's options, and what it does.

pub mod certs;
pub mod coherence;
pub mod compare;
pub mod contrast;
pub mod data;
pub mod download;
pub mod gc;
pub mod import;
mod input;
pub mod jobs;
pub mod logs;
pub mod ratings;
mod runs;
pub mod score;
pub mod submit;
pub mod translate;
pub mod workers;
