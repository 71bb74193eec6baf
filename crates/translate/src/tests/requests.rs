//! Directions, ensembles, details and cancelling.

use std::cell::{Cell, RefCell};

use super::*;
use crate::Error;
use crate::protocol::{MAX_ALTERNATIVES, Refusal, Turns};

const BAG: &str = "the bag arrives on Thursday .";

#[test]
fn a_two_way_model_does_what_it_does_beside_a_reverse_model_of_the_same_weights() {
    let two_way = changed(|config, _| config.both_directions = true);
    let reverse = changed(|config, _| config.languages = config.languages.reversed());
    let pair = Load { reverse_model: Some(reverse.path().into()), ..load(&released("trained")) };
    let turns = [("en", BAG), ("de", "die Lampe kommt"), ("en", "hey, is it a lamp")];
    let [alone, paired] = [load(two_way.path()), pair].map(|load| {
        let (mut translator, loaded) = ChatTranslator::load(&load).unwrap();
        assert_eq!((loaded.directions.len(), loaded.supplied_turns), (2, 2));
        let other_party = Translate { turns: Turns::InTarget, ..chat(&turns) };
        let last = Translate { shows_context: true, ..chat(&turns) };
        all(&mut translator, [chat(&turns[..2]), other_party, last])
    });
    assert_eq!(alone, paired);
    assert_eq!((alone[0].turn, &alone[0]), (1, &alone[1]));
    assert!(!alone[2].missing_context && alone[2].context.len() == 2 && alone[2].context[0] == BAG);

    let answers =
        open(&load(&released("trained"))).translate(vec![chat(&turns[..2]), chat(&turns)]);
    let [Err(Refusal::BadInput(_)), Ok(found)] = &answers.unwrap()[..] else { panic!() };
    assert!(found[0].missing_context && found[0].context.is_empty());
}

#[test]
fn a_sentence_has_the_earlier_ones_of_its_turn_as_context() {
    let mut translator = open(&load(&released("trained")));
    let (first, second) = ("Is the lamp here?", "It arrives on Thursday.");
    let requests = [
        english(&format!("{first}\n{second}")),
        english(first),
        chat(&[("en", first), ("en", second)]),
    ];
    let [whole, first, second] = &all(&mut translator, requests)[..] else { panic!() };
    assert_eq!(whole.text, format!("{}\n{}", first.text, second.text));
    // The confidences weigh in by their tokens, whose numbers can be worked out from them.
    let share =
        (whole.confidence / first.confidence).ln() / (second.confidence / first.confidence).ln();
    assert!((0.2..0.8).contains(&share), "{whole:?} {first:?} {second:?}");
}

#[test]
fn confidence_falls_where_the_model_is_lost_and_alternatives_change_nothing() {
    let mut translator = open(&load(&released("trained")));
    let detailed = Translate { alternatives: 2, ..english(BAG) };
    let requests =
        [english(BAG), detailed, english("Track it at www.example.org/help"), english("?!")];
    let [plain, detailed, lost, marks] = &all(&mut translator, requests)[..] else { panic!() };
    assert!(0.0 < lost.confidence && lost.confidence < plain.confidence && plain.confidence < 1.0);
    assert_eq!((marks.text.as_str(), marks.confidence), ("?!", 1.0));
    assert_eq!(detailed.alternatives.len(), 2);
    assert_eq!(Translation { alternatives: Vec::new(), ..detailed.clone() }, *plain);
}

#[test]
fn an_ensemble_takes_only_models_of_its_vocabulary_and_direction() {
    let with = |other: &Path| Load { ensemble: vec![other.into()], ..load(&released("trained")) };
    let alone = one(&mut open(&load(&released("trained"))), english(BAG));
    assert_eq!(one(&mut open(&with(&released("trained"))), english(BAG)), alone);
    // A model that finds all tokens equally likely lowers the confidence.
    let undecided = changed(|_, weights| weights.fill(0.0));
    let doubted = one(&mut open(&with(undecided.path())), english(BAG));
    assert!(doubted.confidence < alone.confidence / 2.0);

    let reverse = changed(|config, _| config.languages = config.languages.reversed());
    for (other, cause) in [(reverse.path(), "de to en"), (&released("imported"), "vocabulary")] {
        let Err(Error::Invalid(problem)) = ChatTranslator::load(&with(other)) else { panic!() };
        assert!(problem.contains(cause) && problem.contains(other.to_str().unwrap()), "{problem}");
    }
}

#[test]
fn a_request_that_is_cancelled_or_wrong_takes_no_other_with_it() {
    let mut translator = open(&Load { protect: false, ..load(&released("trained")) });
    let alone = one(&mut translator, english(BAG));
    let glossary = serde_json::from_str(r#"[{"en": "bag"}]"#).unwrap();
    let requests = vec![
        english(BAG),
        english(BAG),
        Translate { alternatives: MAX_ALTERNATIVES + 1, ..english(BAG) },
        Translate { glossary, ..english(BAG) },
    ];
    let asked = Cell::new(0);
    let is_wanted = |place| place > 0 || asked.replace(asked.get() + 1) < 5;
    let answers = translator.translate_while(requests, &is_wanted).unwrap();
    assert_eq!(answers[..2], [Err(Refusal::Cancelled), Ok(vec![alone])]);
    assert!(answers[2..].iter().all(|answer| matches!(answer, Err(Refusal::BadInput(_)))));
}

#[test]
fn a_request_may_be_translated_at_any_step_of_another() {
    let mut translator = open(&load(&released("trained")));
    let long = || english("The lamp is at www.example.org/help. It arrives on Thursday.");
    let expected = all(&mut translator, [english(BAG), long()]);
    let mut translators = translator.into_interleaved(2);
    let (mut outer, inner) = (translators.remove(1), RefCell::new(translators.remove(0)));
    let interruptions = Cell::new(0);
    let interrupt = |_| {
        if interruptions.replace(interruptions.get() + 1) % 5 == 0 {
            assert_eq!(one(&mut inner.borrow_mut(), english(BAG)), expected[0]);
        }
        true
    };
    let answers = outer.translate_while(vec![long()], &interrupt).unwrap();
    assert_eq!(answers, [Ok(expected[1..].to_vec())]);
    assert!(interruptions.get() > 20);
}
