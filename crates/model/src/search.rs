//! Batched beam search over a key-value cache.

mod beam;

use mmt_ops::{Engine, MAX_BANNED, MAX_ROW, Memory, Result, Tape, Value};
use mmt_spec::{Row, SpecialTokens};

use self::beam::Beam;
use crate::Model;
use crate::decoder::{Cache, CacheSize, Source};

/// One batch's cache holds at most 512 MiB in f32. Only a lone sentence may take more.
const MAX_CACHE_ELEMENTS: usize = 1 << 27;
const MAX_HYPOTHESES: usize = 512;
/// The most tokens in one batch's encoder pass, context included.
const MAX_ENCODER_TOKENS: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Search {
    /// The beam size is at least 1, which is greedy search.
    pub beam: usize,
    /// α in the penalty ((5 + length) / 6)^α, by which a log-probability is divided.
    pub length_penalty: f32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hypothesis {
    /// These do not include `<bos>` and `<eos>`.
    pub tokens: Vec<u32>,
    /// This covers the tokens and their `<eos>`, which a hypothesis cut at the length limit lacks.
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

    /// Translates as [`Self::translate`] does. Given an utterance's length, `limit` says how many
    /// tokens to generate at most, `<eos>` included. That may not exceed [`MAX_ROW`].
    pub fn translate_within(
        &self,
        engine: &mut dyn Engine,
        rows: &[Row],
        search: Search,
        limit: impl Fn(usize) -> usize,
    ) -> Result<Vec<Hypothesis>> {
        assert!(search.beam > 0, "a beam holds at least one hypothesis");
        let mut sentences: Vec<_> = (rows.iter().enumerate())
            .filter(|(_, row)| !row.utterance.is_empty())
            .map(|(index, row)| Sentence { index, row, limit: limit(row.utterance.len()) })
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
            let cache = self.decoder.plan_cache(&mut memory, room);
            engine.reserve(&memory)?;
            for (sentence, beam) in batch.iter().zip(self.search(engine, batch, &cache, search)?) {
                translations[sentence.index] = beam.into_best();
            }
        }
        Ok(translations)
    }

    /// How many of the first `sentences` fit in one batch, at least one, and the room they need.
    fn next_batch(&self, sentences: &[Sentence], beam: usize) -> (usize, CacheSize) {
        let (mut count, mut room) = (0, CacheSize::default());
        for Sentence { row, limit, .. } in sentences.iter().take((MAX_HYPOTHESES / beam).max(1)) {
            let source = self.source_size(row);
            let grown = CacheSize {
                utterances: room.utterances + source.utterances,
                histories: room.histories + source.histories,
                targets: room.targets + beam * limit,
            };
            let fits = grown.utterances + grown.histories <= MAX_ENCODER_TOKENS
                && self.decoder.cache_elements(grown) <= MAX_CACHE_ELEMENTS;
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
        self.decoder.cache_source(&mut tape, &source, cache);
        engine.infer(&tape)?;

        let SpecialTokens { pad, bos, eos, sep, cls, unk } = self.config().special_tokens;
        let outputs = self.config().output_size();
        // As in Marian, `<unk>` keeps its probability and is never picked.
        let mut never: Vec<_> = [pad, bos, sep, cls].into_iter().chain(unk).collect();
        never.retain(|&token| (token as usize) < outputs);
        let mut beams: Vec<_> =
            batch.iter().map(|sentence| Beam::new(search, sentence.limit, eos)).collect();
        let mut cached_rows = 0;
        while beams.iter().any(|beam| !beam.live().is_empty()) {
            // A translation has a token before its `<eos>`.
            let banned = never.iter().copied().chain((cached_rows == 0).then_some(eos));
            // The kernels can ban only the first tokens. A beam passes over the others.
            let (early, late): (Vec<_>, Vec<_>) = banned.partition(|&token| token < MAX_BANNED);
            let k = (search.beam + late.len()).min(outputs - early.len());
            let mut tape = Tape::without_dropout();
            let states = self.next_states(&mut tape, &beams, &source, cache, cached_rows);
            tape.top_k(states, self.output, k, &early);

            let candidates = engine.infer(&tape)?.candidates;
            let mut offers = candidates.chunks_exact(k).zip(cached_rows as u32..);
            beams.iter_mut().for_each(|beam| beam.advance(&mut offers, &late));
            cached_rows += states.rows;
        }
        Ok(beams)
    }

    /// The decoder's top state for each live hypothesis, whose newest token is cached from
    /// `first_row` on. Finished sentences have none, and so cost nothing.
    fn next_states(
        &self,
        tape: &mut Tape,
        beams: &[Beam],
        source: &Source,
        cache: &Cache,
        first_row: usize,
    ) -> Value {
        let (mut words, mut positions) = (Vec::new(), Vec::new());
        let (mut prefixes, mut prefix_rows) = (Vec::new(), Vec::new());
        for prefix in beams.iter().flat_map(Beam::live) {
            let start = prefix_rows.len() as u32;
            prefix_rows.extend_from_slice(&prefix.cache_rows);
            prefix_rows.push((first_row + words.len()) as u32);
            prefixes.push([start, prefix_rows.len() as u32]);
            words.push(prefix.tokens.last().copied().unwrap_or(self.config().special_tokens.bos));
            positions.push(prefix.tokens.len() as u32);
        }
        let prefix = tape.scattered_spans(prefixes, prefix_rows);
        let live: Vec<_> = beams.iter().map(|beam| beam.live().len()).collect();
        let sees = source.visible(tape, prefix, &live);
        self.next_target_states(tape, words, positions, sees, cache, first_row)
    }
}
