//! `mmtctl translate`, on input as people bring it.

mod options;
mod session;
mod two_models;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Process, Workdir, assert_has, ended};

const TRANSLATE: &str = "translate --model out/model --device cpu --beam 1";
const CHAT: [&str; 3] = ["Hey, does the bag arrive on Thursday?", "Yes, it does.", "Thank you."];

/// The lines of standard output, and standard error.
fn translate(
    workdir: &Workdir,
    options: &str,
    input: impl AsRef<[u8]>,
    code: i32,
) -> (Vec<String>, String) {
    workdir.write("input", input);
    let output = workdir.mmtctl(&format!("{TRANSLATE} input {options}")).output().unwrap();
    let (out, err) = ended(output, code);
    (out.split_terminator('\n').map(String::from).collect(), err)
}

fn lines(workdir: &Workdir, options: &str, input: impl AsRef<[u8]>) -> Vec<String> {
    translate(workdir, options, input, 0).0
}

fn as_jsonl(texts: &[&str]) -> String {
    let turn = |(text, speaker)| json!({"speaker": speaker, "language": "en", "text": text});
    json!({"turns": Vec::from_iter(texts.iter().zip([1, 2].into_iter().cycle()).map(turn))})
        .to_string()
}

/// One test, as the model is the costly part.
#[test]
fn every_line_and_turn_gets_one_translation() {
    let workdir = Workdir::new();
    workdir.ok("submit tiny.yaml --local --output out --set stages.finetune.steps=150");
    lines_keep_their_places(&workdir);
    output_comes_as_input_arrives(&workdir);
    files_are_filled_in(&workdir);
    two_models::check(&workdir);
    options::check(&workdir);
}

fn lines_keep_their_places(workdir: &Workdir) {
    let alone = lines(workdir, "", "Hi\nBye\n");
    let [hi, bye] = [&*alone[0], &*alone[1]];
    assert!(!hi.is_empty() && !bye.is_empty(), "{alone:?}");
    for options in ["", "--dialogue"] {
        assert_eq!(lines(workdir, options, "\u{feff}Hi\r\n\r\n   \r\nBye"), [hi, "", "", bye]);
    }
    assert_eq!(lines(workdir, "", "a\rb\na\u{2028}b\na\u{85}b\n").len(), 3);
    assert_eq!(lines(workdir, "--format jsonl", as_jsonl(&["a\tb\nc"])).len(), 1);
    assert_eq!(lines(workdir, "", ""), [""; 0]);

    // A turn that is too long for the model is translated in parts, up to its end.
    let long = lines(workdir, "--dialogue", format!("Hi\n\n{}\n\nBye\n", "word ".repeat(1500)));
    assert_eq!((long.len(), &*long[0], &*long[4]), (5, hi, bye));
    let sentences = format!("{} ", CHAT[1]).repeat(200);
    let [before, whole] = ["", CHAT[0]].map(|end| lines(workdir, "", format!("{sentences}{end}")));
    assert!(whole[0].len() > before[0].len() && whole[0].starts_with(&before[0]), "{whole:?}");

    // As in training, other widths and Unicode forms are the same text.
    let usual = lines(workdir, "", "Does the bag arrive?\nThe café\n");
    assert_eq!(lines(workdir, "", "Does the ｂａｇ arrive?\nThe cafe\u{301}\n"), usual);

    let (before, error) = translate(workdir, "", b"Hi\nsch\xf6n\nBye\n", 2);
    assert_eq!(before, [hi]);
    assert_has(&error, "input:2: not UTF-8");
    assert_eq!(lines(workdir, "--encoding latin1", b"Hi\nsch\xf6n\nBye\n").len(), 3);
}

fn output_comes_as_input_arrives(workdir: &Workdir) {
    let chat = CHAT.repeat(7);
    let whole = lines(workdir, "--format jsonl", as_jsonl(&chat));
    assert_eq!(whole.len(), chat.len());

    let mut command = workdir.mmtctl(&format!("{TRANSLATE} --dialogue"));
    let mut process =
        Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let mut input = process.0.stdin.take().unwrap();
    let (sender, answers) = std::sync::mpsc::channel();
    let output = BufReader::new(process.0.stdout.take().unwrap());
    std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
    for (line, expected) in chat.iter().zip(whole) {
        writeln!(input, "{line}").unwrap();
        assert_eq!(crate::harness::until("a translation", || answers.try_recv().ok()), expected);
    }
    drop(input);
    assert!(process.0.wait().unwrap().success());
}

fn files_are_filled_in(workdir: &Workdir) {
    let turn = |speaker, text| json!({"speaker": speaker, "source": text, "target": ""});
    let mut file =
        json!({"d": [turn("agent", CHAT[0]), turn("customer", "Ja."), turn("agent", CHAT[2])]});
    let blind = file.to_string();
    let expected = lines(workdir, "--format bcontrast", &blind);
    file["d"][0]["target"] = expected[0].clone().into();
    file["d"][2]["target"] = expected[1].clone().into();
    let filled = lines(workdir, "--format bcontrast --fill", &blind).concat();
    assert_eq!(serde_json::from_str::<Value>(&filled).unwrap(), file);

    let csv = "--format csv --columns dialogue=Chat,text=Text";
    let export = "Chat;Text\n1;Hi\n2;\"Bye\nnow\"\n1;Thank you.\n";
    let expected = lines(workdir, csv, export);
    let filled = lines(workdir, &format!("{csv} --fill"), export);
    assert_eq!(filled[0], "Chat;Text;translation");
    assert_eq!(
        [&filled[1], &filled[5]],
        [&format!("1;Hi;{}", expected[0]), &format!("1;Thank you.;{}", expected[1])]
    );

    let german = blind.replace("agent", "customer");
    for options in ["--format bcontrast", "--format bcontrast --fill"] {
        assert_has(&translate(workdir, options, &german, 2).1, "no turn is spoken in en");
    }
}
