//! Dialogue coherence (Zhou et al., section 4.7.1): the cosine between the mean word vectors of a
//! translation and of the turns before it.

use std::collections::HashMap;

use jieba_rs::Jieba;
use mmt_language::Writing;
use mmt_spec::BleuTokenizer;
use rayon::prelude::*;

use crate::word2vec::{self, Vector, WIDTH};
use crate::{Error, Statistics, tokenize};

/// What a translation is held against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// The turn this many before it, from 1.
    Preceding(usize),
    /// All the turns before it.
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The cosine runs from -1 to 1, as the paper defines it.
    Cosine,
    /// It is mapped to the range 0 to 1, as its authors' code reports it.
    Unit,
}

impl Scale {
    fn of(self, cosine: f64) -> f64 {
        match self {
            Self::Cosine => cosine,
            Self::Unit => 0.5 * cosine + 0.5,
        }
    }
}

/// Word2Vec vectors of one language.
pub struct WordVectors {
    words: Words,
    vectors: HashMap<String, Vector>,
}

impl WordVectors {
    pub fn train(
        texts: &[impl AsRef<str> + Sync],
        language: &str,
        seed: u64,
    ) -> Result<Self, Error> {
        let words = Words::new(language);
        let sentences: Vec<_> = texts.par_iter().map(|text| words.of(text.as_ref())).collect();
        let vectors = word2vec::train(&sentences, seed);
        if vectors.is_empty() {
            return Err(Error::NoWords);
        }
        Ok(Self { words, vectors })
    }

    /// The share of these texts' words that have a vector.
    pub fn coverage(&self, texts: &[impl AsRef<str>]) -> f64 {
        let words: Vec<_> = texts.iter().flat_map(|text| self.words.of(text.as_ref())).collect();
        let known = words.iter().filter(|&word| self.vectors.contains_key(word)).count();
        known as f64 / words.len().max(1) as f64
    }

    /// The sum of the vectors of its words, which points the same way as their mean.
    pub fn embed(&self, text: &str) -> Embedding {
        let mut sum = [0.0; WIDTH];
        for vector in self.words.of(text).iter().filter_map(|word| self.vectors.get(word)) {
            word2vec::add(&mut sum, 1.0, vector);
        }
        Embedding(sum)
    }
}

/// Splits text into lower-case words.
enum Words {
    /// Chinese has a dictionary that finds its words.
    Dictionary(Box<Jieba>),
    Tokens(BleuTokenizer),
}

impl Words {
    fn new(language: &str) -> Self {
        match mmt_language::writing(language) {
            Writing::Chinese => Self::Dictionary(Box::new(Jieba::new())),
            other => Self::Tokens(other.into()),
        }
    }

    fn of(&self, text: &str) -> Vec<String> {
        let spaced = match self {
            Self::Dictionary(jieba) => {
                jieba.cut(text, true).iter().flat_map(|token| [token.word, " "]).collect()
            }
            Self::Tokens(tokenizer) => tokenize::for_bleu(text, *tokenizer),
        };
        tokenize::words(&spaced).map(str::to_lowercase).collect()
    }
}

/// A text as a vector, which is zero if none of its words is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedding(Vector);

impl Embedding {
    /// The cosine is taken as 0 if either vector is zero.
    pub fn cosine(&self, other: &Self) -> f64 {
        let lengths = self.length() * other.length();
        if lengths == 0.0 { 0.0 } else { f64::from(word2vec::dot(&self.0, &other.0)) / lengths }
    }

    fn length(&self) -> f64 {
        f64::from(word2vec::dot(&self.0, &self.0)).sqrt()
    }
}

impl Context {
    /// This part of a turn's `history`, which is oldest first, if it is there and has a known word.
    pub fn of(self, history: &[Embedding]) -> Option<Embedding> {
        let turns = match self {
            Self::Preceding(back) => history.get(history.len().checked_sub(back)?..)?.get(..1)?,
            Self::Whole => history,
        };
        let mut sum = [0.0; WIDTH];
        turns.iter().for_each(|turn| word2vec::add(&mut sum, 1.0, &turn.0));
        Some(Embedding(sum)).filter(|context| context.length() > 0.0)
    }
}

/// The mean cosine over the turns that have a context, which are the same for every system.
pub fn coherence(
    translations: &[Embedding],
    contexts: &[Option<Embedding>],
    scale: Scale,
) -> Statistics {
    let cosines = translations.iter().zip(contexts).map(|(translation, context)| {
        context.as_ref().map_or([0.0, 0.0], |context| [scale.of(translation.cosine(context)), 1.0])
    });
    Statistics::new(cosines.collect(), |sums| sums[0] / sums[1].max(1.0))
}
