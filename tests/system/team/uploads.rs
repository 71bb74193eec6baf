//! Files and models that only the submitting machine has.

use std::fs;
use std::path::Path;

use super::start;
use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has, ended, hashes};
use crate::minio::Minio;

fn notes(cluster: &Cluster, arguments: &str) -> String {
    ended(cluster.mmtctl(arguments).output().unwrap(), 0).1
}

fn assert_uploads_train_as_local_files_do(cluster: &Cluster) {
    assert_has(&notes(cluster, "submit desk.yaml --output out"), "Uploading");
    let local = cluster.json("submit desk.yaml --local --state local");
    assert_eq!(hashes(&cluster.json("status job-1")), hashes(&local));

    let again = notes(cluster, "submit desk.yaml --wait");
    assert!(again.contains("export.jsonl already") && !again.contains("Uploading"), "{again}");
    // A model comes from this machine or from the cluster, and is the same.
    cluster.write("more.yaml", "extends: desk.yaml\nvocabulary: null\nmodel: null");
    let [by_folder, by_id] = ["out/model", "job-1"]
        .map(|model| cluster.json(&format!("submit more.yaml --wait --set init={model}")));
    assert_eq!(hashes(&by_folder), hashes(&by_id));
    assert_eq!(by_id["parent"]["weights_sha256"], hashes(&local)[1]);
}

#[test]
fn data_and_models_reach_a_shared_folder() {
    let cluster = start(Workdir::new(), "");
    assert_uploads_train_as_local_files_do(&cluster);
    assert_has(&cluster.fails(2, "submit desk.yaml --wait --remote-data"), "--data-root");
    assert_has(&cluster.fails(2, "submit more.yaml --set init=job-5"), "job-5 has no model");
    assert_has(&cluster.fails(2, "submit more.yaml --set init=job-9"), "there is no job");
}

#[test]
#[ignore = "needs minio"]
fn data_and_models_reach_s3() {
    let minio = Minio::start();
    assert_uploads_train_as_local_files_do(&start(minio.workdir(), "--artifacts s3://mmt/runs"));
}

#[test]
fn a_job_supplies_a_reverse_model_and_the_start_of_a_new_job() {
    let cluster = start(Workdir::new(), "");
    cluster.ok("submit desk.yaml --wait --set languages.source=de --set languages.target=en");
    let report = cluster.json("submit desk.yaml --wait --set evaluate.reverse_model=job-1");
    assert_eq!(report["scores"]["test"]["context"], "reverse-model");
    cluster.ok("init next --from data/export.jsonl --languages en,de --model job-2");
    assert_has(&cluster.read("next/job.yaml"), "\ninit: job-2\n");
    assert_has(&cluster.ok("submit next/job.yaml --dry-run"), "hash the model of job-2");
}

#[test]
fn what_the_workers_see_stays_and_what_is_too_large_is_refused() {
    let cluster = start(Workdir::new(), "--max-upload-mib 1");
    fs::rename(cluster.path("data"), cluster.path("cluster-data/data")).unwrap();
    let said = notes(&cluster, "submit desk.yaml --wait --data-dir cluster-data");
    assert!(!said.contains("Uploading"), "{said}");

    cluster.write("large.jsonl", vec![b'\n'; (1 << 20) + 1]);
    cluster.write("large.yaml", "extends: tiny.yaml\ndata: {extra: [{path: large.jsonl}]}");
    assert_has(&cluster.fails(2, "submit large.yaml"), "--max-upload-mib allows 1.00 MiB");
    assert_eq!(cluster.json("status").as_array().unwrap().len(), 1);
}

#[test]
fn an_error_names_the_users_own_file_in_any_format() {
    let cluster = start(Workdir::new(), "");
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    fs::copy(cases.join("pairs.zip"), cluster.path("data/pairs.zip")).unwrap();
    for name in ["pairs.parquet", "pairs.tmx"] {
        fs::copy(cases.join(name), cluster.path(&format!("data/more-{name}"))).unwrap();
    }
    cluster.write("packed.yaml", "extends: desk.yaml\ndata: {pairs: [{path: data/more-*}, {path: data/pairs.zip, columns: [en, de]}]}");
    let report = cluster.json("submit packed.yaml --wait");
    assert_eq!(report["files"]["pairs"].as_array().unwrap().len(), 3);

    cluster.write("data/export.jsonl", cluster.read("data/export.jsonl") + "{\"turns\": 5}\n");
    assert_has(&cluster.fails(2, "submit desk.yaml --wait"), "data/export.jsonl:21:");
}

#[test]
fn a_job_file_cannot_have_a_token_uploaded() {
    let cluster = start(Workdir::new(), "");
    std::os::unix::fs::symlink(cluster.path("state/user.token"), cluster.path("data/a.jsonl"))
        .unwrap();
    cluster.write("odd.yaml", "extends: tiny.yaml\ndata: {extra: [{path: data/a*}]}");
    assert_has(&cluster.fails(2, "submit odd.yaml"), "a.jsonl leads to a token or a key");
    assert_eq!(cluster.ok("audit"), "");
}

#[test]
fn a_damaged_upload_fails_its_job_and_is_sent_again() {
    let cluster = start(Workdir::new(), "");
    cluster.ok("submit desk.yaml --wait");
    let pattern = cluster.path("state/artifacts/tasks/*/*-upload/output/file");
    for file in glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(&file).unwrap();
        fs::write(file, text.replace("Street", "Avenue")).unwrap();
    }
    assert_has(&cluster.fails(1, "submit desk.yaml --wait"), "export.jsonl is damaged");
    assert_has(&notes(&cluster, "submit desk.yaml --wait"), "Uploading");
}

#[test]
fn a_downloaded_job_runs_as_it_is_and_follows_the_data_folder() {
    let cluster = start(Workdir::new(), "");
    let first = cluster.json("submit desk.yaml --output out");
    assert_eq!(hashes(&cluster.json("submit out/job.yaml --wait")), hashes(&first));
    fs::create_dir(cluster.path("moved")).unwrap();
    fs::rename(cluster.path("data"), cluster.path("moved/data")).unwrap();
    assert_has(&cluster.fails(2, "submit out/job.yaml --dry-run"), "no such file");
    let moved = cluster.json("submit out/job.yaml --wait --data-dir moved");
    assert_eq!(hashes(&moved), hashes(&first));
    assert_has(moved["files"]["chat"][0]["path"].as_str().unwrap(), "moved/data/export.jsonl");
}
