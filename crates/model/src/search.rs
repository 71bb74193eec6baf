//! Batched beam search over a key-value cache.

mod beam;

use std::iter::repeat_n;

use mmt_ops::{Engine, MAX_ROW, Memory, Result, Tape, Value};

use self::beam::Beam;
use crate::decoder::{Cache, Visible};
use crate::row::{BOS, CLS, EOS, Extent, PAD, SEP};
use crate::{Model, Row};

/// The cache of one batch: 512 MiB in f32. Only a lone sentence may take more.
const MAX_CACHE_ELEMENTS: usize = 1 << 27;
const MAX_HYPOTHESES: usize = 512;
/// Of one batch's encoder pass, context included.
const MAX_ENCODER_TOKENS: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Search {
    /// At least 1, which is greedy search.
    pub beam: usize,
    /// α in the penalty ((5 + length) / 6)^α, by which a log-probability is divided.
    pub length_penalty: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hypothesis {
    /// Without `<bos>` and `<eos>`.
    pub tokens: Vec<u32>,
    /// Of the tokens and their `<eos>`, which a hypothesis cut at the length limit lacks.
    pub log_probability: f32,
}

/// A row to translate.
struct Sentence<'a> {
    /// Its place among the caller's rows.
    index: usize,
    row: &'a Row<'a>,
    /// The most tokens to generate, `<eos>` included.
    limit: usize,
}

/// How many tokens a batch needs room for.
#[derive(Clone, Copy, Default)]
struct Room {
    encoder: usize,
    source: usize,
    target: usize,
}

impl Model {
    /// The best translation of each row, in order, by an `engine` that holds this model's weights.
    ///
    /// A translation does not depend on the other rows. It is empty only if its utterance is, and
    /// at most twice as long as that plus 20 tokens. Any number of rows fit in bounded memory.
    pub fn translate(
        &self,
        engine: &mut dyn Engine,
        rows: &[Row],
        search: Search,
    ) -> Result<Vec<Hypothesis>> {
        self.translate_within(engine, rows, search, |tokens| (2 * tokens + 20).min(MAX_ROW))
    }

    /// `limit` gives the longest translation of an utterance of so many tokens.
    pub(crate) fn translate_within(
        &self,
        engine: &mut dyn Engine,
        rows: &[Row],
        search: Search,
        limit: impl Fn(usize) -> usize,
    ) -> Result<Vec<Hypothesis>> {
        assert!(search.beam > 0, "a beam holds at least one hypothesis");
        let mut sentences: Vec<_> = (rows.iter().enumerate())
            .filter(|(_, row)| !row.utterance.is_empty())
            .map(|(index, row)| Sentence { index, row, limit: limit(row.fitted_utterance().len()) })
            .collect();
        // Sentences of one length end at about the same step, which keeps the batches full.
        sentences.sort_by_key(|sentence| sentence.limit);

        let mut translations = vec![Hypothesis::default(); rows.len()];
        let mut rest = sentences.as_slice();
        while !rest.is_empty() {
            let (count, room) = self.next_batch(rest, search.beam);
            let batch;
            (batch, rest) = rest.split_at(count);
            let mut memory = Memory::default();
            let cache = self.decoder.plan_cache(&mut memory, room.source, room.target);
            engine.reserve(&memory)?;
            for (sentence, beam) in batch.iter().zip(self.search(engine, batch, &cache, search)?) {
                translations[sentence.index] = beam.into_best();
            }
        }
        Ok(translations)
    }

    /// How many of the first `sentences` fit in one batch, at least one, and the room they need.
    fn next_batch(&self, sentences: &[Sentence], beam: usize) -> (usize, Room) {
        let cache_tokens = MAX_CACHE_ELEMENTS / self.decoder.cache_elements_per_token();
        let (mut count, mut room) = (0, Room::default());
        for Sentence { row, limit, .. } in sentences.iter().take((MAX_HYPOTHESES / beam).max(1)) {
            let grown = Room {
                encoder: room.encoder + row.fitted_tokens(self.config().context_turns()),
                source: room.source + row.fitted_utterance().len() + 1,
                target: room.target + beam * limit,
            };
            let fits =
                grown.encoder <= MAX_ENCODER_TOKENS && grown.source + grown.target <= cache_tokens;
            if count > 0 && !fits {
                break;
            }
            (count, room) = (count + 1, grown);
        }
        (count, room)
    }

    /// Runs each sentence's beam to its end.
    fn search(
        &self,
        engine: &mut dyn Engine,
        batch: &[Sentence],
        cache: &Cache,
        search: Search,
    ) -> Result<Vec<Beam>> {
        let mut tape = Tape::without_dropout();
        let source = self.encode_for_decoder(&mut tape, batch.iter().map(|sentence| sentence.row));
        self.decoder.cache_source(&mut tape, source.states, cache);
        engine.infer(&tape)?;

        let mut beams: Vec<_> =
            batch.iter().map(|sentence| Beam::new(search, sentence.limit)).collect();
        let (mut position, mut cached_rows) = (0, 0);
        while beams.iter().any(|beam| !beam.live().is_empty()) {
            // A translation has a token before its `<eos>`.
            let banned: &[u32] =
                if position == 0 { &[PAD, BOS, SEP, CLS, EOS] } else { &[PAD, BOS, SEP, CLS] };
            let k = search.beam.min(self.config().vocabulary_size - banned.len());
            let mut tape = Tape::without_dropout();
            let states = self.next_states(&mut tape, &beams, &source.extents, cache, cached_rows);
            tape.top_k(states, self.output, k, banned);

            let candidates = engine.infer(&tape)?.candidates;
            let mut offers = candidates.chunks_exact(k).zip(cached_rows as u32..);
            beams.iter_mut().for_each(|beam| beam.advance(&mut offers));
            (position, cached_rows) = (position + 1, cached_rows + states.rows);
        }
        Ok(beams)
    }

    /// The decoder's top state for each live hypothesis, whose newest token is cached from
    /// `first_row` on. Finished sentences have none, and so cost nothing.
    fn next_states(
        &self,
        tape: &mut Tape,
        beams: &[Beam],
        sources: &[Extent],
        cache: &Cache,
        first_row: usize,
    ) -> Value {
        let (mut words, mut positions) = (Vec::new(), Vec::new());
        let (mut prefixes, mut prefix_rows, mut source_spans) =
            (Vec::new(), Vec::new(), Vec::new());
        for (beam, source) in beams.iter().zip(sources) {
            for prefix in beam.live() {
                let start = prefix_rows.len() as u32;
                prefix_rows.extend_from_slice(&prefix.cache_rows);
                prefix_rows.push((first_row + words.len()) as u32);
                prefixes.push([start, prefix_rows.len() as u32]);
                words.push(prefix.tokens.last().copied().unwrap_or(BOS));
                positions.push(prefix.tokens.len() as u32);
            }
            source_spans.extend(repeat_n([source.utterance, source.end], beam.live().len()));
        }
        let prefix = tape.scattered_spans(prefixes, prefix_rows);
        let sees = Visible { prefix, source: tape.spans(source_spans) };
        let embeddings = self.embeddings.target(tape, words, positions);
        self.decoder.decode_next(tape, embeddings, cache, first_row, sees)
    }
}
