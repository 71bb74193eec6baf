//! The Transformer, its task heads, beam search and saved models.
