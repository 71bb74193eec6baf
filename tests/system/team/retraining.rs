//! The same job on next month's export.

use serde_json::{Value, json};

use super::{each, start, write_desk, write_export};
use crate::harness::{Workdir, assert_has, ended, hashes, of_stages};

fn test_ids(workdir: &Workdir, folder: &str) -> Vec<Value> {
    let lines = workdir.read(&format!("{folder}/references/test.jsonl"));
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].take()).collect()
}

fn bleus(comparison: &Value) -> Vec<Value> {
    each(&comparison["systems"], "scores").iter().map(|it| it["bleu"]["mean"].clone()).collect()
}

#[test]
fn a_grown_export_keeps_the_first_stage_and_the_test_dialogues() {
    let cluster = start(Workdir::new(), "");
    let may = cluster.json("submit desk.yaml --output may");
    write_export(&cluster, 40);
    let june = cluster.json("submit desk.yaml --output june");
    assert_eq!(of_stages(&june, "reused"), [true, false]);
    assert_eq!(hashes(&june)[0], hashes(&may)[0]);
    let (before, after) = (test_ids(&cluster, "may"), test_ids(&cluster, "june"));
    assert!(after.len() > before.len() && after.starts_with(&before), "{before:?} {after:?}");
    assert_eq!(of_stages(&cluster.json("submit desk.yaml --wait"), "reused"), [true, true]);

    let shared = cluster.json("compare may june");
    assert_eq!(shared["segments"], cluster.read("may/translations/test.txt").lines().count());
    assert_eq!(bleus(&shared)[0], may["scores"]["test"]["bleu"]);
    assert_eq!(
        bleus(&cluster.json("compare june job-1")),
        Vec::from_iter(bleus(&shared).into_iter().rev())
    );
    assert_has(&cluster.ok("compare may june"), "that the jobs' test sets share");

    // A smaller or another export is no growth, and neither is a change to what the first stage trains on.
    let fresh = cluster.json("submit desk.yaml --wait --fresh");
    assert_eq!(of_stages(&fresh, "reused"), [false, false]);
    write_export(&cluster, 30);
    assert_eq!(of_stages(&cluster.json("submit desk.yaml --wait"), "reused"), [false, false]);
    write_export(&cluster, 40);
    cluster
        .write("data/export.jsonl", cluster.read("data/export.jsonl").replace("Street", "Avenue"));
    assert_eq!(of_stages(&cluster.json("submit desk.yaml --wait"), "reused"), [false, false]);
    write_export(&cluster, 50);
    cluster.ok("submit desk.yaml --wait");
    write_export(&cluster, 60);
    let pairs = cluster.read("data/pairs.jsonl");
    cluster.write("data/pairs.jsonl", pairs.split_once('\n').unwrap().1);
    assert_eq!(of_stages(&cluster.json("submit desk.yaml --wait"), "reused"), [false, false]);
}

#[test]
fn one_command_says_whether_the_new_model_beats_the_one_in_production() {
    let workdir = Workdir::new();
    write_desk(&workdir);
    workdir.ok("submit desk.yaml --local --output old");
    let report = workdir.json("submit desk.yaml --local --output new --set stages.pretrain.steps=300 --set stages.pretrain.validate.every=300");

    let comparison = workdir.json("compare old/model job-2 --require-better");
    assert_eq!(comparison["verdict"], "better");
    assert_has(&workdir.ok("compare old/model new"), "desk beats old/model: +");
    let (said, _) =
        ended(workdir.mmtctl("compare new/model old --require-better").output().unwrap(), 1);
    assert_has(&said, "desk is worse than new/model");
    // A model translates here as it did in its job.
    let same = workdir.json("compare new/model new");
    let bleu = &report["scores"]["test"]["bleu"];
    assert_eq!((json!(bleus(&same)), &same["verdict"]), (json!([bleu, bleu]), &json!("undecided")));

    let by_file = workdir.json("compare old/model new/model --ref new/references/test.jsonl");
    assert_eq!(by_file["segments"], same["segments"]);
    assert_eq!(
        bleus(&workdir.json("compare old/model new/model --job desk.yaml --data test")),
        bleus(&by_file)
    );
    workdir.write("test.en", "Hello!\nThank you.\n");
    workdir.write("test.de", workdir.ok("translate --model new/model test.en"));
    assert_has(&workdir.fails(2, "compare new/model --ref test.de"), "give --source");
    let by_lines = workdir.json("compare new/model --ref test.de --source test.en");
    assert_eq!(by_lines["systems"][0]["scores"]["chrf"]["mean"], 100.0);
}
