//! From a turn's tokens to the text of its translation.

use std::f32::consts::LN_2;
use std::iter;

use mmt_corpus::SpokenTurn;
use mmt_model::{Hypothesis, Model, Search};
use mmt_ops::Engine;
use mmt_spec::{ContextTurn, MAX_ROW_TOKENS, Row};
use mmt_tokenizer::Tokenizer;
use mmt_translate_protocol::Translation;

use crate::error::Result;
use crate::parts;

/// A turn of more tokens than this is translated in parts. Its translation may need twice as many
/// and 20 more, which would not fit in a row.
const MAX_WHOLE_TOKENS: usize = (MAX_ROW_TOKENS - 20) / 2;
/// A translation whose last so many tokens have come before in it is going round in circles.
const LOOP_TOKENS: usize = 6;
/// A translation whose tokens have a lower mean log-probability than this, ln ½, is rambling.
const RAMBLING_BELOW: f32 = -LN_2;

/// Translates with a model whose weights are in an engine, which may be that of a training stage.
#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub model: &'a Model,
    pub tokenizer: &'a Tokenizer,
    pub search: Search,
}

/// What the search found for one row.
struct Output {
    tokens: Vec<u32>,
    is_cut_off: bool,
}

impl Decoder<'_> {
    /// Gives a translation of the whole of each turn, in order, under the turn's index in its
    /// corpus. A translation does not depend on the other turns.
    pub fn translate(
        &self,
        engine: &mut dyn Engine,
        turns: &[SpokenTurn],
    ) -> Result<Vec<Translation>> {
        let languages = &self.model.config().languages;
        let split = |turn: &SpokenTurn| {
            let is_long = turn.row.utterance.len() > MAX_WHOLE_TOKENS;
            is_long.then(|| parts::encode(turn.source, self.tokenizer, languages)).transpose()
        };
        let parts: Vec<_> = turns.iter().map(split).collect::<Result<_, _>>()?;

        // Each row comes with the place of its turn in `turns`.
        let (mut owners, mut rows) = (Vec::new(), Vec::new());
        for (owner, (turn, parts)) in turns.iter().zip(&parts).enumerate() {
            match parts {
                None => rows.push(turn.row.clone()),
                Some(parts) => rows.extend(self.rows_of_parts(&turn.row, parts)),
            }
            owners.resize(rows.len(), owner);
        }

        let empty = |turn: &SpokenTurn| Translation {
            turn: turn.index,
            missing_context: turn.missing_context,
            ..Translation::default()
        };
        let mut translations: Vec<_> = turns.iter().map(empty).collect();
        for (owner, output) in owners.into_iter().zip(self.search(engine, &rows)?) {
            let (whole, text) =
                (&mut translations[owner], self.tokenizer.decode_line(&output.tokens));
            if !whole.text.is_empty() && !text.is_empty() {
                whole.text += parts::separator(&languages.target);
            }
            whole.text += &text;
            whole.is_cut_off |= output.is_cut_off;
        }
        Ok(translations)
    }

    /// Each part has the parts before it as its context, and before those the turn's own context.
    fn rows_of_parts<'a>(
        &self,
        whole: &Row<'a>,
        parts: &'a [Vec<u32>],
    ) -> impl Iterator<Item = Row<'a>> {
        let window = self.model.config().context_turns();
        (0..parts.len()).map(move |at| {
            let own = parts[..at].iter().map(|tokens| ContextTurn { tokens, other_speaker: false });
            Row::fit(&parts[at], whole.context.iter().copied().chain(own).rev().take(window))
        })
    }

    /// The search first allows a translation twice its source's tokens and 20 more. Some need more
    /// than that, above all into a script that the vocabulary spells in bytes. So a translation
    /// that reaches its limit is searched again with twice the room, until it ends. If it only
    /// repeats itself or rambles, as a weak model's does, or fills a row, the first one stays.
    fn search(&self, engine: &mut dyn Engine, rows: &[Row]) -> Result<Vec<Output>> {
        let mut outputs = Vec::with_capacity(rows.len());
        let mut open: Vec<usize> = (0..rows.len()).collect();
        for factor in iter::successors(Some(1), |factor| Some(2 * factor)) {
            let limit = |source: usize| (factor * (2 * source + 20)).min(MAX_ROW_TOKENS);
            let batch: Vec<_> = open.iter().map(|&at| rows[at].clone()).collect();
            let found = self.model.translate_within(engine, &batch, self.search, limit)?;
            for (at, hypothesis) in std::mem::take(&mut open).into_iter().zip(found) {
                let Hypothesis { tokens, log_probability, .. } = hypothesis;
                // The limit counts `<eos>`, so a translation that ended is shorter.
                let is_cut_off = tokens.len() >= limit(rows[at].utterance.len());
                let is_sure = log_probability >= RAMBLING_BELOW * tokens.len() as f32;
                if is_cut_off && is_sure && tokens.len() < MAX_ROW_TOKENS && !is_looping(&tokens) {
                    open.push(at);
                }
                if factor == 1 {
                    outputs.push(Output { tokens, is_cut_off });
                } else if is_sure && !is_cut_off {
                    outputs[at] = Output { tokens, is_cut_off };
                }
            }
            if open.is_empty() {
                break;
            }
        }
        Ok(outputs)
    }
}

fn is_looping(tokens: &[u32]) -> bool {
    let mut runs = tokens.windows(LOOP_TOKENS);
    runs.next_back().is_some_and(|last| runs.any(|earlier| earlier == last))
}
