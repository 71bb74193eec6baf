use std::collections::{BTreeMap, BTreeSet};

use mmt_dialogue::synthetic::pronoun_accuracy;
use mmt_dialogue::{Dialogue, Turn, read};
use serde_json::json;

use crate::source;

fn generate(kind: &str, seed: u64, dialogues: usize) -> Vec<Dialogue> {
    let written =
        json!({"format": "synthetic", "kind": kind, "seed": seed, "dialogues": dialogues});
    read(&source(".".as_ref(), written)).unwrap()
}

/// The place in `words` of the one that the turn's German has.
fn gender(turn: &Turn, words: [&str; 3]) -> Option<usize> {
    let german = if turn.language == "de" { &turn.text } else { turn.translation.as_ref()? };
    words.iter().position(|word| german.split(' ').any(|other| other == *word))
}

#[test]
fn most_turns_have_a_pronoun_for_a_noun_within_three_turns() {
    let (mut pronouns, mut all) = (0, 0);
    for Dialogue { turns, .. } in generate("chats", 0, 500) {
        all += turns.len();
        for (place, turn) in turns.iter().enumerate() {
            let Some(pronoun) = gender(turn, ["er", "sie", "es"]) else { continue };
            let mut context = turns[..place].iter().rev().take(3);
            assert_eq!(context.find_map(|turn| gender(turn, ["der", "die", "das"])), Some(pronoun));
            pronouns += 1;
        }
    }
    assert!(3 * pronouns > 2 * all, "{pronouns} of {all}");
}

#[test]
fn the_best_guess_without_context_is_at_chance() {
    let (train, test) = (generate("chats", 0, 10_000), generate("chats", 1, 1000));
    let mut votes: BTreeMap<_, BTreeMap<_, usize>> = BTreeMap::new();
    for (text, reference) in train.iter().flat_map(|dialogue| dialogue.spoken_in("en")) {
        *votes.entry(text).or_default().entry(reference.unwrap()).or_default() += 1;
    }
    let guess = |text| *votes[text].iter().max_by_key(|(_, votes)| **votes).unwrap().0;
    let turns = test.iter().flat_map(|dialogue| dialogue.spoken_in("en"));
    let (references, guesses): (Vec<_>, Vec<_>) =
        turns.map(|(text, reference)| (reference.unwrap(), guess(text))).unzip();

    let accuracy = pronoun_accuracy(&references, &guesses).unwrap();
    assert!((0.30..0.37).contains(&accuracy), "{accuracy}");
    assert_eq!(pronoun_accuracy(&references, &references), Some(1.0));
    assert_eq!(pronoun_accuracy(&["Ja, er kommt."], &["Ja, er sie es kommt."]), Some(0.0));
    assert_eq!(pronoun_accuracy(&references, &guesses[1..]), None);
}

#[test]
fn a_seed_names_its_own_dialogues() {
    assert_eq!(generate("chats", 1, 50), generate("chats", 1, 80)[..50]);
    let texts = |seed| -> BTreeSet<Vec<String>> {
        let texts = |dialogue: Dialogue| dialogue.turns.into_iter().map(|turn| turn.text).collect();
        generate("chats", seed, 1000).into_iter().map(texts).collect()
    };
    assert!(texts(0).is_disjoint(&texts(1)));
}

#[test]
fn pairs_have_all_the_words_of_chats() {
    let words = |kind| -> BTreeSet<String> {
        let turns = generate(kind, 0, 2000).into_iter().flat_map(|dialogue| dialogue.turns);
        let text: Vec<_> = turns.flat_map(|turn| [turn.text, turn.translation.unwrap()]).collect();
        text.join(" ").split(' ').map(String::from).collect()
    };
    assert_eq!(words("pairs"), words("chats"));
    assert!(generate("pairs", 0, 50).iter().all(|pair| pair.turns.len() == 1));
}
