//! German nouns that a dialogue uses again for the same English word.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::formality::FORMAL;
use crate::words::Word;

/// Shorter English words are nearly all function words.
const SHORTEST_TERM: usize = 4;
const FUNCTION_WORDS: &str = "about after again also because been before being could does doing \
    from have having here into just know like many more most much need okay once only other over \
    please same should some such sure than thank thanks that their them then there these they this \
    those very want well were what when where which while will with would your";

/// For the stem of each German noun so far, the English terms of the last turn that had it.
#[derive(Default)]
pub(crate) struct Terms(HashMap<String, Rc<BTreeSet<String>>>);

impl Terms {
    /// Takes the next turn, and gives the stems of the nouns that it repeats.
    pub fn repeated(&mut self, english: &[Word], german: &[Word]) -> Vec<String> {
        let is_term =
            |word: &&Word| word.lower.len() >= SHORTEST_TERM && !word.is_in(FUNCTION_WORDS);
        let singular = |word: &Word| word.lower.trim_end_matches('s').to_owned();
        let terms = Rc::new(BTreeSet::from_iter(english.iter().filter(is_term).map(singular)));

        // A name or a loan word is copied from the source, whatever came before.
        let copied: BTreeSet<_> = english.iter().map(stem).collect();
        let is_noun = |word: &&Word| word.is_capitalised_within_sentence() && !word.is_in(FORMAL);
        let nouns: BTreeSet<_> = german.iter().filter(is_noun).map(stem).collect();
        let is_repeated = |noun: &&&str| {
            let earlier = self.0.insert((**noun).into(), terms.clone());
            earlier.is_some_and(|earlier| !earlier.is_disjoint(&terms))
        };
        nouns.difference(&copied).filter(is_repeated).map(|&noun| noun.into()).collect()
    }
}

/// A noun without the ending of its case or number.
pub(crate) fn stem(word: &Word) -> &str {
    let mut stems =
        ["en", "es", "e", "n", "s"].into_iter().filter_map(|it| word.lower.strip_suffix(it));
    stems.find(|stem| stem.len() >= 3).unwrap_or(&word.lower)
}
