//! `mmtctl data`, and what a dry run finds in a job and its data.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::{env, fs, thread};

use serde_json::json;

use crate::harness::{Workdir, assert_has};

const EXPORT: &[u8] = b"Chat;Who;Lang;Text;Human\r\n\
    1;Ann;en-US;Hi there;Hallo\r\n2;\x1b[2JBo;de;Sch\xf6n;\r\n1;Ann;en-US;\"Bye\nnow, then\";\r\n";
const OPTIONS: &str = "--format csv --encoding latin1 --language-map en-US=en \
    --columns dialogue=Chat,speaker=Who,language=Lang,text=Text,translation=Human";

#[test]
fn inspect_counts_and_convert_keeps_everything() {
    let workdir = Workdir::new();
    workdir.write("export.csv", EXPORT);
    let text = workdir.ok(&format!("data inspect export.csv {OPTIONS}"));
    for wanted in ["2 dialogues, 3 turns", "Ann", "Bye now, then", "Schön"] {
        assert_has(&text, wanted);
    }
    let summary = workdir.json(&format!("data inspect export.csv {OPTIONS}"));
    let words = json!({"mean": 2.5, "median": 2, "p99": 3, "max": 3});
    assert_eq!(summary["languages"]["en"]["words"], words);
    assert_eq!(summary["languages"]["en"]["translated"], 1);
    assert_eq!(summary["speakers"]["Ann"], 2);

    workdir.ok(&format!("data convert export.csv {OPTIONS} --output chat.jsonl"));
    assert_eq!(workdir.json("data inspect chat.jsonl --format jsonl"), summary);
    assert_eq!(workdir.ok("data convert chat.jsonl --format jsonl"), workdir.read("chat.jsonl"));

    // A failure leaves the old output alone.
    let before = workdir.read("chat.jsonl");
    let unencoded = OPTIONS.replace("latin1", "utf-8");
    let error =
        workdir.fails(2, &format!("data convert export.csv {unencoded} --output chat.jsonl"));
    assert_has(&error, "export.csv:3: not UTF-8 text");
    assert_eq!(workdir.read("chat.jsonl"), before);
    assert_eq!(fs::read_dir(workdir.path(".")).unwrap().count(), 3);

    workdir.write("a.en", "Hi\nBye\n");
    workdir.write("a.de", "Hallo\nTschüs\n");
    assert_eq!(workdir.json("data inspect --format parallel --files en=a.en,de=a.de")["turns"], 2);
    workdir.write("a.th", "ขอบคุณมากครับ\nขอบคุณมากครับ\n");
    let thai = workdir.json("data inspect --format parallel --files en=a.en,tha=a.th");
    assert_eq!(thai["languages"]["en"]["translation_words"]["max"], 3);
    assert_eq!(workdir.json("data inspect --job tiny.yaml --data chat")["dialogues"], 20);
    for (options, message) in [
        ("a.en", "--format"),
        ("a.en --format csv", "no header tells what its columns hold"),
        ("a.en --format csv --columns txet=A", "unknown field `txet`"),
        ("a.en --format tmx --language en", "language: not an option of tmx"),
        ("a.en --format jsonl --encoding klingon", "unknown encoding"),
    ] {
        assert_has(&workdir.fails(2, &format!("data inspect {options}")), message);
    }
}

#[test]
fn convert_joins_a_jobs_exports_and_keeps_their_codes() {
    let workdir = Workdir::new();
    workdir.write("jan.csv", "Chat,Lang,Text\n7,en-US,Hi\n7,DE,Hallo\n");
    workdir.write("feb.csv", "Chat,Lang,Text\n7,en-US,Hi\n7,DE,Hallo\n7,deu,Danke\n");
    let columns = "columns: {dialogue: Chat, language: Lang, text: Text}";
    let [jan, feb] =
        ["jan", "feb"].map(|name| format!("{{format: csv, path: {name}.csv, {columns}}}"));
    workdir.write("job.yaml", format!("extends: tiny.yaml\ndata: {{mine: [{jan}, {feb}]}}"));

    let turns = [("en-US", "Hi"), ("DE", "Hallo"), ("deu", "Danke")];
    let turns = turns.map(|(language, text)| json!({"language": language, "text": text}));
    let chat = json!({"id": "7", "turns": turns});
    assert_eq!(workdir.ok("data convert --job job.yaml --data mine"), format!("{chat}\n"));
    let summary = workdir.json("data inspect --job job.yaml --data mine");
    assert_eq!(summary["languages"]["de"]["turns"], 2);
}

