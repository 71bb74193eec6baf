//! What the encoder reads, as token ids. Corpora make rows, and a model adds the special tokens.

use serde::Serialize;

/// The most tokens in `[cls] c3 <sep> c2 <sep> c1 <sep> utterance <eos>`, or in a target row.
pub const MAX_ROW_TOKENS: usize = 1024;
/// Leaves room for `[cls]` and `<eos>`.
pub const MAX_UTTERANCE_TOKENS: usize = MAX_ROW_TOKENS - 2;
/// Leaves room for `<bos>` on the way in, and for `<eos>` on the way out.
pub const MAX_TARGET_TOKENS: usize = MAX_ROW_TOKENS - 1;

/// An utterance x_u and its dialogue history C_x_u, as token ids without special tokens.
///
/// The model reads `[cls] c3 <sep> c2 <sep> c1 <sep> utterance <eos>`, whole or in two parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Row<'a> {
    /// Oldest first.
    pub context: Vec<ContextTurn<'a>>,
    pub utterance: &'a [u32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ContextTurn<'a> {
    pub tokens: &'a [u32],
    /// Its relative speaker id: false for 0, true for 1.
    pub other_speaker: bool,
}

impl<'a> Row<'a> {
    /// The length of the row with its special tokens, `[cls]` included.
    pub fn tokens(&self) -> usize {
        let context: usize = self.context.iter().map(|turn| turn.tokens.len() + 1).sum();
        1 + context + self.utterance.len() + 1
    }

    /// Takes as much context as fits, from the newest token back.
    pub fn fit(utterance: &'a [u32], newest_first: impl Iterator<Item = ContextTurn<'a>>) -> Self {
        let mut room = MAX_UTTERANCE_TOKENS - utterance.len();
        let mut context = Vec::new();
        for turn in newest_first {
            // A turn needs a token and its `<sep>`.
            if room < 2 {
                break;
            }
            let kept = turn.tokens.len().min(room - 1);
            context.push(ContextTurn { tokens: &turn.tokens[turn.tokens.len() - kept..], ..turn });
            room -= kept + 1;
        }
        context.reverse();
        Self { context, utterance }
    }
}
