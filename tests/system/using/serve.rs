//! `mmtctl serve`, with models that translate well.

use std::thread;

use serde_json::{Value, json};

use super::BOTH;
use crate::harness::Workdir;
use crate::serve::{Server, about_a_bag, dialogue};

pub fn check(workdir: &Workdir) {
    let server = Server::start(workdir, BOTH);
    let bag = about_a_bag().to_string();
    for code in ["de", "de-DE", "DE", "deu"] {
        let body = bag.replace("\"de\"", &format!("{code:?}")).replace("\"en\"", "\"en-US\"");
        let answer = server.ok(format!("\u{feff}{body}\r\n"));
        assert_eq!(answer["translation"], "Gewiss, sie kommt am Donnerstag.");
        assert_eq!(
            (&answer["language"], &answer["missing_context"]),
            (&json!(code), &json!(false))
        );
    }
    let back = server.ok(dialogue(&[("de", "Hey, kommt die Tasche am Donnerstag?")]));
    assert_eq!(back["translation"], "Hey, does the bag arrive on Thursday?");
    let report: Value = serde_json::from_str(&workdir.read("back/report.json")).unwrap();
    let hash = report["stages"][0]["weights_sha256"].as_str().unwrap();
    assert_eq!(back["version"], hash[..12]);

    // Each of the test set's dialogues, up to each of its English turns.
    let mut openings = Vec::new();
    for line in workdir.read("demo/data/test.jsonl").lines() {
        let whole: Value = serde_json::from_str(line).unwrap();
        let turns = whole["turns"].as_array().unwrap();
        let ends = (0..turns.len()).filter(|&at| turns[at]["language"] == "en");
        openings.extend(ends.map(|end| json!({"turns": turns[..=end]}).to_string()));
    }
    let scored = workdir.read("out/translations/test.txt");
    assert_eq!(openings.len(), scored.lines().count());
    let cases: Vec<_> = openings.iter().zip(scored.lines()).collect();
    thread::scope(|clients| {
        for share in cases.chunks(cases.len().div_ceil(32)) {
            let server = &server;
            clients.spawn(move || {
                for (opening, expected) in share {
                    assert_eq!(server.ok(opening)["translation"], *expected);
                }
            });
        }
    });
}
