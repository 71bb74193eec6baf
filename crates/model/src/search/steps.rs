//! Runs the models over a batch of beams, one token at a time.

use std::iter;

use mmt_ops::{Candidate, Inference, MAX_BANNED, Result, Tape, Value};
use mmt_spec::SpecialTokens;

use super::batch::{Batch, Cached};
use super::hypotheses::{Frontier, Goal, Offer};
use super::member::Member;

/// The first model of an ensemble proposes so many more tokens, which the others may prefer.
const FURTHER_PROPOSALS: usize = 12;

/// A batch whose sources are encoded.
pub(super) struct Steps<'m, 'a> {
    members: &'m mut [Member<'a>],
    /// There is one for each member. A token lies in the same row of all their caches.
    cached: Vec<Cached>,
    /// `<bos>` and the target prefix.
    start: Vec<u32>,
    cached_rows: usize,
}

/// What the decoder reads in one step. Finished sentences have no rows, and so cost nothing.
#[derive(Default)]
struct Input {
    words: Vec<u32>,
    positions: Vec<u32>,
    /// Each row's range of `prefix_rows`.
    prefixes: Vec<[u32; 2]>,
    prefix_rows: Vec<u32>,
    /// How many rows each sentence has.
    live: Vec<usize>,
    /// The rows are cached from here on.
    first_row: usize,
}

