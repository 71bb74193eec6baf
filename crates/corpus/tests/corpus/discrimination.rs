use std::collections::BTreeSet;

use mmt_corpus::{Batch, Corpus, Discrimination, Sampler, Sampling, held_out};
use mmt_dialogue::Side;
use mmt_spec::{Head, Objective, Sides};

use crate::{assert_refused, byte_tokenizer, corpus, dialogue, sampling, show};

const UD: Objective = Objective::Utterance { sides: Sides::Both, head: Head::Linear };
const SD: Objective = Objective::Speaker { sides: Sides::Both, head: Head::Linear };
const SPEAKERS: &str = "ABABBCABA";

/// Dialogues of three speakers, in which a turn's text is `corpus language dialogue place padding`.
fn chats(name: &str) -> Corpus {
    let chat = |chat: usize| {
        let turns = SPEAKERS.chars().enumerate().map(|(place, speaker)| {
            let padding = "x".repeat(1 + (chat * 5 + place * 3) % 11);
            format!(
                "{speaker}:en:{name} en {chat} {place} {padding}:{name} de {chat} {place} {padding}"
            )
        });
        dialogue(&turns.collect::<Vec<_>>())
    };
    corpus(&(0..100).map(chat).collect::<Vec<_>>())
}

/// The speaker ids of the three turns before that place in one of the [`chats`].
fn speaker_ids(place: &str) -> Vec<bool> {
    let (before, after) = SPEAKERS.split_at(place.parse().unwrap());
    before.chars().rev().take(3).map(|speaker| !after.starts_with(speaker)).collect()
}

fn batch(sampler: &Sampler, step: u64, shard: usize) -> Vec<Discrimination<'_>> {
    let Batch::Discrimination(samples) = sampler.batch(step, shard) else { panic!("translations") };
    samples
}

fn epoch(sampler: &Sampler, epoch: u64) -> Vec<Discrimination<'_>> {
    let steps = sampler.steps_per_epoch();
    (epoch * steps + 1..=(epoch + 1) * steps).flat_map(|step| batch(sampler, step, 0)).collect()
}

#[test]
fn sides_share_the_budget_and_half_of_each_is_positive() {
    for (objective, budget, shards) in
        [(UD, 1000, 3), (SD, 1000, 3), (UD, 200, 2), (SD, 200, 1), (UD, 99_999, 8)]
    {
        let sampler = Sampler::new(&sampling(objective, budget, shards), &[chats("p")]).unwrap();
        for step in 1..=2 * sampler.steps_per_epoch() {
            let batches: Vec<_> = (0..shards).map(|shard| batch(&sampler, step, shard)).collect();
            for side in [Side::Source, Side::Target] {
                let mut labels = [0, 0];
                for batch in &batches {
                    let samples = batch.iter().filter(|sample| sample.side == side);
                    assert!(
                        samples.clone().map(|sample| sample.row.tokens()).sum::<usize>()
                            <= budget / 2
                    );
                    samples.for_each(|sample| labels[usize::from(sample.positive)] += 1);
                }
                assert!(labels[0] > 0 && labels[0] == labels[1]);
                assert_eq!(sampler.totals(step).samples[side.index()], 2 * labels[0]);
            }
        }
    }
}

#[test]
fn a_ud_negative_is_a_later_turn_of_another_dialogue_in_the_same_place() {
    let tokenizer = byte_tokenizer();
    let objective = Objective::Utterance { sides: Sides::Target, head: Head::Linear };
    let sampler = Sampler::new(&sampling(objective, 2000, 1), &[chats("p"), chats("q")]).unwrap();
    let drawn = [0, 1].map(|number| {
        let mut drawn = BTreeSet::new();
        for pair in epoch(&sampler, number).chunks(2) {
            assert!(pair[0].positive && !pair[1].positive);
            assert_eq!(pair[0].row.context, pair[1].row.context);
            let texts = [0, 1].map(|index| tokenizer.decode(pair[index].row.utterance));
            let [real, decoy] = texts.each_ref().map(|text| text.split(' ').collect::<Vec<_>>());
            assert!(real[..2] == decoy[..2] && real[1] == "de", "{texts:?}");
            assert!(real[2] != decoy[2] && decoy[3] != "0", "{texts:?}");
            assert_eq!(speaker_ids(real[3]), speaker_ids(decoy[3]), "{texts:?}");
            drawn.insert(texts);
        }
        assert_eq!(drawn.iter().map(|[real, _]| real).collect::<BTreeSet<_>>().len(), 2 * 100 * 8);
        drawn
    });
    assert!(drawn[0].intersection(&drawn[1]).count() < drawn[0].len() / 4);
}

