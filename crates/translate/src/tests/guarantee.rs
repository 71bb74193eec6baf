//! The guarantee, on random messages. The checks here share no code with those of the search.

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const WORDS: [&str; 10] =
    ["the", "bag", "arrives", "on", "Thursday", "lamp", "is", "it", "please", "order"];
/// No span is part of another, and each number has only one form.
const SPANS: [&str; 12] = [
    "https://shop.example.com/track?id=88Q2",
    "www.example.org/help",
    "help.desk@example.net",
    "@parcel_team",
    "40077719325",
    "AB-7361-X",
    "{{first_name}}",
    "%s",
    "#NAME#",
    "👍🏽",
    ":-)",
    "`git pull`",
];
const TAGS: [[&str; 2]; 3] = [["<b>", "</b>"], ["<a href=\"/pay\">", "</a>"], ["<i>", "</i>"]];

/// Words and spans, with some runs of them inside the `tags`.
fn phrase(random: &mut ChaCha8Rng, tags: &[[&str; 2]]) -> String {
    let mut items = vec![WORDS.choose(random).unwrap().to_string()];
    for _ in 0..random.random_range(0..3) {
        let choices: &[_] = if random.random() { &SPANS } else { &WORDS };
        items.push(choices.choose(random).unwrap().to_string());
    }
    if let Some(([open, close], inner)) = tags.split_first().filter(|_| random.random_bool(0.4)) {
        items.push(format!("{open}{}{close}", phrase(random, inner)));
    }
    items.push(WORDS.choose(random).unwrap().to_string());
    items.join(" ")
}

fn message(random: &mut ChaCha8Rng) -> String {
    let mut text = phrase(random, &TAGS) + ".";
    if random.random_bool(0.4) {
        text += [" Thanks, ", "\n", "\n\n- "].choose(random).unwrap();
        text += &phrase(random, &TAGS);
    }
    text
}

fn is_well_nested(text: &str) -> bool {
    let mut open = Vec::new();
    for (at, _) in text.match_indices('<') {
        for [start, end] in TAGS {
            if text[at..].starts_with(start) {
                open.push(end);
            } else if text[at..].starts_with(end) && open.pop() != Some(end) {
                return false;
            }
        }
    }
    open.is_empty()
}

#[track_caller]
fn assert_undamaged(source: &str, output: &str) {
    for kept in SPANS.iter().chain(TAGS.as_flattened()).chain(&["\n", "\n- "]) {
        let counts = [source, output].map(|text| text.matches(kept).count());
        assert_eq!(counts[0], counts[1], "{kept:?} of {source:?} in {output:?}");
    }
    let digits = [source, output].map(|text| text.matches(|c: char| c.is_ascii_digit()).count());
    assert_eq!(digits[0], digits[1], "the digits of {source:?} in {output:?}");
    assert!(is_well_nested(output), "{source:?} gave {output:?}");
}

#[test]
fn every_span_comes_through_once_however_weak_the_model_and_in_any_batch() {
    let noisy = changed(|_, weights| {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        weights.iter_mut().for_each(|weight| *weight += random.random_range(-0.5..0.5));
    });
    let loads = [
        (load(&released("trained")), 80),
        (Load { mbr: 6, ensemble: vec![noisy.path().into()], ..load(&released("trained")) }, 8),
        (Load { beam: 1, ..load(noisy.path()) }, 30),
        (load(&released("imported")), 12),
    ];
    for ((load, count), seed) in loads.into_iter().zip(0..) {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let messages: Vec<_> = (0..count).map(|_| message(random)).collect();
        let request = |text: &String| Translate { alternatives: 2, ..english(text) };
        let mut translator = open(&load);
        let found = all(&mut translator, messages.iter().map(request));
        // A sentence for which the search finds nothing is copied, with no confidence. That takes a
        // vocabulary like that of `imported`, which has only two digits and so only two masks.
        let copied = found.iter().filter(|it| it.confidence == 0.0).count();
        let may_copy = load.model == released("imported");
        assert!(if may_copy { copied < count } else { copied == 0 }, "model {seed}: {found:?}");
        for (source, Translation { text, alternatives, .. }) in messages.iter().zip(&found) {
            assert_undamaged(source, text);
            alternatives.iter().for_each(|other| assert_undamaged(source, &other.text));
        }
        assert_eq!(one(&mut translator, request(&messages[3])), found[3]);
    }
}

