use std::collections::BTreeSet;

use super::{protector, shown, split};
use crate::mark_terms;

#[test]
fn a_pair_is_masked_as_its_source_would_be_in_use() {
    let en = protector("en-de");
    let source = "Send <b>2 files</b> to a@example.com or b@example.com now";
    let target = "An b@example.com oder a@example.com <b>2 Dateien</b> senden";
    let masked = en.mask_pair(source, target, &|_| true, 0).unwrap();
    assert_eq!(masked, [shown(&split(&en, source))[0], "An X2 oder X1 [2 Dateien] senden"]);
    // A mask that only one side had would teach a model to drop masks.
    assert!(
        (0..50).all(|seed| en.mask_pair("see a.com", "siehe b.com", &|_| true, seed).is_none())
    );
}

#[test]
fn some_pairs_without_spans_practise_on_a_name() {
    let en = protector("en-de");
    let masked = |seed| en.mask_pair("I am in Boston.", "Ich bin in Boston.", &|_| true, seed);
    let pairs: Vec<_> = (0..240).filter_map(masked).map(|pair| pair.join(" ")).collect();
    assert!((20..60).contains(&pairs.len()), "{}", pairs.len());
    let expected = ["I am in X1. Ich bin in X1.", "I am in [Boston]. Ich bin in [Boston]."];
    assert_eq!(BTreeSet::from_iter(pairs), expected.map(String::from).into());
}

#[test]
fn a_term_takes_the_place_of_its_source() {
    let marked = mark_terms("My card is gone", "Meine Karte ist weg", &[(3..7, 6..11)]);
    assert_eq!(marked, ["My Karte is gone", "Meine Karte ist weg"]);
}
