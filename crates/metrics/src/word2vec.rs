//! Word2Vec (Mikolov et al. 2013): skip-gram with negative sampling.
//!
//! One thread makes every update, so a seed gives the same vectors on any number of cores.

use std::array;
use std::collections::HashMap;

use rand::distr::weighted::WeightedIndex;
use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

/// The width is the MMT paper's. The other settings are the defaults of the `word2vec` program.
pub(crate) const WIDTH: usize = 100;
pub(crate) const MIN_COUNT: usize = 5;
const WINDOW: usize = 5;
const NEGATIVES: usize = 5;
const EPOCHS: usize = 5;
const FIRST_RATE: f32 = 0.025;
/// Words with a larger share of the text than about this are skipped at random.
const FREQUENT_SHARE: f32 = 1e-3;

pub(crate) type Vector = [f32; WIDTH];

/// A vector for each word that occurs at least [`MIN_COUNT`] times.
pub(crate) fn train(sentences: &[Vec<String>], seed: u64) -> HashMap<String, Vector> {
    let vocabulary = vocabulary(sentences);
    let weights = vocabulary.iter().map(|&(_, count)| (count as f64).powf(0.75));
    let Ok(noise) = WeightedIndex::new(weights) else { return HashMap::new() };
    let ids: HashMap<_, _> = vocabulary.iter().map(|&(word, _)| word).zip(0..).collect();
    let known = |words: &Vec<String>| -> Vec<usize> {
        words.iter().filter_map(|word| ids.get(word.as_str()).copied()).collect()
    };
    let mut sentences: Vec<_> = sentences.iter().map(known).collect();
    let all_words: usize = sentences.iter().map(Vec::len).sum();
    let chance_to_stay = |word: usize| {
        let rarity = FREQUENT_SHARE * all_words as f32 / vocabulary[word].1 as f32;
        rarity.sqrt() + rarity
    };

    let mut model = SkipGram::new(vocabulary.len(), noise, seed);
    let mut words_done = 0;
    for _ in 0..EPOCHS {
        sentences.shuffle(&mut model.random);
        for sentence in &sentences {
            let mut words = sentence.clone();
            words.retain(|&word| model.random.random::<f32>() < chance_to_stay(word));
            model.learn(
                &words,
                FIRST_RATE * (1.0 - words_done as f32 / (EPOCHS * all_words) as f32),
            );
            words_done += sentence.len();
        }
    }
    vocabulary.iter().map(|&(word, _)| word.to_owned()).zip(model.inputs).collect()
}

/// The words and their counts, in alphabetical order.
fn vocabulary(sentences: &[Vec<String>]) -> Vec<(&str, usize)> {
    let mut counts = HashMap::new();
    for word in sentences.iter().flatten() {
        *counts.entry(word.as_str()).or_default() += 1;
    }
    let mut words: Vec<_> = counts.into_iter().filter(|&(_, count)| count >= MIN_COUNT).collect();
    words.sort_unstable();
    words
}

struct SkipGram {
    inputs: Vec<Vector>,
    outputs: Vec<Vector>,
    noise: WeightedIndex<f64>,
    random: ChaCha8Rng,
}

impl SkipGram {
    fn new(words: usize, noise: WeightedIndex<f64>, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let small = |_| array::from_fn(|_| random.random_range(-0.5..0.5) / WIDTH as f32);
        let inputs = (0..words).map(small).collect();
        Self { inputs, outputs: vec![[0.0; WIDTH]; words], noise, random }
    }

    fn learn(&mut self, words: &[usize], rate: f32) {
        for (at, &word) in words.iter().enumerate() {
            let reach = self.random.random_range(1..=WINDOW);
            let before = &words[at.saturating_sub(reach)..at];
            for &neighbour in before.iter().chain(words[at + 1..].iter().take(reach)) {
                self.predict(neighbour, word, rate);
            }
        }
    }

    /// A step of logistic regression, in which `input` tells `word` from words drawn at random.
    fn predict(&mut self, input: usize, word: usize, rate: f32) {
        let negatives = (&self.noise).sample_iter(&mut self.random).take(NEGATIVES);
        let negatives = negatives.filter(|&other| other != word).map(|other| (other, 0.0));
        let before = self.inputs[input];
        for (target, label) in [(word, 1.0)].into_iter().chain(negatives) {
            let output = &mut self.outputs[target];
            let step = rate * (label - 1.0 / (1.0 + (-dot(&before, output)).exp()));
            add(&mut self.inputs[input], step, output);
            add(output, step, &before);
        }
    }
}

pub(crate) fn add(sum: &mut Vector, factor: f32, vector: &Vector) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
}

/// It keeps several sums, as one would make each addition wait for the last.
pub(crate) fn dot(one: &Vector, other: &Vector) -> f32 {
    const LANES: usize = WIDTH / 5;
    let mut sums = [0.0; LANES];
    for (one, other) in one.as_chunks::<LANES>().0.iter().zip(other.as_chunks::<LANES>().0) {
        sums = array::from_fn(|lane| sums[lane] + one[lane] * other[lane]);
    }
    sums.iter().sum()
}
