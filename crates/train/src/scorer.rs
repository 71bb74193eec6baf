//! Scores a model on held-out data, on all ranks at once.
//!
//! The data is cut into the same batches for any number of ranks, and every rank learns each
//! batch's exact result. So all reach the same scores, and the same decision to stop.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_metrics::Settings;
use mmt_model::{Discrimination, Model, Search, Translation};
use mmt_ops::{Engine, Meter, Tape, Term};
use mmt_spec::{Evaluate, Metric};
use mmt_tokenizer::Tokenizer;

use crate::{Result, Seat};

/// Sentences or samples that one rank takes at a time.
const BATCH_ROWS: usize = 128;
/// Ends a translation among the token ids that ranks exchange as floats.
const END_OF_TRANSLATION: f32 = -1.0;
pub(crate) const PLAIN_SUM: Term = Term { share: 1.0, weight: 1.0, meter: Meter(0) };

pub(crate) struct Scorer<'a> {
    model: &'a Model,
    tokenizer: &'a Tokenizer,
    seat: Seat,
    /// Shortest first, so that the translations of a batch end together.
    turns: Vec<SpokenTurn<'a>>,
}

impl<'a> Scorer<'a> {
    pub fn new(
        model: &'a Model,
        tokenizer: &'a Tokenizer,
        corpora: &'a [Corpus],
        seat: Seat,
    ) -> Result<Self> {
        let mut turns = Vec::new();
        for corpus in corpora {
            turns.extend(corpus.scored(model.config().context)?);
        }
        turns.sort_by_key(|turn| turn.row.utterance.len());
        Ok(Self { model, tokenizer, seat, turns })
    }

    pub fn score(&self, engine: &mut dyn Engine, metric: Metric, beam: usize) -> Result<f64> {
        match metric {
            Metric::Bleu => self.bleu(engine, beam),
            Metric::Perplexity => self.perplexity(engine),
        }
    }

    fn bleu(&self, engine: &mut dyn Engine, beam: usize) -> Result<f64> {
        let Self { model, tokenizer, .. } = self;
        let search = Search { beam, length_penalty: Evaluate::default_length_penalty() };
        let tokens = self.share_out(engine, &self.turns, |engine, turns| {
            let rows: Vec<_> = turns.iter().map(|turn| turn.row.clone()).collect();
            let translations = model.translate(engine, &rows, search)?.into_iter();
            // Exact, since a vocabulary has at most 2²⁴ tokens.
            let floats = |tokens: Vec<u32>| tokens.into_iter().map(|token| token as f32);
            Ok(translations
                .flat_map(|one| floats(one.tokens).chain([END_OF_TRANSLATION]))
                .collect())
        })?;
        let translations: Vec<_> = (tokens.split(|&token| token == END_OF_TRANSLATION))
            .take(self.turns.len())
            .map(|tokens| tokens.iter().map(|&token| token as u32).collect::<Vec<_>>())
            .map(|tokens| tokenizer.decode_line(&tokens))
            .collect();
        let references: Vec<_> = self.turns.iter().filter_map(|turn| turn.reference).collect();
        let bleu_tokenizer =
            Settings::for_language(&model.config().languages.target).bleu_tokenizer;
        Ok(mmt_metrics::bleu(&translations, &[references], bleu_tokenizer)?.value)
    }

    /// Per target token, `<eos>` included, with no smoothing.
    fn perplexity(&self, engine: &mut dyn Engine) -> Result<f64> {
        let losses = self.share_out(engine, &self.turns, |engine, turns| {
            let samples: Vec<_> = (turns.iter())
                .map(|turn| Translation { row: turn.row.clone(), target: turn.target })
                .collect();
            let mut tape = Tape::without_dropout();
            self.model.translation_loss(&mut tape, &samples, 0.0, PLAIN_SUM);
            Ok(vec![engine.infer(&tape)?.readings[PLAIN_SUM.meter].loss])
        })?;
        let tokens: usize = self.turns.iter().map(|turn| turn.target.len() + 1).sum();
        Ok((sum(&losses) / tokens as f64).exp())
    }

    pub fn accuracy(&self, engine: &mut dyn Engine, samples: &[Discrimination]) -> Result<f64> {
        let right_answers = self.share_out(engine, samples, |engine, samples| {
            let mut tape = Tape::without_dropout();
            self.model.discrimination_loss(&mut tape, samples);
            Ok(vec![engine.infer(&tape)?.readings[PLAIN_SUM.meter].detail])
        })?;
        Ok(sum(&right_answers) / samples.len() as f64)
    }

    /// The results of `work` on each batch of `items`, one after another. The ranks take the
    /// batches in turn, and sum their results with the others' zeros, which changes no bit.
    fn share_out<T>(
        &self,
        engine: &mut dyn Engine,
        items: &[T],
        work: impl Fn(&mut dyn Engine, &[T]) -> Result<Vec<f32>>,
    ) -> Result<Vec<f32>> {
        let mut results = Vec::new();
        for (batch, seat) in items.chunks(BATCH_ROWS).zip((0..self.seat.ranks).cycle()) {
            results.push(if seat == self.seat.rank { work(engine, batch)? } else { Vec::new() });
        }
        let mut lengths: Vec<_> = results.iter().map(|result| result.len() as f32).collect();
        engine.sum_values(&mut lengths)?;
        for (result, length) in results.iter_mut().zip(lengths) {
            result.resize(length as usize, 0.0);
        }
        let mut all = results.concat();
        engine.sum_values(&mut all)?;
        Ok(all)
    }
}

fn sum(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum()
}
