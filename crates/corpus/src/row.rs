//! What the encoder reads, as token ids. The model adds the special tokens.

use mmt_spec::{Context, ContextEncoder};

/// The most tokens in `[cls] c3 <sep> c2 <sep> c1 <sep> utterance <eos>`, or in a target row.
pub const MAX_ROW_TOKENS: usize = 1024;
/// Leaves room for `[cls]` and `<eos>`.
pub(crate) const MAX_UTTERANCE_TOKENS: usize = MAX_ROW_TOKENS - 2;
/// Leaves room for `<bos>` on the way in, and for `<eos>` on the way out.
pub(crate) const MAX_TARGET_TOKENS: usize = MAX_ROW_TOKENS - 1;

/// What a model reads of the turns before an utterance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// 0 for a plain Transformer.
    pub turns: usize,
    /// Whether each turn is in the language in which it was spoken, or in the utterance's.
    pub as_spoken: bool,
}

impl From<usize> for Window {
    fn from(turns: usize) -> Self {
        Self { turns, as_spoken: false }
    }
}

impl From<Option<Context>> for Window {
    fn from(context: Option<Context>) -> Self {
        context.map_or(Self::from(0), |Context { encoder, turns }| Self {
            turns,
            as_spoken: encoder == ContextEncoder::Dia,
        })
    }
}

/// An utterance and its context, which together fit in [`MAX_ROW_TOKENS`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// Oldest first.
    pub context: Vec<ContextTurn<'a>>,
    pub utterance: &'a [u32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub(crate) fn fit(
        utterance: &'a [u32],
        newest_first: impl Iterator<Item = ContextTurn<'a>>,
    ) -> Self {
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

/// A turn to translate, with the text to score and show it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpokenTurn<'a> {
    /// Its utterance is empty when `source` is.
    pub row: Row<'a>,
    /// The reference's tokens, cut to fit a row.
    pub target: &'a [u32],
    pub source: &'a str,
    pub reference: Option<&'a str>,
    /// The text of each turn of `row.context`.
    pub context: Vec<&'a str>,
    /// Whether the utterance was too long for a row, and lost its end.
    pub truncated: bool,
    /// Whether a turn of its context was left out for want of a translation.
    pub missing_context: bool,
}