#[test]
fn a_ud_negative_differs_in_text_however_rare_that_is() {
    let mut dialogues = vec![dialogue(&["A:en:hi:", "B:en:ok:"]); 200];
    dialogues.push(dialogue(&["A:en:hi:", "B:en:no:"]));
    let (chats, tokenizer) = ([corpus(&dialogues)], byte_tokenizer());
    let samples = held_out(&chats, UD, 3);
    let shown: Vec<_> = samples.iter().map(|sample| show(&sample.row, &tokenizer)).collect();
    assert_eq!(shown, [["*hi|ok", "*hi|no"].repeat(200), vec!["*hi|no", "*hi|ok"]].concat());
}

#[test]
fn sd_contexts_are_as_many_turns_of_one_speaker_with_no_ids() {
    let turns =
        ["A:en:a1:", "A:en:a2:", "B:en:b1:", "A:en:a3:", "B:en:b2:", "B:en:b3:", "A:en:a4:"];
    let (chats, tokenizer) = ([corpus(&[dialogue(&turns)])], byte_tokenizer());
    let show =
        |sample: &Discrimination| format!("{} {}", show(&sample.row, &tokenizer), sample.positive);
    let expected = [
        ["a2|a3 true", "b1|a3 false"],
        ["b1|b2 true", "a3|b2 false"],
        ["b1|b2|b3 true", "a2|a3|b3 false"],
        ["a2|a3|a4 true", "b2|b3|a4 false"],
    ];
    assert_eq!(held_out(&chats, SD, 2).iter().map(show).collect::<Vec<_>>(), expected.concat());
}

#[test]
fn an_sd_negative_comes_from_any_one_of_the_others() {
    let chats = [corpus(&vec![dialogue(&["A:en:a:", "B:en:b:", "C:en:c:", "A:en:a:"]); 30])];
    let (samples, tokenizer) = (held_out(&chats, SD, 3), byte_tokenizer());
    let negatives = samples.iter().filter(|sample| !sample.positive);
    let shown: BTreeSet<_> = negatives.map(|sample| show(&sample.row, &tokenizer)).collect();
    assert_eq!(Vec::from_iter(shown), ["b|a", "c|a"]);
}

#[test]
fn a_side_without_text_leaves_the_budget_to_the_other() {
    let chats = [corpus(&vec![dialogue(&["A:en:a:", "B:en:b:", "A:en:c:"]); 20])];
    let sampler = Sampler::new(&sampling(SD, 140, 1), &chats).unwrap();
    assert_eq!(sampler.totals(1).samples, [20, 0]);
    assert!(sampler.summary().ends_with("no target samples: no turn has text in de"));
}

#[test]
fn having_no_samples_is_an_error_that_says_why() {
    let nameless = || corpus(&[dialogue(&[":en:a:b", ":en:c:d", ":en:e:f"])]);
    for (sampling, chats, why) in [
        (sampling(SD, 999, 1), nameless(), "the turns have no speakers"),
        (sampling(UD, 999, 1), nameless(), "a different turn in another dialogue"),
        (sampling(UD, 999, 1), corpus(&[dialogue(&[":en:a:b"])]), "these are single sentences"),
        (
            sampling(SD, 999, 1),
            corpus(&[dialogue(&["A:en:a:b", "B:en:c:d"])]),
            "its own speaker and another",
        ),
        (sampling(UD, 20, 1), chats("p"), "`tokens: 20` is too few"),
        (
            Sampling { window: 0.into(), ..sampling(UD, 999, 1) },
            chats("p"),
            "a stage with `context`",
        ),
    ] {
        assert_refused(Sampler::new(&sampling, &[chats]), why);
    }
}
