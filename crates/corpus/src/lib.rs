//! Readers, vocabulary, token shards and batches.
