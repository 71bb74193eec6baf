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
    /// There is one for each member.
    cached: Vec<Cached>,
    /// How many rows the steps have added to each cache.
    cached_rows: usize,
}

/// What one member's decoder reads in one step. Finished sentences have no rows, and so cost nothing.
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
        Ok(Self { members, cached, cached_rows: 0 })
    }

    /// Runs each goal's beam to its end, and offers each prefix its `k` likeliest tokens.
    pub fn finish(mut self, beams: &mut [impl Frontier], goals: &[Goal], k: usize) -> Result<()> {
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
            let inputs: Vec<_> = self.cached.iter().map(|it| self.input(it, beams)).collect();
            if inputs[0].words.is_empty() {
                return Ok(());
            }
            let asked: Vec<_> = beams.iter().flat_map(Frontier::asked).collect();
            let mut offers = self.offers(&inputs, k, &banned, &asked)?.into_iter();
            self.cached_rows += inputs[0].words.len();
            for (beam, goal) in beams.iter_mut().zip(goals) {
                beam.advance(&mut offers);
                if !beam.live().is_empty() && !(goal.is_wanted)() {
                    beam.live().clear();
                }
            }
            banned.retain(|&token| token != eos);
        }
    }

    /// Gives each live prefix a row of a member's cache for its newest token.
    fn input(&self, cached: &Cached, beams: &mut [impl Frontier]) -> Input {
        let first_row = cached.given_rows + self.cached_rows;
        let mut input = Input { first_row, ..Input::default() };
        for (beam, start) in beams.iter_mut().zip(&cached.starts) {
            input.live.push(beam.live().len());
            for prefix in beam.live() {
                let first = input.prefix_rows.len() as u32;
                let steps = prefix.cache_rows.iter().map(|row| cached.given_rows as u32 + row);
                input.prefix_rows.extend(start.rows.clone().chain(steps));
                input.positions.push(input.prefix_rows.len() as u32 - first);
                input.prefix_rows.push((first_row + input.words.len()) as u32);
                input.prefixes.push([first, input.prefix_rows.len() as u32]);
                input.words.push(prefix.tokens.last().copied().unwrap_or(start.last_word));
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
        inputs: &[Input],
        k: usize,
        banned: &[u32],
        asked: &[Vec<u32>],
    ) -> Result<Vec<Offer>> {
        let members = self.members.len();
        let proposals = if members > 1 { k + FURTHER_PROPOSALS } else { k };
        // The kernels can ban only the first tokens. The others are passed over here.
        let (early, late): (Vec<u32>, Vec<u32>) =
            banned.iter().partition(|&&token| token < MAX_BANNED);
        let (mut tape, states) = self.record(0, &inputs[0]);
        let model = self.members[0].model;
        let proposals = (proposals + late.len()).min(model.config().output_size() - early.len());
        tape.top_k_asking(states, model.output, proposals, &early, asked);
        let first = self.infer(0, &tape)?;

        let mut answers = first.asked.into_iter();
        let rows =
            first.candidates.chunks_exact(proposals).zip(asked).zip(self.cached_rows as u32..);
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
            self.average(inputs, &mut offers)?;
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
    fn average(&mut self, inputs: &[Input], offers: &mut [Offer]) -> Result<()> {
        let tokens = |offer: &Offer| {
            offer.likeliest.iter().chain(&offer.asked).map(|candidate| candidate.token).collect()
        };
        let asked: Vec<Vec<_>> = offers.iter().map(tokens).collect();
        let mut candidates: Vec<_> = (offers.iter_mut())
            .flat_map(|offer| offer.likeliest.iter_mut().chain(&mut offer.asked))
            .collect();
        for (member, input) in inputs.iter().enumerate().skip(1) {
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
