//! Makes training pairs look as protected sentences do.

use std::ops::Range;

use mmt_dialogue::random::below;
use unicode_segmentation::UnicodeSegmentation;

use crate::masks::Masks;
use crate::span::{Kind, Span};
use crate::text::{joins, stands_alone};

/// Most corpora have few links and no markup. So in one of this many pairs without any, a word that
/// both sides share is masked, and in another it is put in brackets.
const PRACTICE_EVERY: usize = 12;

type Edit = (Range<usize>, String);

/// Gives a pair as a model sees it under a glossary: the source has the target's words in place of
/// its own. `terms` holds where each term stands in the source and in the target.
pub fn mark_terms(
    source: &str,
    target: &str,
    terms: &[(Range<usize>, Range<usize>)],
) -> [String; 2] {
    let edits = terms.iter().map(|(own, other)| (own.clone(), target[other.clone()].to_owned()));
    [apply(source, edits.collect()), target.into()]
}

/// See [`crate::Protector::mask_pair`]. `spans` are those of the two `texts`.
pub(crate) fn mask_pair(
    texts: [&str; 2],
    spans: [Vec<Span>; 2],
    knows: &dyn Fn(char) -> bool,
    seed: u64,
) -> Option<[String; 2]> {
    let [source, target] = texts;
    let mut masks = Masks::new(&texts.join(" "), knows);
    let mut unmatched: Vec<_> = spans[1].iter().collect();
    let mut closings = Vec::new();
    let mut edits = [Vec::new(), Vec::new()];
    for span in spans[0].iter().filter(|span| span.kind.is_always_masked()) {
        let is_same = |other: &&Span| target[other.range.clone()] == source[span.range.clone()];
        let Some(other) = unmatched.iter().position(is_same) else { continue };
        let closing = closings.iter().position(|(pair, _)| span.kind == Kind::Close(*pair));
        let mask = match (&span.kind, closing) {
            (_, Some(at)) => closings.swap_remove(at).1,
            (&Kind::Open(pair), _) if spans[0].iter().any(|it| it.kind == Kind::Close(pair)) => {
                let [opening, closing] = masks.pair();
                closings.push((pair, closing));
                opening
            }
            _ => masks.single(),
        };
        edits[0].push((span.range.clone(), mask.clone()));
        edits[1].push((unmatched.remove(other).range.clone(), mask));
    }

    let draw = below(PRACTICE_EVERY, seed, 0);
    if edits[0].is_empty() && draw < 2 {
        let shared = shared_words(texts, &spans);
        let ranges = shared.get(below(shared.len(), seed, 1))?;
        let practice = if draw == 0 {
            masks.single()
        } else {
            let [opening, closing] = masks.pair();
            let space = if opening.starts_with(joins) { " " } else { "" };
            [&opening, &source[ranges[0].clone()], &closing].join(space)
        };
        edits = ranges.clone().map(|range| vec![(range, practice.clone())]);
    }
    let [own, other] = edits;
    (!own.is_empty()).then(|| [apply(source, own), apply(target, other)])
}

/// Where each name or code stands that both texts have exactly once.
fn shared_words([source, target]: [&str; 2], spans: &[Vec<Span>; 2]) -> Vec<[Range<usize>; 2]> {
    let codes = spans[0].iter().filter(|span| span.kind == Kind::Code).map(|it| it.range.clone());
    let words = source.unicode_word_indices().skip(1);
    let names = words.filter(|(_, word)| word.len() > 2 && word.starts_with(char::is_uppercase));
    let names = names.map(|(start, word)| start..start + word.len());
    let only_place = |side: usize, word: &str| {
        let text = [source, target][side];
        let mut places = text.match_indices(word).map(|(start, _)| start..start + word.len());
        let place =
            places.next().filter(|place| places.next().is_none() && stands_alone(text, place))?;
        let cuts = |it: &Span| {
            it.range != place && it.range.start < place.end && place.start < it.range.end
        };
        (!spans[side].iter().any(cuts)).then_some(place)
    };
    let words = codes.chain(names).map(|range| &source[range]);
    words.filter_map(|word| Some([only_place(0, word)?, only_place(1, word)?])).collect()
}

/// Replaces stretches of `text` that do not overlap, and keeps words from running together.
fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut edited, mut from) = (String::new(), 0);
    let mut push = |part: &str| {
        if edited.ends_with(joins) && part.starts_with(joins) {
            edited.push(' ');
        }
        edited.push_str(part);
    };
    for (range, new) in edits {
        push(&text[from..range.start]);
        push(&new);
        from = range.end;
    }
    push(&text[from..]);
    edited
}
