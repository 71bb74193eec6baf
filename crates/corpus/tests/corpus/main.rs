//! Tests the crate through its public interface, on synthetic text.

mod batches;
mod discrimination;
mod helpers;
mod passages;

use mmt_corpus::Corpus;
use mmt_dialogue::Dialogue;
use mmt_tokenizer::Tokenizer;

use self::helpers::{assert_refused, dialogue, en_de, sampling, show};

/// Has no merges, so a text has a token for each byte, and one for the space before it.
fn byte_tokenizer() -> Tokenizer {
    Tokenizer::learn(&["a"], 261).unwrap()
}

fn corpus(dialogues: &[Dialogue]) -> Corpus {
    Corpus::from_dialogues("chat", dialogues, &byte_tokenizer(), &en_de()).unwrap()
}
