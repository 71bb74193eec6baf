//! The filters for pairs from the web, and the counts of rows that were left out.

use std::fs;

use mmt_spec::{Dropped, Turns};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{preparation::Job, source, trained};

const CRAWL: &str = "\
en\tde\tsite
Where is my parcel?\tWo ist mein Paket?\tshop
Free Shipping!\tfree shipping\tshop
Home\tHier finden Sie alle unsere Angebote\tshop
I have still not received my order and I would like to know where it is.\tJe n'ai toujours pas reçu ma \
commande et je voudrais savoir où elle se trouve, parce que nous partons en vacances.\tshop
Ich habe meine Bestellung noch nicht erhalten und möchte wissen, wo sie ist.\tI have still not received \
my order and I would like to know where it is.\tshop
Win now\tJetzt gewinnen\tcasino
A heading
";

fn prepare(clean: Value) -> (Vec<String>, Dropped) {
    let data = TempDir::new().unwrap();
    fs::write(data.path().join("a.tsv"), CRAWL).unwrap();
    let written = json!({"format": "auto", "path": "a.tsv", "clean": clean,
        "where": {"site": {"not": "casino"}}, "skip_bad_rows": true});
    let (corpus, tokenizer, report) = Job::start(&[source(data.path(), written)]).prepare();
    (trained(&corpus, Turns::All, &tokenizer), report.dropped)
}

#[test]
fn each_filter_drops_its_own_pairs_and_none_is_on_by_default() {
    let read = Dropped { filtered: 1, bad_rows: 1, ..Dropped::default() };
    let (pairs, dropped) = prepare(json!({"crawled": true}));
    assert_eq!(pairs, ["Where is my parcel?>Wo ist mein Paket?"]);
    assert_eq!(dropped, Dropped { copy: 1, length_ratio: 1, wrong_language: 2, ..read });
    for (clean, expected) in [
        (json!({}), read.clone()),
        (json!({"max_ratio": 5.5}), Dropped { length_ratio: 1, ..read }),
        (
            json!({"crawled": true, "max_ratio": 6, "check_language": false}),
            Dropped { copy: 1, ..read },
        ),
    ] {
        assert_eq!(prepare(clean.clone()).1, expected, "{clean}");
    }
}
