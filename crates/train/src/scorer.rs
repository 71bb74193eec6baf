//! Scores a model on held-out data, on all ranks at once.
//!
//! The data is cut into the same batches for any number of ranks, and every rank learns each
//! batch's exact result. So all reach the same scores, and the same decision to stop.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_metrics::Settings;
use mmt_model::{Discrimination, Model, Search, Translation};
use mmt_ops::{Engine, Meter, Tape, Term};
use mmt_spec::{BleuTokenizer, Evaluate, Metric, Validation};
use mmt_tokenizer::Tokenizer;
use mmt_translate::Decoder;

use crate::{RankId, Result};

/// Sentences or samples that one rank takes at a time.
const BATCH_ROWS: usize = 128;
/// Ends a translation among the bytes that ranks exchange as floats.
const END_OF_TRANSLATION: f32 = -1.0;
pub(crate) const PLAIN_SUM: Term = Term { share: 1.0, weight: 1.0, meter: Meter(0) };

/// How a validation scores.
#[derive(Clone, Copy)]
pub(crate) struct Scoring {
    pub metric: Metric,
    pub beam: usize,
    /// Left open, it is the target language's own.
    pub bleu_tokenizer: Option<BleuTokenizer>,
}

pub(crate) struct Scorer<'a> {
    model: &'a Model,
    tokenizer: &'a Tokenizer,
    id: RankId,
    /// The shortest come first, so that the translations of a batch end together.
    turns: Vec<SpokenTurn<'a>>,
}

impl<'a> Scorer<'a> {
    pub fn new(
        model: &'a Model,
        tokenizer: &'a Tokenizer,
        corpora: &'a [Corpus],
        id: RankId,
    ) -> Result<Self> {
        let mut turns = Vec::new();
        for corpus in corpora {
            turns.extend(corpus.scored(model.config().context)?);
        }
        turns.sort_by_key(|turn| turn.row.utterance.len());
        Ok(Self { model, tokenizer, id, turns })
    }

    /// Scores the weights in `engine`, as a first validation would.
    pub fn score(&self, engine: &mut dyn Engine, how: Scoring, step: u64) -> Result<Validation> {
        let loss = self.loss(engine)?;
        let (value, loss) = match how.metric {
            Metric::Bleu => (self.bleu(engine, how)?, Some(loss)),
            // Equal perplexities have equal losses, so the loss would break no tie.
            Metric::Perplexity => (loss.exp(), None),
        };
        let (metric, accuracies) = (how.metric, <_>::default());
        Ok(Validation { step, metric, value, loss, best: true, accuracies })
    }

    fn bleu(&self, engine: &mut dyn Engine, how: Scoring) -> Result<f64> {
        let Self { model, tokenizer, .. } = *self;
        let search = Search { beam: how.beam, length_penalty: Evaluate::default_length_penalty() };
        let decoder = Decoder { model, tokenizer, search };
        let bytes = self.share_out(engine, &self.turns, |engine, turns| {
            let texts =
                decoder.translate(engine, turns)?.into_iter().map(|it| it.text.into_bytes());
            let floats = |text: Vec<u8>| text.into_iter().map(f32::from);
            Ok(texts.flat_map(|text| floats(text).chain([END_OF_TRANSLATION])).collect())
        })?;
        let translations: Vec<_> = (bytes.split(|&byte| byte == END_OF_TRANSLATION))
            .take(self.turns.len())
            .map(|text| text.iter().map(|&byte| byte as u8).collect::<Vec<_>>())
            .map(|text| String::from_utf8_lossy(&text).into_owned())
            .collect();
        let references: Vec<_> = self.turns.iter().filter_map(|turn| turn.reference).collect();
        let own = || Settings::for_language(&model.config().languages.target).bleu_tokenizer;
        let bleu_tokenizer = how.bleu_tokenizer.unwrap_or_else(own);
        Ok(mmt_metrics::bleu(&translations, &[references], bleu_tokenizer)?.value)
    }

    /// The cross-entropy per target token, `<eos>` included, with no smoothing.
    fn loss(&self, engine: &mut dyn Engine) -> Result<f64> {
        let losses = self.share_out(engine, &self.turns, |engine, turns| {
            let samples: Vec<_> = (turns.iter())
                .map(|turn| Translation { row: turn.row.clone(), target: turn.target })
                .collect();
            let mut tape = Tape::without_dropout();
            self.model.translation_loss(&mut tape, &samples, 0.0, PLAIN_SUM);
            Ok(vec![engine.infer(&tape)?.readings[PLAIN_SUM.meter].loss])
        })?;
        let tokens: usize = self.turns.iter().map(|turn| turn.target.len() + 1).sum();
        Ok(sum(&losses) / tokens as f64)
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
        for (batch, rank) in items.chunks(BATCH_ROWS).zip((0..self.id.ranks).cycle()) {
            results.push(if rank == self.id.rank { work(engine, batch)? } else { Vec::new() });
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
