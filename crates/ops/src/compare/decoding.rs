//! The operations that only a decoder uses.

use std::collections::BTreeSet;

use super::EnginePair;
use super::distance::{self, unless, worst};
use super::fixture::{BANNED, VOCABULARY};
use crate::{Candidate, Memory, Projection, RelativePositions, Result, Tape};

const BEAMS: usize = 5;
const OFFERED: usize = 8;

impl EnginePair {
    pub(super) fn top_k(&mut self) -> Result<f32> {
        let (f, mut tape) = (&mut self.fixture, Tape::without_dropout());
        let states = f.states(&mut tape, &f.sources.clone());
        let (output, mut ranking, mut ties) = (f.output(), tape.clone(), tape.clone());

        // Rounding may swap close tokens, so each is looked up in the reference's whole ranking.
        let allowed = VOCABULARY - BANNED.len();
        // Some rows ask for no token, and others for more than a warp has threads.
        let asked: Vec<_> =
            (0..states.rows).map(|row| f.ids([0, 3, 40][row % 3], VOCABULARY)).collect();
        tape.top_k_asking(states, output, OFFERED, &BANNED, &asked);
        ranking.top_k_asking(states, output, allowed, &BANNED, &asked);
        let (found, expected) = (self.tested.infer(&tape)?, self.reference.infer(&ranking)?);
        let answers = distance::lists(&found.asked, &expected.asked, |&a, &b| gap(a, b));
        let (found, rankings) = (found.candidates, expected.candidates);
        let found: Vec<_> = found.chunks(OFFERED).collect();
        let rankings: Vec<_> = rankings.chunks(allowed).collect();
        let ranked =
            distance::lists(&found, &rankings, |found, ranking| rank_error(found, ranking));

        // These logits are the bias exactly, so their ties must be broken exactly.
        let bias_only = Projection { weight: f.params.zeros, bias: Some(f.params.tied_bias) };
        ties.top_k(states, bias_only, OFFERED, &BANNED);
        ties.top_k(states, bias_only, 1, &[]);
        let [found, expected] = self.both(|engine| engine.infer(&ties))?;
        let tied = distance::lists(&found.candidates, &expected.candidates, |found, expected| {
            let error = distance::numbers(found.log_probability, expected.log_probability);
            worst([error, unless(found.token == expected.token)])
        });
        Ok(worst([ranked, answers, tied]))
    }

    /// Stores a source and attends to it, then decodes a few steps with beams that change parents.
    pub(super) fn cached_attention(&mut self) -> Result<f32> {
        const STEPS: usize = 4;
        let f = &mut self.fixture;
        let (width, source_rows) = (f.layout.width(), f.sources[5].end as usize);
        let mut memory = Memory::default();
        let (source, cache) =
            (memory.add(source_rows, 2 * width), memory.add(STEPS * BEAMS, 2 * width));

        let mut tape = Tape::without_dropout();
        let states = f.states(&mut tape, &f.sources.clone());
        let pairs = tape.linear(states, f.projections(1..3));
        tape.store(pairs, source, 0);
        let mut tapes = vec![tape];

        let mut histories = vec![Vec::new(); BEAMS];
        for step in 0..STEPS {
            let parents = f.ids(BEAMS, BEAMS).into_iter().zip((step * BEAMS) as u32..);
            let extend =
                |(parent, row): (u32, u32)| [&histories[parent as usize][..], &[row]].concat();
            histories = parents.map(extend).collect();

            let mut tape = Tape::without_dropout();
            let states = tape.embed(f.embedding(BEAMS), 0.0);
            let query = tape.linear(states, f.projections(0..1)).into();
            let pairs = tape.linear(states, f.projections(1..3));
            tape.store(pairs, cache, step * BEAMS);
            let own =
                (0..BEAMS).map(|beam| [beam, beam + 1].map(|edge| (edge * (step + 1)) as u32));
            let shared =
                [0, 0, 2, 2, 5].map(|index| [f.sources[index].start, f.sources[index].end]);
            let scattered = tape.scattered_spans(own.collect(), histories.concat());
            let bias = tape.position_bias(RelativePositions {
                table: f.params.buckets,
                two_sided: false,
                max_distance: 128,
                queries: vec![step as u32; BEAMS],
                keys: (0..BEAMS).flat_map(|_| 0..=step as u32).collect(),
            });
            let shared = tape.spans(shared.to_vec());
            for (cached, spans, bias) in [(cache, scattered, Some(bias)), (source, shared, None)] {
                let [key, value] = tape.recall(cached).split();
                let mixed = tape.attend_biased(f.attention([query, key, value], spans), bias, 0.0);
                tape.export(mixed);
            }
            tapes.push(tape);
        }

        self.both(|engine| engine.reserve(&memory))?;
        Ok(worst(tapes.iter().map(|tape| self.values(tape)).collect::<Result<Vec<_>>>()?))
    }
}

/// Each candidate must have its own token's probability, and that of its rank.
fn rank_error(found: &[Candidate], ranking: &[Candidate]) -> f32 {
    let distinct = found.iter().map(|found| found.token).collect::<BTreeSet<_>>().len() == OFFERED;
    let sorted = found.is_sorted_by(|a, b| a.log_probability >= b.log_probability);
    let gap = |a: &Candidate, b: &Candidate| gap(a.log_probability, b.log_probability);
    let errors = found.iter().zip(ranking).flat_map(|(found, of_rank)| {
        let of_token = ranking.iter().find(|allowed| allowed.token == found.token);
        [of_token.map_or(f32::INFINITY, |of_token| gap(found, of_token)), gap(found, of_rank)]
    });
    worst(errors.chain([unless(distinct && sorted)]))
}

/// A logit's error does not shrink as its probability nears 1, so all share one scale.
fn gap(found: f32, expected: f32) -> f32 {
    (found - expected).abs() / (VOCABULARY as f32).ln()
}
