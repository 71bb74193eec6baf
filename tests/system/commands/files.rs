//! Commands that write files replace nothing unasked, and leave nothing half written.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::cluster::{Cluster, daemon};
use crate::harness::{Workdir, assert_has, ended, until};

/// Every file under `folder`, hidden ones too.
fn contents(workdir: &Workdir, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = glob::glob(&format!("{}/**/*", workdir.path(folder).display())).unwrap();
    let files = paths.map(Result::unwrap).filter(|path| path.is_file());
    files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn the_users_job_file_is_never_replaced() {
    let cluster = Cluster::start(&[], 1);
    let job = cluster.read("tiny.yaml");
    cluster.write("job.yaml", &job);
    for options in ["", "--replace", "--local"] {
        let error = cluster.fails(2, &format!("submit job.yaml --output . {options}"));
        assert_has(&error, "./job.yaml is in the way");
    }
    assert_eq!(cluster.json("status"), serde_json::json!([]));

    cluster.ok("submit job.yaml");
    cluster.ok("cancel job-1");
    assert_has(&cluster.fails(2, "download job-1 . --replace"), "./job.yaml is in the way");
    assert_eq!(cluster.read("job.yaml"), job);
    assert!(!cluster.path("report.json").exists());
}

#[test]
fn an_output_folder_holds_one_job() {
    let cluster = Cluster::start(&[1], 1);
    cluster.ok("submit tiny.yaml --output out");
    cluster.write("out/notes.txt", "mine");
    let weights = || fs::read(cluster.path("out/model/model.safetensors")).unwrap();
    let trained = weights();
    for again in [
        "download job-1 out --stage pretrain",
        "download job-1 out",
        "submit tiny.yaml --output out",
        "submit out/job.yaml --output out",
        "download job-1 out --no-model",
    ] {
        cluster.ok(again);
    }
    assert_eq!(weights(), trained);

    let before = contents(&cluster, "out");
    let other = "submit tiny.yaml --set stages.finetune.skip=true --set evaluate=null";
    let refusal = "out holds job-1 (tiny), a job with other settings";
    assert_has(&cluster.fails(2, &format!("{other} --output out")), refusal);
    assert_eq!(cluster.ok(&format!("{other} --wait")), "job-4\n", "the refused one never ran");
    assert_has(&cluster.fails(2, "download job-4 out"), refusal);
    assert_has(&cluster.fails(2, "download job-4 out --no-model"), refusal);
    let early = "download job-1 out --no-model --stage pretrain";
    assert_has(&cluster.fails(2, early), "holds a model that these results are not from");
    assert_eq!(contents(&cluster, "out"), before);

    // The report shows whose files these are, even where the folder's record is lost.
    fs::remove_file(cluster.path("out/.mmt-output.json")).unwrap();
    assert_has(&cluster.fails(2, "download job-4 out"), refusal);
    cluster.ok("download job-4 out --no-model --replace");
    let left = [".mmt-output.json", "job.yaml", "notes.txt", "report.json"];
    let left = left.map(|name| cluster.path("out").join(name));
    assert_eq!(Vec::from_iter(contents(&cluster, "out").into_keys()), left);
    assert_has(&cluster.fails(2, "compare out"), "out has no translations");
}

#[test]
fn the_same_settings_on_other_data_are_another_job() {
    let cluster = Cluster::start(&[1], 1);
    let submit = r#"submit tiny.yaml --output out --set evaluate=null
        --set stages.intermediate.skip=true --set stages.finetune.skip=true
        --set data.pairs=[{"format":"tsv","columns":["en","de"],"path":"pairs.tsv"}]"#;
    cluster.write("pairs.tsv", "one\teins\ntwo\tzwei\n");
    cluster.ok(submit);
    let before = contents(&cluster, "out");

    cluster.write("pairs.tsv", "one\teins\ntwo\tzwei\nthree\tdrei\n");
    assert_has(&cluster.fails(2, submit), "a job with other data");
    assert_eq!(contents(&cluster, "out"), before);
    cluster.ok(&format!("{submit} --replace"));
    assert_has(&cluster.read("out/report.json"), "job-3");
}

#[test]
fn two_jobs_cannot_wait_for_one_folder() {
    let cluster = Cluster::start(&[], 1);
    let _first = daemon(cluster.mmtctl("submit tiny.yaml --output out"), &cluster.path("log"));
    until("the first job", || cluster.ok("status").contains("job-1").then_some(()));
    let second = "submit tiny.yaml --output out --set seed=2";
    assert_has(&cluster.fails(2, second), "another mmtctl is going to write in out");
}

#[test]
fn a_failed_write_leaves_nothing_that_blocks_another_try() {
    let workdir = Workdir::new();
    workdir.write("test.jsonl", r#"{"turns": [{"language": "de", "text": "Wo?"}, {"language": "en", "text": "Here.", "translation": "Hier."}]}"#);
    workdir.write("out.txt", "Da.\n");
    let ratings = "ratings write out.txt --ref test.jsonl --format jsonl --output";
    for (command, folder) in [("init", "a"), ("certs --host node", "b"), (ratings, "c")] {
        // A limit on the size of files makes writing fail, as a full disk does.
        let mut limited = workdir.command("sh", "-c");
        limited
            .args([r#"trap '' XFSZ; ulimit -f 0; exec "$0" "$@""#, env!("CARGO_BIN_EXE_mmtctl")]);
        let output = limited.args(command.split(' ')).arg(folder).output().unwrap();
        assert_has(&ended(output, 1).1, "cannot write");
        assert_eq!(contents(&workdir, folder), BTreeMap::new());
        workdir.ok(&format!("{command} {folder}"));
    }
}
