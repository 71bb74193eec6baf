//! The tasks that turn a job's files into a vocabulary and clean, tokenised corpora.

pub use mmt_corpus::tasks::*;