#[test]
fn control_codes_in_a_file_do_not_reach_the_terminal() {
    let workdir = Workdir::new();
    let text = "a\u{9b}2J\u{7f}\u{85}b";
    let turn = json!({"speaker": text, "language": text, "text": text, "translation": text});
    workdir.write("a.jsonl", json!({"id": text, "turns": [turn]}).to_string());
    for command in ["convert", "inspect", "inspect --json"] {
        let shown = workdir.ok(&format!("data {command} a.jsonl --format jsonl"));
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "{shown:?}");
    }
    assert_eq!(workdir.json("data convert a.jsonl --format jsonl")["turns"][0], turn);
}

#[test]
fn a_refusal_of_columns_gives_options_that_work() {
    let workdir = Workdir::new();
    workdir.write("a.tsv", include_str!("../cases/pairs-after-urls.tsv"));
    let error = workdir.fails(2, "data convert a.tsv --format tsv --columns en,de");
    assert_has(&error, "--columns _,_,en,de");
    let pairs = workdir.ok("data convert a.tsv --format tsv --columns _,_,en,de");
    assert_has(&pairs, r#""text":"The shop opens at nine.","translation":"Der Laden"#);

    assert_has(&error, "columns: [_, _, en, de]");
    let data = "data: {pairs: [{format: tsv, path: a.tsv, columns: [_, _, en, de]}]}";
    workdir.write("job.yaml", format!("extends: tiny.yaml\n{data}"));
    assert_eq!(workdir.ok("data convert --job job.yaml --data pairs"), pairs);
}

/// A turn of `jsonl`, from `speaker:language:translation`.
fn turn(written: &str) -> serde_json::Value {
    let [speaker, language, translation] = written.split(':').collect::<Vec<_>>()[..] else {
        panic!("{written}")
    };
    json!({"speaker": speaker, "language": language, "text": "text", "translation": translation})
}

/// `tiny.yaml`, with these dialogues as the corpus `name`.
fn job_with(workdir: &Workdir, name: &str, dialogues: &[&str]) {
    let line = |turns: &&str| json!({"turns": Vec::from_iter(turns.split(' ').map(turn))});
    workdir.write(
        "my.jsonl",
        dialogues.iter().map(|turns| format!("{}\n", line(turns))).collect::<String>(),
    );
    let data = format!("data: {{{name}: [{{format: jsonl, path: my.jsonl}}]}}");
    workdir.write("job.yaml", format!("extends: tiny.yaml\n{data}"));
}

#[test]
fn a_dry_run_finds_data_that_cannot_serve() {
    let workdir = Workdir::new();
    let chat = "A:en:x B:de:x A:en:x";
    job_with(&workdir, "chat", &[chat; 2]);
    assert_has(&workdir.ok("submit job.yaml --dry-run"), "finetune");
    for (name, dialogues, message) in [
        ("chat", &[][..], "data.chat: `chat` has no text"),
        ("chat", &[chat, "A:fr:x"], "my.jsonl:2: text in \"fr\""),
        ("chat", &["A:en: B:en: A:en:"; 2], "losses.nct: `chat` has no turn in both en and de"),
        ("chat", &[chat], "losses.ud: `chat` has no two dialogues"),
        ("chat", &[":en:x :de:x :en:x"; 2], "stages.finetune.losses.sd: `chat` has no speakers"),
        ("chat", &["A:en:x B:de:x"; 2], "losses.sd: `chat` has no turn that follows"),
        ("test", &["B:de:x"], "`test` has no turn spoken in en"),
        ("test", &[chat, "A:en: B:de:x"], "my.jsonl:2: no reference for \"text\""),
    ] {
        job_with(&workdir, name, dialogues);
        assert_has(&workdir.fails(2, "submit job.yaml --dry-run"), message);
        assert_has(&workdir.fails(2, "submit job.yaml --local"), message);
    }
    assert!(!workdir.path(".mmt").exists());

    job_with(&workdir, "extra", &["A:en: B:en: A:en:"; 2]);
    let one_side = "submit job.yaml --dry-run --set stages.finetune.losses.ud_mono.sides=target";
    assert_has(&workdir.fails(2, one_side), "ud_mono: `extra` has no text in de");
}

#[test]
fn a_dry_run_names_every_missing_file_unless_only_workers_see_them() {
    let workdir = Workdir::new();
    let data = "data: {pairs: [{format: parallel, files: {en: a.en, de: a.de}}]}";
    workdir.write("job.yaml", format!("extends: tiny.yaml\n{data}"));
    let error = workdir.fails(2, "submit job.yaml --dry-run");
    for wanted in ["a.en: no such file", "a.de: no such file", "--remote-data"] {
        assert_has(&error, wanted);
    }
    assert_has(
        &workdir.fails(0, "submit job.yaml --dry-run --remote-data"),
        "warning: not checked: ",
    );

    workdir.write("a.en", "a\n".repeat(9_999));
    workdir.write("a.de", "x\n".repeat(10_000));
    assert_has(&workdir.fails(2, "submit job.yaml --dry-run --remote-data"), "a.en has 9999 lines");

    // It reads only the start of a large corpus, and so can only warn.
    workdir.write("a.en", "a\n".repeat(300_000));
    workdir.write("a.de", "\n".repeat(250_000) + &"x\n".repeat(50_000));
    let warning = "warning: data.pairs: the start of `pairs` has no text";
    assert_has(&workdir.fails(0, "submit job.yaml --dry-run"), warning);
}

#[test]
fn a_job_file_means_what_people_mean() {
    let workdir = Workdir::new();
    workdir.write("a.tsv", "Hei\tHi\n");
    let job = "name: x\nlanguages: {source: no, target: en}\n\
        data: {pairs: [{format: tsv, path: a.tsv, columns: [no, en]}]}\n\
        optimizer: {learning_rate: 1e-3}\n\
        stages:\n- name: s\n  steps: 5\n  batch: {tokens: 64, shards: 1}\n  \
        losses: {sent: {task: translate, data: pairs}}\n";
    for saved in [job.to_owned(), format!("\u{feff}{}", job.trim_end().replace('\n', "\r\n"))] {
        workdir.write("job.yaml", saved);
        let plan = workdir.json("submit job.yaml --dry-run").to_string();
        assert_has(&plan, r#""source":"no""#);
        assert_has(&plan, r#""learning_rate":0.001"#);
    }
    workdir.write("job.yaml", job.replace("steps: 5", "steps: 0"));
    assert_has(
        &workdir.fails(2, "submit job.yaml --dry-run"),
        "job.yaml:7: stages.s.steps: must be",
    );
    workdir.write("job.yaml", job.replace("steps: 5", "steps: 5\n  steps: 6"));
    let error = workdir.fails(2, "submit job.yaml --dry-run");
    for wanted in ["job.yaml:8", "`steps` is repeated"] {
        assert_has(&error, wanted);
    }
}

/// A workdir whose mirror answers a path with `file`'s bytes, and the paths that are asked for.
fn mirrored(
    file: impl Fn(&str) -> Option<Vec<u8>> + Send + 'static,
) -> (Workdir, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut workdir = Workdir::new();
    let url = format!("http://{}", listener.local_addr().unwrap());
    workdir.environment = vec![("MMT_DATA_MIRROR", url), ("NO_PROXY", "127.0.0.1".into())];
    let (asked, paths) = mpsc::channel();
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let _ = asked.send(path.to_owned());
            let (status, body) =
                file(path).map_or(("404 Not Found", vec![]), |body| ("200 OK", body));
            let length = body.len();
            let head = format!(
                "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            );
            stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
        }
    });
    (workdir, paths)
}

#[test]
fn fetch_saves_nothing_that_is_wrong_and_replaces_nothing() {
    let (workdir, paths) = mirrored(|path| path.ends_with(".json").then(|| b"{}".into()));
    assert_has(&workdir.fails(1, "data fetch bcontrast"), "train.json has the SHA-256 44136fa3");
    let pinned = "/Unbabel/BConTrasT/96f33050c704eea1c10da6e8effcfb5495539e74/train.json";
    assert_eq!(paths.recv().unwrap(), pinned);
    assert_has(&workdir.fails(1, "data fetch bmeld"), "404");
    assert!(!workdir.path("bcontrast").exists() && !workdir.path("bmeld").exists());

    workdir.write("train.json", "mine");
    assert_has(&workdir.fails(2, "data fetch bcontrast ."), "train.json differs");
    assert_eq!(workdir.read("train.json"), "mine");
}

#[test]
#[ignore = "needs MMT_TEST_DATA"]
fn fetch_saves_the_published_files_once() {
    let data = PathBuf::from(env::var_os("MMT_TEST_DATA").expect("MMT_TEST_DATA is set"));
    for (name, files) in [("bcontrast", 4), ("bmeld", 3)] {
        let folder = data.join(name);
        let (workdir, paths) =
            mirrored(move |path| fs::read(folder.join(path.rsplit('/').next()?)).ok());
        let saved = workdir.ok(&format!("data fetch {name}"));
        for file in saved.lines() {
            assert!(
                fs::read(workdir.path(file)).unwrap() == fs::read(data.join(file)).unwrap(),
                "{file}"
            );
        }
        assert_eq!(workdir.ok(&format!("data fetch {name}")), saved);
        assert_eq!([saved.lines().count(), paths.try_iter().count()], [files; 2]);
    }
}
