//! Turns text into token ids and back, with a learnt or a published vocabulary.

mod bpe;
mod sentencepiece;
mod tokenizer;

pub use bpe::Bpe;
pub use sentencepiece::SentencePiece;
pub use tokenizer::Tokenizer;
