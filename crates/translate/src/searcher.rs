//! From rows of tokens to the candidates for their translations.

use std::f32::consts::LN_2;
use std::iter;

use mmt_model::{Ensemble, Goal, Hypothesis, Search};
use mmt_protect::{Checker, Sentence};
use mmt_spec::{MAX_ROW_TOKENS, Row};
use mmt_tokenizer::Tokenizer;

use crate::candidates::{Candidate, prefer_least_risk};
use crate::constraint::Requirements;
use crate::error::Result;
use crate::spelling::Spelling;

/// A translation whose last so many tokens have come before in it is going round in circles.
const LOOP_TOKENS: usize = 6;
/// A translation whose tokens have a lower mean log-probability than this, ln ½, is rambling.
const RAMBLING_BELOW: f32 = -LN_2;
/// A constrained beam shares its places among banks, so it has at least so many.
const CONSTRAINED_WIDTH: usize = 10;
/// No more parts than this wait for a constrained search, since each holds a large [`Checker`].
const MAX_WAITING: usize = 256;

pub(crate) struct Searcher<'a> {
    pub ensemble: Ensemble<'a>,
    pub tokenizer: &'a Tokenizer,
    pub search: Search,
    /// As [`mmt_translate_protocol::Load::mbr`].
    pub mbr: usize,
}

/// A turn, or a part of one, as a model reads it.
pub(crate) struct Part<'a> {
    pub row: Row<'a>,
    /// A protected part has its sentence, and the means to spell what that requires.
    pub protection: Option<(&'a Sentence, &'a Spelling)>,
    pub alternatives: usize,
    pub is_wanted: &'a dyn Fn() -> bool,
}

impl Part<'_> {
    /// Its source, which only a protected part keeps. For another, this is empty.
    pub fn text(&self) -> &str {
        self.protection.map_or("", |(sentence, _)| sentence.text())
    }

    /// The tokens that a translation is allowed at first.
    fn limit(&self) -> usize {
        2 * self.row.utterance.len() + 20
    }
}