#[test]
fn a_span_that_the_model_has_never_seen_stays_near_its_place() {
    let mut translator = open(&load(&released("trained")));
    let mut share_before = |span: &str, text: String| {
        let output = one(&mut translator, english(&text)).text;
        let (before, after) = output.split_once(span).unwrap();
        (before.len() as f32 / (before.len() + after.len()) as f32, output)
    };
    for span in SPANS {
        let early = share_before(span, format!("{span} the bag arrives on Thursday ."));
        let late = share_before(span, format!("the bag arrives on Thursday {span} ."));
        assert!(early.0 < 0.4 && late.0 > 0.6, "{early:?} and {late:?}");
    }
}

#[test]
fn a_translation_without_damage_is_the_same_without_protection() {
    let request = || english("the bag arrives on Thursday .");
    let [protected, plain] = [true, false]
        .map(|protect| one(&mut open(&Load { protect, ..load(&released("trained")) }), request()));
    assert_eq!(protected, plain);
    assert!(plain.text.contains("Donnerstag"), "{plain:?}");
}

#[test]
fn a_model_whose_weights_overflow_still_loses_no_span() {
    let broken = changed(|_, weights| weights.fill(f32::MAX));
    let source = "Please pay 40077719325 at <b>www.example.org/help</b> 👍🏽";
    let found = one(&mut open(&load(broken.path())), english(source));
    assert_eq!((found.text.as_str(), found.confidence), (source, 0.0));
    let mut warnings = crate::Warnings::default();
    warnings.count(&found);
    assert!(warnings.lines()[0].contains("untranslated"));
}

#[test]
fn a_requests_terms_win_over_those_that_were_loaded_and_bind_no_other_request() {
    let glossary = |json| serde_json::from_str(json).unwrap();
    let mut translator = open(&Load {
        glossary: glossary(r#"[{"en": "bag", "de": "Beutel"}, {"en": "Acme Cloud"}]"#),
        patterns: vec!["ticket_[a-z]+".parse().unwrap()],
        ..load(&released("trained"))
    });
    let request = english("the bag of Acme Cloud arrives with ticket_abc on Thursday .");
    let own =
        Translate { glossary: glossary(r#"[{"en": "bag", "de": "Sack"}]"#), ..request.clone() };
    let terms = ["Sack", "Beutel", "Acme Cloud", "ticket_abc"];
    let counts = |found: Translation| terms.map(|term| found.text.matches(term).count());
    let found: Vec<_> = all(&mut translator, [own, request]).into_iter().map(counts).collect();
    assert_eq!(found, [[1, 0, 1, 1], [0, 1, 1, 1]]);
}

#[test]
fn a_long_turn_keeps_its_lines_and_capitals_stay_capitals() {
    let mut translator = open(&Load { beam: 1, ..load(&released("trained")) });
    let list: String = (1..=80).map(|at| format!("{at}. The bag arrives on Thursday.\n")).collect();
    let requests = [list.as_str(), "The bag arrives on thursday.", "THE BAG ARRIVES ON THURSDAY."];
    let [list, plain, capitals] = &all(&mut translator, requests.map(english))[..] else {
        panic!()
    };
    assert_eq!(list.text.lines().count(), 80);
    for (line, at) in list.text.lines().zip(1..) {
        assert!(line.starts_with(&format!("{at}. ")) && line.contains("Donnerstag"), "{line}");
    }
    assert!(capitals.text.contains("DONNERSTAG"), "{capitals:?}");
    assert_eq!(capitals.text, plain.text.to_uppercase());
}
