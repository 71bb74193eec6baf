//! Each command's options, and what it does.

pub mod backup;
pub mod certs;
pub mod chat;
pub mod coherence;
pub mod compare;
pub mod contrast;
pub mod data;
mod details;
pub mod doctor;
pub mod download;
pub mod export;
pub mod gc;
pub mod import;
pub mod init;
mod input;
pub mod jobs;
pub mod logs;
pub mod models;
pub mod ratings;
mod references;
mod runs;
pub mod scaling;
pub mod score;
pub mod serve;
pub mod submit;
pub mod translate;
pub mod workers;
