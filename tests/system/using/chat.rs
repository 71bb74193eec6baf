//! `mmtctl chat`, fed by a script.

use std::fs::File;

use serde_json::{Value, json};

use super::{BOTH, FORWARD};
use crate::harness::{Workdir, assert_has, ended};

/// Standard output and standard error.
fn chat(workdir: &Workdir, options: &str, typed: &str, code: i32) -> (String, String) {
    workdir.write("typed", typed);
    let mut command = workdir.mmtctl(&format!("chat {options}"));
    ended(command.stdin(File::open(workdir.path("typed")).unwrap()).output().unwrap(), code)
}

pub fn check(workdir: &Workdir) {
    const ANSWER: &str = "Certainly, it arrives on Thursday.";

    // The pronoun follows the other party's noun, and an empty line forgets it.
    let typed = format!(
        "de: Hey, kommt die Tasche am Donnerstag?\n{ANSWER}\n\n\
         DE：Hey, kommt das Fahrrad am Donnerstag?\n{ANSWER}\n"
    );
    let expected = "Hey, does the bag arrive on Thursday?\nGewiss, sie kommt am Donnerstag.\n\n\
        Hey, does the bicycle arrive on Thursday?\nGewiss, es kommt am Donnerstag.\n";
    assert_eq!(chat(workdir, BOTH, &typed, 0).0, expected);
    assert_eq!(chat(workdir, BOTH, &typed.replace("de:", "deu:"), 0).0, expected);
    let from_windows = format!("\u{feff}{}", typed.replace('\n', "\r\n"));
    assert_eq!(chat(workdir, BOTH, from_windows.trim_end(), 0).0, expected);

    // With one model, both type its source language.
    let typed = format!("Hey, does the bag arrive on Thursday?\n{ANSWER}\n");
    let (out, _) = chat(workdir, &format!("{FORWARD} --json"), &typed, 0);
    let translation = "Gewiss, sie kommt am Donnerstag.";
    assert_eq!(
        serde_json::from_str::<Value>(out.lines().nth(1).unwrap()).unwrap(),
        json!({"speaker": "B", "language": "en", "text": ANSWER, "translation": translation})
    );

    // A turn that cannot be translated keeps its line, and the chat goes on.
    let typed = format!("de: Hallo\n\n{typed}");
    let (out, warnings) = chat(workdir, FORWARD, &typed, 2);
    assert_eq!(out, format!("\n\nHey, kommt die Tasche am Donnerstag?\n{translation}\n"));
    assert_has(&warnings, "line 1: only a --reverse-model can translate de");

    // A long turn is translated whole.
    let (out, _) = chat(workdir, FORWARD, &"Hey, does the bag arrive on Thursday? ".repeat(150), 0);
    assert_eq!(out.matches("Tasche").count(), 150, "{out}");

    let same = format!("{FORWARD} --reverse-model out/model");
    assert_has(&chat(workdir, &same, "", 2).1, "--reverse-model");
}
