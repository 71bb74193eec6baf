//! Scores a model on held-out data, on all ranks at once.
//!
//! The data is cut into the same batches for any number of ranks, and every rank learns each
//! batch's exact result. So all reach the same scores, and the same decision to stop.

use mmt_corpus::{Corpus, SpokenTurn};
use mmt_metrics::Settings;
use mmt_model::{Discrimination, Model, Search, Translation};
use mmt_ops::{Engine, Meter, Tape, Term};
use mmt_spec::{BleuTokenizer, Evaluate, Languages, Metric, Validation};
use mmt_tokenizer::Tokenizer;
use mmt_translate::Decoder;

use crate::inputs::model_for;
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
    tokenizer: &'a Tokenizer,
    id: RankId,
    /// The model's own direction comes first.
    directions: Vec<Direction<'a>>,
}

/// The model as it translates one way, and the turns on which it is scored there.
struct Direction<'a> {
    model: Model,
    /// The shortest come first, so that the translations of a batch end together.
    turns: Vec<SpokenTurn<'a>>,
}

impl<'a> Scorer<'a> {
    /// Each corpus is scored in the direction of its own languages.
    pub fn new(
        model: &Model,
        tokenizer: &'a Tokenizer,
        corpora: &'a [Corpus],
        id: RankId,
    ) -> Result<Self> {
        let (config, mut directions) = (model.config(), Vec::<Direction>::new());
        for corpus in corpora {
            let directed = model_for(model, corpus)?;
            let languages = &directed.config().languages;
            // In the chats that were held out, perhaps nobody spoke the target language.
            let has_references = || corpus.spoken(0).iter().any(|turn| turn.reference.is_some());
            if *languages != config.languages && !has_references() {
                continue;
            }
            let turns = corpus.scored(config.context)?;
            match directions.iter_mut().find(|it| it.model.config().languages == *languages) {
                Some(direction) => direction.turns.extend(turns),
                None => directions.push(Direction { model: directed, turns }),
            }
        }
        for Direction { turns, .. } in &mut directions {
            turns.sort_by_key(|turn| turn.row.utterance.len());
        }
        Ok(Self { tokenizer, id, directions })
    }

    /// Scores the weights in `engine`, as a first validation would. With two directions, the score
    /// and the loss are the means of theirs.
    pub fn score(&self, engine: &mut dyn Engine, how: Scoring, step: u64) -> Result<Validation> {
        let mut validation =
            Validation { step, metric: how.metric, best: true, ..Validation::default() };
        let (count, mut mean_loss) = (self.directions.len() as f64, 0.0);
        for (place, direction) in self.directions.iter().enumerate() {
            let loss = self.loss(engine, direction)?;
            // A job chooses a tokeniser for its target language alone.
            let how = Scoring { bleu_tokenizer: how.bleu_tokenizer.filter(|_| place == 0), ..how };
            let value = match how.metric {
                Metric::Bleu => self.bleu(engine, direction, how)?,
                Metric::Perplexity => loss.exp(),
            };
            validation.value += value / count;
            mean_loss += loss / count;
            if self.directions.len() > 1 {
                let Languages { source, target } = &direction.model.config().languages;
                validation.directions.insert(format!("{source}-{target}"), value);
            }
        }
        // Perplexity follows from the loss, which would break no tie.
        validation.loss = (how.metric == Metric::Bleu).then_some(mean_loss);
        Ok(validation)
    }

    fn bleu(&self, engine: &mut dyn Engine, direction: &Direction, how: Scoring) -> Result<f64> {
        let (Direction { model, turns }, tokenizer) = (direction, self.tokenizer);
        let search = Search { beam: how.beam, length_penalty: Evaluate::default_length_penalty() };
        let decoder = Decoder { model, tokenizer, search };
        let bytes = self.share_out(engine, turns, |engine, turns| {
            let texts =
                decoder.translate(engine, turns)?.into_iter().map(|it| it.text.into_bytes());
            let floats = |text: Vec<u8>| text.into_iter().map(f32::from);
            Ok(texts.flat_map(|text| floats(text).chain([END_OF_TRANSLATION])).collect())
        })?;
        let translations: Vec<_> = (bytes.split(|&byte| byte == END_OF_TRANSLATION))
            .take(turns.len())
            .map(|text| text.iter().map(|&byte| byte as u8).collect::<Vec<_>>())
            .map(|text| String::from_utf8_lossy(&text).into_owned())
            .collect();
        let references: Vec<_> = turns.iter().filter_map(|turn| turn.reference).collect();
        let own = || Settings::for_language(&model.config().languages.target).bleu_tokenizer;
        let bleu_tokenizer = how.bleu_tokenizer.unwrap_or_else(own);
        Ok(mmt_metrics::bleu(&translations, &[references], bleu_tokenizer)?.value)
    }

    /// The cross-entropy per target token, `<eos>` included, with no smoothing.
    fn loss(&self, engine: &mut dyn Engine, Direction { model, turns }: &Direction) -> Result<f64> {
        let length = |turn: &SpokenTurn| turn.target.len().min(model.config().max_target_tokens());
        let losses = self.share_out(engine, turns, |engine, turns| {
            let samples: Vec<_> = (turns.iter())
                .map(|turn| Translation {
                    row: turn.row.clone(),
                    target: &turn.target[..length(turn)],
                })
                .collect();
            let mut tape = Tape::without_dropout();
            model.translation_loss(&mut tape, &samples, 0.0, PLAIN_SUM);
            Ok(vec![engine.infer(&tape)?.readings[PLAIN_SUM.meter].loss])
        })?;
        let tokens: usize = turns.iter().map(|turn| length(turn) + 1).sum();
        Ok(sum(&losses) / tokens as f64)
    }

    pub fn accuracy(
        &self,
        engine: &mut dyn Engine,
        model: &Model,
        samples: &[Discrimination],
    ) -> Result<f64> {
        let right_answers = self.share_out(engine, samples, |engine, samples| {
            let mut tape = Tape::without_dropout();
            model.discrimination_loss(&mut tape, samples);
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
        // A rank may also score by itself, when the others have ended.
        if self.id == RankId::ALONE {
            return Ok(results.concat());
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
