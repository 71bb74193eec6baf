//! Word vectors, on text whose topics are known.

use mmt_metrics::{Context, Error, Scale, WordVectors, coherence};
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use crate::assert_close;

const ENGLISH: [[&str; 4]; 2] =
    [["pizza", "cheese", "oven", "crust"], ["car", "brake", "tyre", "garage"]];
const CHINESE: [[&str; 4]; 2] =
    [["面包", "牛奶", "鸡蛋", "米饭"], ["汽车", "轮胎", "司机", "汽油"]];

/// Each line keeps to one topic.
fn vectors(topics: [[&str; 4]; 2], separator: &str, language: &str, seed: u64) -> WordVectors {
    let random = &mut ChaCha8Rng::seed_from_u64(0);
    let line =
        |line: usize| [(); 12].map(|()| *topics[line % 2].choose(random).unwrap()).join(separator);
    WordVectors::train(&Vec::from_iter((0..2000).map(line)), language, seed).unwrap()
}

#[test]
fn words_of_one_topic_come_to_point_one_way() {
    for (topics, separator, language) in [(ENGLISH, " ", "en"), (CHINESE, "", "zh")] {
        let vectors = vectors(topics, separator, language, 1);
        let [food, cars] = topics.map(|words| words.map(|word| vectors.embed(word)));
        for other in 1..4 {
            let (near, far) = (food[0].cosine(&food[other]), food[0].cosine(&cars[other]));
            assert!(near > far + 0.3, "{language}: {near} {far}");
        }
        // Chinese has vectors for words, and none for their characters.
        let letter = String::from_iter(topics[0][0].chars().take(1));
        assert_close(vectors.coverage(&[&topics[1][..], &[&letter]].concat()), 0.8);
    }
}

#[test]
fn the_seed_alone_decides_the_vectors() {
    let pizza = |seed| vectors(ENGLISH, " ", "en", seed).embed("Pizza!");
    assert_eq!(pizza(1), pizza(1));
    assert_ne!(pizza(1), pizza(2));
    assert_eq!(WordVectors::train(&["too few words"], "en", 1).err(), Some(Error::NoWords));
}

#[test]
fn coherence_is_a_mean_over_the_turns_that_have_that_context() {
    let vectors = vectors(ENGLISH, " ", "en", 1);
    let embed = |text| vectors.embed(text);
    let chat = ["pizza", "car", "unheard"].map(embed);
    let mean = |context: Context, scale| {
        let contexts = [0, 1, 2, 3].map(|turn| context.of(&chat[..turn]));
        coherence(&["oven", "pizza", "unheard", "car"].map(embed), &contexts, scale).value()
    };
    let round = |value: f64| (value * 1e5).round() / 1e5;
    // "pizza" after "pizza" gives 1, and a translation with no known word 0.
    assert_eq!(round(mean(Context::Preceding(1), Scale::Cosine)), 0.5);
    assert_eq!(round(mean(Context::Preceding(1), Scale::Unit)), 0.75);
    assert_close(mean(Context::Preceding(3), Scale::Cosine), embed("car").cosine(&chat[0]));
    let whole = (1.0 + embed("car").cosine(&embed("pizza car"))) / 3.0;
    assert_eq!(round(mean(Context::Whole, Scale::Cosine)), round(whole));
}
