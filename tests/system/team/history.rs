//! Telling jobs of one name apart, a week later.

use serde_json::{Value, json};

use super::{each, start, write_export};
use crate::harness::{Workdir, assert_has, hashes};

#[test]
fn lists_say_what_each_job_was_and_can_be_filtered() {
    let mut cluster = start(Workdir::new(), "");
    cluster.ok("tokens add support --role submit");
    let report = cluster.json("submit desk.yaml --wait --tag live --note first");
    cluster.ok("workers drain node0");
    cluster.ok("submit desk.yaml --set seed=2 --token-file support.token");
    for job in ["job-1", "job-2"] {
        cluster.ok(&format!("tag {job} may june"));
        cluster.ok(&format!("tag {job} may --remove"));
    }
    cluster.ok("note job-2 second");
    assert_has(&cluster.fails(2, "tag job-1 a,b"), "is not a tag");
    cluster.kill_coordinator();
    cluster.restart_coordinator();

    let list = cluster.json("status");
    let fields = ["owner", "languages", "bleu", "set", "tags", "note"];
    let expected = json!([
        ["admin", "support"],
        [["en-de"], ["en-de"]],
        [report["scores"]["test"]["bleu"], null],
        [[], ["seed=2"]],
        [["live", "june"], ["june"]],
        ["first", "second"],
    ]);
    assert_eq!(json!(fields.map(|field| each(&list, field))), expected);
    assert_eq!(cluster.json("status job-1")["tags"], json!(["live", "june"]));
    for (filter, jobs) in
        [("owner:support", json!(["job-2"])), ("tag:live", json!(["job-1"])), ("july", json!([]))]
    {
        assert_eq!(json!(each(&cluster.json(&format!("status --filter {filter}")), "job")), jobs);
    }
    let text = cluster.ok("status --filter seed");
    ["support", "en-de", "june", "seed=2", "second"]
        .iter()
        .for_each(|cell| assert_has(&text, cell));
}

#[test]
fn diff_and_the_model_card_name_the_settings_and_the_data() {
    let cluster = start(Workdir::new(), "");
    let first = cluster.json("submit desk.yaml --output first");
    write_export(&cluster, 30);
    cluster.write("more.yaml", "extends: desk.yaml\nname: <b>\nvocabulary: null\nmodel: null");
    cluster.ok("submit desk.yaml --wait --set stages.finetune.steps=5");

    let diff = cluster.json("diff first job-2");
    assert_eq!(diff["settings"], json!([{"key": "stages.finetune.steps", "a": 4, "b": 5}]));
    let changed = each(&diff["data"], "key");
    assert!(changed.contains(&"chat: file".into()) && !changed.contains(&"pairs: file".into()));
    assert_has(
        &cluster.ok("diff first job-1"),
        "The settings are the same.\n\nThe data are the same.",
    );

    let mut sha256sum = cluster.command("sha256sum", "data/export.jsonl");
    let sum = String::from_utf8(sha256sum.output().unwrap().stdout).unwrap();
    let report = cluster.json("submit more.yaml --set init=job-1 --output third");
    assert_eq!(report["files"]["chat"][0]["sha256"], sum[..64]);
    let card = cluster.read("third/model/README.md");
    let hash = |report: &Value| hashes(report)[1].as_str().unwrap().to_owned();
    for fact in
        ["job-3", "job-1", r"# \<b\>", "export.jsonl", &sum[..64], &hash(&first), &hash(&report)]
    {
        assert_has(&card, fact);
    }
    assert!(!card.contains(cluster.path("data").to_str().unwrap()), "{card}");
}
