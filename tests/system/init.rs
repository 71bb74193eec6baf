//! `mmtctl init --from`, on files as people bring them.

use std::collections::HashSet;

use serde_json::Value;

use crate::harness::{Workdir, assert_has, ended};

/// An export of 40 chats, each with a turn in either language and one that nobody translated.
fn export() -> String {
    let chat = |n| {
        format!(
            "{n};Ann;en-US;Parcel {n} is late.;Paket {n} ist zu spät.\r\n\
             {n};Bo;de;\"Danke;\r\nbis {n}.\";Thanks, until {n}.\r\n{n};Ann;en-US;Bye {n};\r\n"
        )
    };
    let rows: String = (0..40).map(chat).collect();
    format!("\u{feff}Chats of May\r\nTicket ID;Sender;Locale;Message;Translation\r\n{rows}")
}

/// The dialogues of a corpus of the job in `folder`.
fn corpus(workdir: &Workdir, folder: &str, name: &str) -> Vec<Value> {
    let lines = workdir.ok(&format!("data convert --job {folder}/job.yaml --data {name}"));
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Checks that the job's corpora have each of so many dialogues once, and that it could run.
fn assert_is_split(workdir: &Workdir, folder: &str, dialogues: usize) {
    let parts = ["train", "valid", "test"].map(|name| corpus(workdir, folder, name));
    assert!(parts.iter().all(|part| !part.is_empty()) && parts[0].len() > dialogues / 2);
    let ids: Vec<_> = parts.iter().flatten().map(|it| it["id"].to_string()).collect();
    assert_eq!([ids.len(), HashSet::<_>::from_iter(&ids).len()], [dialogues; 2]);
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released/imported");
    workdir.ok(&format!("submit {folder}/job.yaml --dry-run --set init={saved}"));
}

#[test]
fn an_export_or_sentence_pairs_need_no_options() {
    let workdir = Workdir::new();
    workdir.write("chats.csv", export());
    let notes = workdir.fails(0, "init desk --from chats.csv --languages en,de");
    assert_has(&notes, "dialogue: Ticket ID");
    assert_has(&notes, "de: Paket 0 ist zu spät.");
    assert_has(&workdir.read("desk/job.yaml"), "both_directions: true\ninit: hf:google-t5/");
    assert_is_split(&workdir, "desk", 40);
    // A turn without a translation cannot be scored.
    let turns = |name| corpus(&workdir, "desk", name)[0]["turns"].as_array().unwrap().len();
    assert_eq!(["train", "valid", "test"].map(turns), [3, 2, 2]);

    // Times order the turns, unless they could mean two different days.
    for (folder, day, first) in
        [("clear", "2024-02-01", "Early"), ("unclear", "01/02/2024", "Late")]
    {
        let chat = |n| format!("{n},{day} 10:00,en,Late,Spät\n{n},{day} 09:00,en,Early,Früh\n");
        let rows: String = (0..10).map(chat).collect();
        workdir.write("timed.csv", format!("chat,timestamp,language,text,translation\n{rows}"));
        let notes = workdir.fails(0, &format!("init {folder} --from timed.csv --languages en,de"));
        assert_eq!(notes.contains("keep the file's order"), first == "Late", "{notes}");
        assert_eq!(corpus(&workdir, folder, "test")[0]["turns"][0]["text"], first);
    }

    let side = |word| String::from_iter((0..60).map(|n| format!("{word} {n}.\n")));
    let pairs = String::from_iter((0..60).map(|n| format!("{n}\tNúmero {n}.\tNumber {n}.\n")));
    workdir.write("pairs.tsv", format!("id\tSpanish\tEnglish\n{pairs}"));
    workdir.write("a.en", side("Number"));
    workdir.write("a.es", side("Número"));
    for (folder, input) in [("table", "--from pairs.tsv"), ("sides", "--files en=a.en,es=a.es")] {
        let notes = workdir.fails(0, &format!("init {folder} {input} --languages en,es"));
        assert_has(&notes, "en: Number 0.\n  es: Número 0.");
        assert_has(&notes, "hf:facebook/m2m100_418M, from en to es and back");
        assert_is_split(&workdir, folder, 60);
    }
}

#[test]
fn data_that_no_job_could_learn_from_leaves_no_folder() {
    let workdir = Workdir::new();
    workdir.write("chats.csv", export());
    workdir.write("chats.xlsx", "");
    workdir.write("unnamed.csv", export().replace("Locale", "Gebiet"));
    workdir.write("few.tsv", "Hello.\tHallo.\nThank you.\tDanke.\n");
    workdir.write("mono.txt", "Hello. __eou__ Hi. __eou__\n");
    for (options, problem) in [
        ("--from chats.csv", "--languages"),
        ("--from absent.csv --languages en,de", "absent.csv: no such file"),
        ("--from chats.xlsx --languages en,de", "no xlsx workbook"),
        ("--format csv", "--from"),
        ("--from chats.csv --languages en,fr", r#"chats.csv:4: text in "de""#),
        ("--from unnamed.csv --languages en,de", "no column of the messages' languages"),
        ("--from few.tsv --languages en,de", "more data is needed"),
        ("--from few.tsv --languages formal,casual", "give --model"),
        ("--from mono.txt --format dailydialog --languages en,de", "no turn has a translation"),
        ("--from chats.csv --languages en,de --model absent", "absent/config.json"),
    ] {
        assert_has(&workdir.fails(2, &format!("init desk {options}")), problem);
        assert!(!workdir.path("desk").exists());
    }
}

#[test]
#[ignore = "needs MMT_TEST_PYTHON, a Python with transformers and sentencepiece"]
fn a_multilingual_model_is_two_way_before_and_after_its_job() {
    let workdir = Workdir::new();
    let python = std::env::var("MMT_TEST_PYTHON").unwrap();
    let mut build = workdir.command(&python, "-m oracles.families . --only m2m-100");
    build.env("PYTHONPATH", concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
    ended(build.output().unwrap(), 0);
    workdir.ok("import m2m-100 there --source en --target de");
    workdir.ok("import m2m-100 back --source de --target en");
    workdir.write("input", "ist es eine Lampe?\n");
    let translate =
        |model| workdir.ok(&format!("translate input --beam 1 --details --model {model}"));
    assert_eq!(translate("there --languages de,en"), translate("back"));
    assert_ne!(translate("there"), translate("back"));

    workdir.write("chats.csv", export());
    workdir.ok("init desk --from chats.csv --languages de,en --model there");
    let report = workdir.json(
        "submit desk/job.yaml --local --output out --set stages.finetune.steps=3 \
         --set evaluate.beam=1 --set evaluate.before=false",
    );
    assert!(report["scores"]["test.en-de"]["chrf"].is_number(), "{report}");
    assert_ne!(translate("out/model --languages en,de"), translate("out/model"));
}
