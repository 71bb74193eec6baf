//! Replaced by `models::worker`.
