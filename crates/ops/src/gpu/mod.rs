//! The fused GPU back end.
