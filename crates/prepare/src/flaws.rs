//! Finds the usual faults of pairs that were crawled from the web.

use mmt_dialogue::{Dialogue, words};
use mmt_language::{Writing, detection};
use mmt_spec::{Clean, Languages};
use rayon::prelude::*;

/// Why a turn's two sides are unlikely to translate each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    Copy,
    LengthRatio,
    WrongLanguage,
}

/// The flaw of each turn of the dialogues, in order. It is empty if `clean` looks for none.
pub(crate) fn find(dialogues: &[Dialogue], clean: &Clean, job: &Languages) -> Vec<Option<Flaw>> {
    if !clean.drops_copies() && clean.ratio_limit().is_none() && !clean.checks_language() {
        return Vec::new();
    }
    let languages = [job.source.as_str(), &job.target];
    let writings = languages.map(mmt_language::writing);
    let turns = Vec::from_iter(dialogues.iter().flat_map(|dialogue| &dialogue.turns));
    turns.par_iter().map(|turn| of(turn.sides(&job.source), clean, languages, writings)).collect()
}

fn of(
    sides: [&str; 2],
    clean: &Clean,
    languages: [&str; 2],
    writings: [Writing; 2],
) -> Option<Flaw> {
    let is_lopsided = |most: f64| {
        let [one, other] = [0, 1].map(|side| words::count(sides[side], writings[side]) as f64);
        one.max(other) > most * one.min(other)
    };
    let is_foreign = |side: usize| {
        let (own, other) = (languages[side], languages[1 - side]);
        !mmt_language::same(detection::source(sides[side], &[own], other).language, own)
    };
    if sides.contains(&"") {
        None
    } else if clean.drops_copies() && letters(sides[0]).eq(letters(sides[1])) {
        Some(Flaw::Copy)
    } else if clean.ratio_limit().is_some_and(is_lopsided) {
        Some(Flaw::LengthRatio)
    } else {
        (clean.checks_language() && (0..2).any(is_foreign)).then_some(Flaw::WrongLanguage)
    }
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase)
}
