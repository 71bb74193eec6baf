//! Finding what has read a dialogue, and deleting it for good.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::{address, each, start, write_desk};
use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has};
use crate::minio::Minio;

/// The files under these paths that quote any of the export.
fn quoting(workdir: &Workdir, paths: &str) -> String {
    let mut grep = workdir.command("grep", "-rlaF -e");
    grep.arg("Example Street").args(paths.split(' '));
    String::from_utf8(grep.output().unwrap().stdout).unwrap()
}

fn uses(found: &Value, job: &str) -> Vec<String> {
    let own = found["findings"].as_array().unwrap().iter().filter(|it| it["job"] == job);
    let file_name =
        |it: &Value| it["what"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    own.map(|it| format!("{}: {}", file_name(it), it["how"].as_str().unwrap())).collect()
}

/// The number of a dialogue in the slice for training, or else in that of the test.
fn number_in(is_test: bool) -> usize {
    let place = |number| mmt_dialogue::Dialogue::chat(format!("chat-{number}"), Vec::new()).place();
    (0..20).find(|number| (place(number.to_string()) >= 0.7) == is_test).unwrap()
}

#[test]
fn find_follows_a_dialogue_into_models_that_were_built_on_others() {
    let cluster = start(Workdir::new(), "");
    cluster.ok("submit desk.yaml --output out");
    cluster.ok("submit tiny.yaml --wait");
    cluster
        .write("more.yaml", "extends: tiny.yaml\nvocabulary: null\nmodel: null\ninit: out/model");
    cluster.ok("submit more.yaml --wait");

    let trained = cluster.json(&format!("find chat-{}", number_in(false)));
    assert_eq!(trained["jobs"], json!(["job-1", "job-3"]));
    let expected = [
        "vocabulary: learnt from it",
        "corpus:chat: has its text",
        "finetune: trained on it",
        "export.jsonl: may have its text",
    ];
    assert_eq!(uses(&trained, "job-1"), expected);
    assert!(
        uses(&trained, "job-3").contains(&"finetune: built on a model that trained on it".into())
    );

    let tested = cluster.json(&format!("find chat-{}", number_in(true)));
    assert_eq!(tested["jobs"], json!(["job-1"]));
    for how in
        ["held-out:test: has its text", "pretrain: validated on it", "evaluate: has its text"]
    {
        assert!(uses(&tested, "job-1").contains(&how.into()), "{tested}");
    }
    let by_text =
        cluster.mmtctl("find --json --text").arg(address(number_in(false))).output().unwrap();
    let by_text: Value = serde_json::from_slice(&by_text.stdout).unwrap();
    assert_eq!(each(&by_text["findings"], "folder"), each(&trained["findings"], "folder"));
    assert_eq!(cluster.json("find chat-20")["findings"], json!([]));
}

#[test]
fn find_looks_inside_packed_uploads_at_rows_that_no_corpus_has_read() {
    let cluster = start(Workdir::new(), "");
    let pack = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let mut pairs = fs::read_to_string(cluster.path("data/pairs.jsonl")).unwrap();
    pairs += "{\"broken\": \"Gro\\u00dfe Allee 7\n";
    let packed = pack(pairs.as_bytes());
    cluster.write("data/whole.jsonl.gz", &packed);
    cluster.write("data/cut.jsonl.gz", &packed[..packed.len() / 2]);
    for name in ["whole", "cut"] {
        let source = format!("{{path: data/{name}.jsonl.gz, format: jsonl, skip_bad_rows: true}}");
        cluster.write("packed.yaml", format!("extends: desk.yaml\ndata: {{pairs: [{source}]}}"));
        cluster.mmtctl("submit packed.yaml --wait").output().unwrap();
    }
    let found = cluster.mmtctl("find --json --text").arg("Große Allee 7").output().unwrap();
    let found: Value = serde_json::from_slice(&found.stdout).unwrap();
    assert_eq!(uses(&found, "job-1"), ["whole.jsonl.gz: has its text"]);
    assert_eq!(uses(&found, "job-2"), ["cut.jsonl.gz: may have its text"]);
}

fn assert_deleting_leaves_no_text(mut cluster: Cluster, artifacts: &str) {
    let kept = format!("state cache coordinator.log node0.log {artifacts}");
    cluster.ok("submit tiny.yaml --wait");
    cluster.mmtctl("submit desk.yaml --wait --note").arg(address(1)).output().unwrap();
    cluster.ok("submit desk.yaml --wait --set seed=2");
    cluster.write("data/export.jsonl", format!("{{\"turns\": \"{}\"}}", address(2)));
    assert_has(&cluster.fails(2, "submit desk.yaml --wait"), &address(2));
    assert_has(&quoting(&cluster, &kept), "jobs.sqlite");

    let shared = cluster.json("delete job-2 job-4");
    assert!(shared["sharing_jobs"].as_array().unwrap().contains(&"job-3".into()), "{shared}");
    cluster.ok("download job-3 out");
    assert_eq!(cluster.json("delete job-3")["silent_workers"], json!([]));
    assert_eq!(quoting(&cluster, &kept), "");

    cluster.kill_coordinator();
    cluster.restart_coordinator();
    assert_eq!(each(&cluster.json("status"), "job"), ["job-1"]);
    assert_has(&cluster.fails(2, "logs job-2"), "there is no job");
    cluster.ok("download job-1 other");
    assert_eq!(cluster.ok("submit tiny.yaml --set resources.device=cuda").trim(), "job-5");
    assert_has(&cluster.fails(1, "delete job-5"), "cancel it first");
}

#[test]
fn deleted_jobs_leave_no_text_in_the_state_or_a_shared_folder() {
    assert_deleting_leaves_no_text(start(Workdir::new(), "--artifacts shared"), "shared");
}

#[test]
#[ignore = "needs minio"]
fn nor_on_s3_or_in_a_workers_cache() {
    let minio = Minio::start();
    let cluster = start(minio.workdir(), "--artifacts s3://mmt/runs");
    assert_deleting_leaves_no_text(cluster, minio.bucket_folder().to_str().unwrap());
}

#[test]
fn nor_in_the_state_of_local_jobs() {
    let workdir = Workdir::new();
    write_desk(&workdir);
    workdir.ok("submit desk.yaml --local");
    assert_has(&quoting(&workdir, ".mmt"), "outputs/job-1");
    workdir.ok("delete job-1");
    assert_eq!(quoting(&workdir, ".mmt"), "");
    workdir.ok("submit tiny.yaml --local");
}
