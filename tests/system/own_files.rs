//! A team's own files, through the commands that read them.

use serde_json::json;

use crate::harness::{Workdir, assert_has};

fn with_cases() -> Workdir {
    let workdir = Workdir::new();
    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");
    std::os::unix::fs::symlink(cases, workdir.path("cases")).unwrap();
    workdir
}

#[test]
fn files_need_no_format() {
    let workdir = with_cases();
    let pairs = workdir.ok("data convert cases/pairs.tmx");
    assert_has(&pairs, r#""text":"Salt & pepper are free.","translation":"Salz & Pfeffer"#);
    for name in ["pairs.xlf", "pairs-wmt.xml", "pairs.parquet", "pairs.tsv.xz", "pairs.zip"] {
        assert_eq!(workdir.ok(&format!("data convert cases/{name} --languages en,de")), pairs);
    }
    for (options, counts) in [
        ("cases/chat.xlsx", [1, 2]),
        ("cases/messages.jsonl --language en", [1, 2]),
        ("cases/nested.json --languages ja,en", [1, 2]),
        ("cases/channel.json --languages en,de", [1, 2]),
        ("cases/pairs-semicolon-3col.csv --columns en=1,de=2", [2, 2]),
        ("--files en=cases/src.en.sgm,de=cases/ref.de.sgm", [3, 3]),
    ] {
        let summary = workdir.json(&format!("data inspect {options}"));
        assert_eq!(json!([summary["dialogues"], summary["turns"]]), json!(counts), "{options}");
    }
    let error = workdir.fails(2, "data inspect --job tiny.yaml --data chat --skip-bad-rows");
    assert_has(&error, "cannot be used with");
}

#[test]
fn a_job_leaves_out_what_init_was_told_to() {
    let workdir = Workdir::new();
    let chat = |n: usize| {
        let (client, other) = (["acme", "globex"][n % 2], if n == 0 { "fr" } else { "de" });
        let day = format!("{}/1/2024", n % 28 + 1);
        format!(
            "{n},{client},en,Parcel {n}.,Paket {n}.,{day}\n{n},{client},{other},Danke {n}.,Thanks {n}.,{day}\n"
        )
    };
    let rows: String = (0..56).map(chat).collect();
    workdir.write(
        "chats.csv",
        format!("Chat,Client,Locale,Message,Translation,Timestamp\n{rows}2,acme,,Left,,3/1/2024\n"),
    );
    let error = workdir.fails(2, "data inspect chats.csv --languages en,de");
    for wanted in ["chats.csv:3: text in \"fr\"", "chats.csv:114: the row names no", "2 bad rows"] {
        assert_has(&error, wanted);
    }

    let options = "--languages en,de --where Client!=globex --where language!=fr \
                   --where Timestamp>=2024-01-01 --where Timestamp<2024-01-27 --skip-bad-rows";
    let summary = workdir.json(&format!("data inspect chats.csv {options}"));
    assert_eq!(
        json!([summary["dialogues"], summary["filtered"], summary["bad_rows"]]),
        json!([25, 62, 1])
    );
    let notes = workdir.fails(0, &format!("init desk --from chats.csv {options}"));
    assert_has(&notes, "Left out 62 filtered rows and 1 bad row of ");
    let of_job = |name| {
        workdir.ok(&format!("data convert --job desk/job.yaml --data {name}")).lines().count()
    };
    assert_eq!(["train", "valid", "test"].map(of_job).iter().sum::<usize>(), 25);

    let data = "data: {pairs: [{path: chats.csv, where: {language: [en, de]}}]}";
    workdir.write("job.yaml", format!("extends: tiny.yaml\n{data}"));
    assert_has(&workdir.fails(0, "submit job.yaml --dry-run"), "Left out 3 filtered rows of ");
}

#[test]
fn wmt_test_sets_score_as_their_plain_text_does() {
    let workdir = with_cases();
    let lines = "Ihr Paket ging gestern raus.\nSalz & Pfeffer sind gratis.\n";
    workdir.write("hyp.txt", lines);
    workdir.write("ref.txt", lines.replace("gestern", "heute"));
    let scores = workdir.json("score --hyp hyp.txt --ref ref.txt --language de");

    let set = workdir.read("cases/pairs-wmt.xml");
    let reference = &set[set.find("<ref").unwrap()..set.find("</doc>").unwrap()];
    let output =
        reference.replace("ref", "hyp").replace("translator", "system").replace("heute", "gestern");
    let suite = "<doc id='s' testsuite='x'><src lang='en'><p><seg id='1'>Hi</seg></p></src></doc>";
    workdir.write("all.xml", set.replace("</doc>", &format!("{output}</doc>{suite}")));
    for side in ["hyp", "ref"] {
        let text = workdir.read(&format!("{side}.txt")).replace('&', "&amp;");
        let segments =
            text.lines().zip(1..).map(|(line, id)| format!("<seg id={id}>{line}</seg>\n"));
        workdir.write(
            &format!("{side}.sgm"),
            format!("<doc docid=d>\n{}</doc>", String::from_iter(segments)),
        );
    }
    for options in [
        "--hyp hyp.txt --ref all.xml --language de",
        "--hyp all.xml --ref all.xml --language de",
        "--hyp all.xml --ref ref.txt --language de",
        "--hyp hyp.sgm --ref ref.sgm --language de",
        "--hyp hyp.txt --ref cases/pairs.parquet --languages en,de",
    ] {
        let found = workdir.json(&format!("score {options}"));
        assert!(
            ["bleu", "chrf", "ter"].iter().all(|it| found[it] == scores[it]),
            "{options}: {found}"
        );
    }
}