impl Searcher<'_> {
    /// Gives at least one candidate for each part, with the chosen one first. Those of a protected
    /// part have their spans in place of their masks.
    ///
    /// A part is searched under its constraint only if the model's own choice breaks it. So
    /// protection changes no translation that was undamaged, and costs those no time.
    pub fn candidates(&mut self, parts: &[Part]) -> Result<Vec<Vec<Candidate>>> {
        let mut found: Vec<Vec<Candidate>> = Vec::new();
        let (mut places, mut goals, mut constraints) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (part, best)) in parts.iter().zip(self.search_freely(parts)?).enumerate() {
            let is_wanted = (part.is_wanted)();
            let candidates = if is_wanted { self.decode(&best) } else { Vec::new() };
            let protection = part.protection.filter(|_| is_wanted);
            let free = candidates.first();
            match protection.map(|(sentence, spelling)| (sentence.checker(), spelling)) {
                Some((checker, spelling)) if !free.is_some_and(|it| checker.accepts(&it.text)) => {
                    let free = free.filter(|free| !free.is_cut_off);
                    // Each byte that is required may take a token of its own.
                    let required = checker.progress(b"").map_or(0, |progress| progress.missing);
                    let limit = part.limit().max(free.map_or(0, |free| 2 * free.tokens)) + required;
                    let (tokenizer, expected_bytes) =
                        (self.tokenizer, expected_bytes(&checker, free));
                    places.push(at);
                    goals.push(self.goal(part, limit));
                    constraints.push(Requirements { checker, tokenizer, spelling, expected_bytes });
                    found.push(Vec::new());
                }
                other => found.push(self.choose(candidates, other.as_ref().map(|it| &it.0))),
            }
            if places.len() == MAX_WAITING || at + 1 == parts.len() {
                let width = CONSTRAINED_WIDTH.max(self.search.beam);
                let searched = self.ensemble.search_constrained(&goals, &constraints, width)?;
                for ((at, best), it) in places.drain(..).zip(searched).zip(constraints.drain(..)) {
                    let is_wanted = (parts[at].is_wanted)();
                    let candidates = if is_wanted { self.decode(&best) } else { Vec::new() };
                    found[at] = self.choose(candidates, Some(&it.checker));
                }
                goals.clear();
            }
        }
        Ok(found)
    }

    /// Keeps the candidates that `checker` accepts, as the user is to see them, the chosen one first.
    fn choose(&self, mut candidates: Vec<Candidate>, checker: Option<&Checker>) -> Vec<Candidate> {
        candidates.retain(|candidate| checker.is_none_or(|it| it.accepts(&candidate.text)));
        if candidates.is_empty() {
            // This is restored to the untranslated sentence, which at least has all its spans.
            candidates.push(Candidate::unlikely(""));
        }
        let voters = self.mbr.min(candidates.len());
        prefer_least_risk(&mut candidates[..voters]);
        if let Some(checker) = checker {
            candidates.iter_mut().for_each(|it| it.text = checker.restore(&it.text));
        }
        candidates
    }

    /// The search first allows a translation twice its source's tokens and 20 more. Some need more
    /// than that, above all into a script that the vocabulary spells in bytes. So a translation
    /// that reaches its limit is searched again with twice the room, until it ends. If it only
    /// repeats itself or rambles, as a weak model's does, or fills a row, the first one stays.
    fn search_freely(&mut self, parts: &[Part]) -> Result<Vec<Vec<Hypothesis>>> {
        let search = Search { beam: self.search.beam.max(self.mbr), ..self.search };
        let mut found = vec![Vec::new(); parts.len()];
        let mut open: Vec<usize> = (0..parts.len()).collect();
        for factor in iter::successors(Some(1), |factor| Some(2 * factor)) {
            let limit = |at: usize| factor * parts[at].limit();
            let goals: Vec<_> = open.iter().map(|&at| self.goal(&parts[at], limit(at))).collect();
            let searched = self.ensemble.search(&goals, search)?;
            for (at, hypotheses) in std::mem::take(&mut open).into_iter().zip(searched) {
                let Some(best) = hypotheses.first() else { continue };
                let is_sure = best.log_probability >= RAMBLING_BELOW * best.tokens.len() as f32;
                let has_room = limit(at) < MAX_ROW_TOKENS;
                if best.is_cut_off && is_sure && has_room && !is_looping(&best.tokens) {
                    open.push(at);
                }
                if factor == 1 || (is_sure && !best.is_cut_off) {
                    found[at] = hypotheses;
                }
            }
            if open.is_empty() {
                break;
            }
        }
        Ok(found)
    }

    fn goal<'p>(&self, part: &'p Part, limit: usize) -> Goal<'p> {
        // Some hypotheses will spell the same text, or break the sentence's constraint.
        let hypotheses = self.mbr.max(1 + 2 * part.alternatives);
        Goal { row: &part.row, limit, hypotheses, is_wanted: part.is_wanted }
    }

    fn decode(&self, hypotheses: &[Hypothesis]) -> Vec<Candidate> {
        let decode = |found: &Hypothesis| Candidate {
            text: self.tokenizer.decode_line(&found.tokens),
            ids: found.tokens.clone(),
            log_probability: found.log_probability,
            tokens: found.tokens.len() + usize::from(!found.is_cut_off),
            score: found.score,
            is_cut_off: found.is_cut_off,
        };
        hypotheses.iter().map(decode).collect()
    }
}

/// The length of what the model wrote by itself, with what that lacks. No pair of scripts differs
/// by much more than three times in bytes, so anything past that is the model's fault.
fn expected_bytes(checker: &Checker, free: Option<&Candidate>) -> f32 {
    let source = checker.sentence().text().len().max(1) as f32;
    free.map_or(source, |Candidate { text, .. }| {
        let lacking = checker.progress(text.as_bytes()).map_or(0, |progress| progress.missing);
        ((text.len() + lacking) as f32).clamp(source / 3.0, source * 3.0)
    })
}

fn is_looping(tokens: &[u32]) -> bool {
    let mut runs = tokens.windows(LOOP_TOKENS);
    runs.next_back().is_some_and(|last| runs.any(|earlier| earlier == last))
}
