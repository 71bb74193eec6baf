//! What the encoder reads, as token ids. Corpora make rows, and a model adds the special tokens.

pub use mmt_discourse::Formality;
use serde::Serialize;

/// The most tokens in `[cls] c3 <sep> c2 <sep> c1 <sep> utterance <eos>`, or in a target row.
pub const MAX_ROW_TOKENS: usize = 1024;
/// Leaves room for `[cls]` and `<eos>`.
pub const MAX_UTTERANCE_TOKENS: usize = MAX_ROW_TOKENS - 2;
/// Leaves room for `<bos>` on the way in, and for `<eos>` on the way out.
pub const MAX_TARGET_TOKENS: usize = MAX_ROW_TOKENS - 1;
/// The most earlier turns that any model reads.
pub const MAX_CONTEXT_TURNS: usize = 15;
/// The most tokens in an utterance and the earlier turns that a `concat` model joins to it. The
/// rest of a row is left for prompts and the translation.
pub const MAX_PASSAGE_TOKENS: usize = 256;

/// An utterance x_u and its dialogue history C_x_u, as token ids without special tokens.
///
/// The model reads `[cls] c3 <sep> c2 <sep> c1 <sep> utterance <eos>`, whole or in two parts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Row<'a> {
    /// Oldest first.
    pub context: Vec<ContextTurn<'a>>,
    pub utterance: &'a [u32],
    /// The form of address that the translation is to use. Only a `concat` model heeds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formality: Option<Formality>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ContextTurn<'a> {
    /// For a `concat` model, these are empty if the turn is known only in the target language.
    pub tokens: &'a [u32],
    /// Its relative speaker id: false for 0, true for 1.
    pub other_speaker: bool,
    /// The turn in the target language, which only a `concat` model reads.
    #[serde(skip_serializing_if = "<[u32]>::is_empty")]
    pub target: &'a [u32],
    /// Whether a loss counts `target` too, and not only the utterance's translation.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_learnt: bool,
}

impl<'a> ContextTurn<'a> {
    pub fn new(tokens: &'a [u32], other_speaker: bool) -> Self {
        Self { tokens, other_speaker, target: &[], is_learnt: false }
    }

    /// What it takes of [`MAX_PASSAGE_TOKENS`]: its longer side, and a separator.
    pub fn passage_tokens(&self) -> usize {
        self.tokens.len().max(self.target.len()) + 1
    }
}

impl<'a> Row<'a> {
    pub fn new(context: Vec<ContextTurn<'a>>, utterance: &'a [u32]) -> Self {
        Self { context, utterance, formality: None }
    }

    /// The newest turns, at most `turns`, that fit whole in a passage with the utterance.
    pub fn passage(&self, turns: usize) -> &[ContextTurn<'a>] {
        let totals = self.context.iter().rev().take(turns).scan(0, |total, turn| {
            *total += turn.passage_tokens();
            Some(*total)
        });
        let kept = totals.take_while(|total| total + self.utterance.len() <= MAX_PASSAGE_TOKENS);
        &self.context[self.context.len() - kept.count()..]
    }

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
        Self::new(context, utterance)
    }
}
