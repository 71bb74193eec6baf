//! Each command's options, and what it does.

pub mod download;
mod input;
pub mod jobs;
pub mod logs;
pub mod score;
pub mod submit;
pub mod translate;
pub mod workers;
