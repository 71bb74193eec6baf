//! What an evaluation translates and scores.

use std::fs;

use mmt_dialogue::Dialogue;
use mmt_metrics::Settings;
use mmt_spec::files;
use tempfile::TempDir;

use crate::fixture::{Job, Start};

/// Trains `pretrain` on `tiny.yaml`'s pairs and on `extra`, and evaluates it on `test`.
fn evaluate(extra: &[Dialogue], test: &[Dialogue]) -> (Vec<String>, mmt_spec::Scores) {
    let folder = TempDir::new().unwrap();
    let corpus = |name: &str, dialogues: &[Dialogue]| {
        let path = folder.path().join(name);
        let lines = dialogues.iter().map(|it| serde_json::to_string(it).unwrap() + "\n");
        fs::write(&path, lines.collect::<String>()).unwrap();
        format!("data.{name}=[{{format: jsonl, path: '{}'}}]", path.display())
    };
    let job = Job::tiny(&[
        &corpus("more", extra),
        &corpus("test", test),
        "stages.finetune=null",
        "stages.pretrain={steps: 100, losses: {sent: {data: [pairs, more]}}}",
        "evaluate={data: [test], beam: 1}",
    ]);
    let stage = job.run_on_cpus("pretrain", 1, Start::default());
    let run = job.run_on_cpus("evaluate", 1, Start { after: Some(&stage), ..Start::default() });
    let text = String::from_utf8(run.read(&files::translations("test"))).unwrap();
    (text.lines().map(String::from).collect(), run.outcome().scores["test"].clone())
}

/// English turns, each with its reference.
fn chat(turns: &[(&str, &str)]) -> Dialogue {
    let turn = |&(text, reference)| Dialogue::pair("en", text, reference).turns.remove(0);
    Dialogue::chat(String::new(), turns.iter().map(turn).collect())
}

#[test]
fn every_sentence_of_a_long_turn_is_translated() {
    let [filler, last] = ["Certainly, it arrives on Friday.", "Does the bag arrive on Monday?"];
    let long = format!("{filler} ").repeat(200) + last;
    let test = chat(&[(filler, "Ja."), (&long, "Nein."), (last, "Doch.")]);
    let (lines, _) = evaluate(&[Dialogue::pair("en", "Yes.", "Ja.")], &[test]);
    assert_ne!(lines[0], lines[2]);
    assert_eq!(lines[1], format!("{} ", lines[0]).repeat(200) + &lines[2]);
}

#[test]
fn unseen_turns_are_scored_beside_the_whole() {
    let stock = ("Thanks a lot for writing to us.", "Vielen Dank für Ihre Nachricht an uns.");
    let fresh = [
        (
            "Well, does the bag arrive on Friday or not?",
            "Nun, kommt die Tasche am Freitag oder nicht?",
        ),
        ("It surely arrives on Monday, I think.", "Sie kommt gewiss am Montag, denke ich."),
    ];
    let mut test = chat(&[fresh[0], stock, fresh[1]]);
    // A turn of the other party is not scored, but has an index in the corpus.
    test.turns.insert(0, Dialogue::pair("de", "Guten Tag.", "Good day.").turns.remove(0));
    let (lines, scores) = evaluate(&[Dialogue::pair("en", stock.0, stock.1)], &[test]);

    let references = fresh.map(|(_, reference)| reference).to_vec();
    let how = Settings::for_language("de");
    let expected = mmt_metrics::score(&[&lines[0], &lines[2]], &[references], &how).unwrap();
    let unseen = scores.unseen.unwrap();
    assert_eq!((unseen.turns, unseen.out_of), (2, 3));
    assert_eq!((unseen.bleu, unseen.chrf), (Some(expected.bleu), Some(expected.chrf)));
    assert_ne!(expected.chrf, scores.chrf);
}