impl<'m, 'a> Steps<'m, 'a> {
    pub fn begin(members: &'m mut [Member<'a>], batch: &Batch) -> Result<Self> {
        let cached = batch.encode(members)?;
        let start = members[0].model.config().decoder_start();
        Ok(Self { members, cached, start, cached_rows: 0 })
    }

    /// Runs each goal's beam to its end, and offers each prefix its `k` likeliest tokens.
    pub fn finish(mut self, beams: &mut [impl Frontier], goals: &[Goal], k: usize) -> Result<()> {
        for _ in 1..self.start.len() {
            let input = self.input(beams);
            for member in 0..self.members.len() {
                let (tape, _) = self.record(member, &input);
                self.infer(member, &tape)?;
            }
            for (beam, row) in beams.iter_mut().zip(input.first_row as u32..) {
                beam.live()[0].cache_rows.push(row);
            }
        }

        let config = self.members[0].model.config();
        let SpecialTokens { pad, bos, eos, sep, cls, unk } = config.special_tokens;
        // As in Marian, `<unk>` keeps its probability and is never picked.
        let mut banned: Vec<_> = [pad, bos, sep, cls].into_iter().chain(unk).collect();
        banned.retain(|&token| token != eos && (token as usize) < config.output_size());
        banned.sort_unstable();
        banned.dedup();
        // A translation has a token before its `<eos>`.
        banned.push(eos);
        loop {
            let input = self.input(beams);
            if input.words.is_empty() {
                return Ok(());
            }
            let asked: Vec<_> = beams.iter().flat_map(Frontier::asked).collect();
            let mut offers = self.offers(&input, k, &banned, &asked)?.into_iter();
            for (beam, goal) in beams.iter_mut().zip(goals) {
                beam.advance(&mut offers);
                if !beam.live().is_empty() && !(goal.is_wanted)() {
                    beam.live().clear();
                }
            }
            banned.retain(|&token| token != eos);
        }
    }

    /// Gives each live prefix a row of the caches for its newest token.
    fn input(&mut self, beams: &mut [impl Frontier]) -> Input {
        let mut input = Input { first_row: self.cached_rows, ..Input::default() };
        for beam in beams {
            input.live.push(beam.live().len());
            for prefix in beam.live() {
                let (start, position) = (input.prefix_rows.len() as u32, prefix.cache_rows.len());
                input.prefix_rows.extend_from_slice(&prefix.cache_rows);
                input.prefix_rows.push(self.cached_rows as u32);
                input.prefixes.push([start, input.prefix_rows.len() as u32]);
                input.words.push(*prefix.tokens.last().unwrap_or_else(|| &self.start[position]));
                input.positions.push(position as u32);
                self.cached_rows += 1;
            }
        }
        input
    }

    /// Records one member's step, up to the decoder's top state for each row.
    fn record(&self, member: usize, input: &Input) -> (Tape, Value) {
        let (model, Cached { source, cache, .. }) =
            (self.members[member].model, &self.cached[member]);
        let mut tape = Tape::without_dropout();
        let prefix = tape.scattered_spans(input.prefixes.clone(), input.prefix_rows.clone());
        let sees = source.visible(&mut tape, prefix, &input.live);
        let (words, positions, row) =
            (input.words.clone(), input.positions.clone(), input.first_row);
        let states = model.next_target_states(&mut tape, words, positions, sees, cache, row);
        (tape, states)
    }

    fn infer(&mut self, member: usize, tape: &Tape) -> Result<Inference> {
        (self.members[member].infer)(&self.cached[member].memory, tape)
    }

    /// Scores, for each row, its likeliest tokens that are not `banned` and those that it `asked`.
    fn offers(
        &mut self,
        input: &Input,
        k: usize,
        banned: &[u32],
        asked: &[Vec<u32>],
    ) -> Result<Vec<Offer>> {
        let members = self.members.len();
        let proposals = if members > 1 { k + FURTHER_PROPOSALS } else { k };
        // The kernels can ban only the first tokens. The others are passed over here.
        let (early, late): (Vec<u32>, Vec<u32>) =
            banned.iter().partition(|&&token| token < MAX_BANNED);
        let (mut tape, states) = self.record(0, input);
        let model = self.members[0].model;
        let proposals = (proposals + late.len()).min(model.config().output_size() - early.len());
        tape.top_k_asking(states, model.output, proposals, &early, asked);
        let first = self.infer(0, &tape)?;

        let mut answers = first.asked.into_iter();
        let rows =
            first.candidates.chunks_exact(proposals).zip(asked).zip(input.first_row as u32..);
        let mut offers: Vec<_> = rows
            .map(|((likeliest, asked), cache_row)| Offer {
                likeliest: likeliest
                    .iter()
                    .filter(|it| !late.contains(&it.token))
                    .copied()
                    .collect(),
                asked: iter::zip(asked, &mut answers)
                    .map(|(&token, log_probability)| Candidate { token, log_probability })
                    .collect(),
                cache_row,
            })
            .collect();
        // Weights that overflow give NaN, which ranks nothing.
        let is_ranked = |candidate: &Candidate| !candidate.log_probability.is_nan();
        offers.iter_mut().for_each(|offer| offer.likeliest.retain(is_ranked));
        if members > 1 {
            self.average(input, &mut offers)?;
        }
        for Offer { likeliest, asked, .. } in &mut offers {
            likeliest.retain(is_ranked);
            likeliest.sort_by(|a, b| b.log_probability.total_cmp(&a.log_probability));
            likeliest.truncate(k);
            asked.retain(is_ranked);
        }
        Ok(offers)
    }

    /// Replaces the first member's log-probabilities by the means of all the members'.
    fn average(&mut self, input: &Input, offers: &mut [Offer]) -> Result<()> {
        let tokens = |offer: &Offer| {
            offer.likeliest.iter().chain(&offer.asked).map(|candidate| candidate.token).collect()
        };
        let asked: Vec<Vec<_>> = offers.iter().map(tokens).collect();
        let mut candidates: Vec<_> = (offers.iter_mut())
            .flat_map(|offer| offer.likeliest.iter_mut().chain(&mut offer.asked))
            .collect();
        for member in 1..self.members.len() {
            let (mut tape, states) = self.record(member, input);
            tape.top_k_asking(states, self.members[member].model.output, 1, &[], &asked);
            for (candidate, own) in candidates.iter_mut().zip(self.infer(member, &tape)?.asked) {
                candidate.log_probability += own;
            }
        }
        let members = self.members.len() as f32;
        candidates.into_iter().for_each(|candidate| candidate.log_probability /= members);
        Ok(())
    }
}
