//! What scripts rely on: output, and exit codes.

mod closed_pipes;
mod files;

use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP};

use crate::cluster::{Cluster, daemon};
use crate::harness::{Workdir, assert_has, signal, until};

#[test]
fn a_job_waits_for_a_worker_and_says_so() {
    let mut cluster = Cluster::start(&[], 1);
    assert_eq!(cluster.ok("submit tiny.yaml"), "job-1\n");
    let report = cluster.json("status job-1");
    assert_eq!(report["state"], "queued");
    assert_has(report["reason"].as_str().unwrap(), "no worker");
    assert_has(&cluster.fails(1, "download job-1 out"), "is queued");

    cluster.add_worker(2, 1);
    assert_eq!(cluster.json("workers")[0]["devices"][1]["name"], "cpu:1");
    assert_has(&cluster.ok("logs job-1 --follow"), "[finetune]");
    assert_has(&cluster.ok("wait job-1"), "BLEU");
    assert_eq!(cluster.json("status --watch")[0]["state"], "succeeded");
    assert_has(&cluster.ok("cancel job-1"), "had already succeeded");
    let files = "job.yaml metrics.jsonl model/README.md model/config.json model/model.safetensors \
        model/tokenizer.json references/test.jsonl report.json \
        tensorboard/finetune/events.out.tfevents.0.mmt \
        tensorboard/intermediate/events.out.tfevents.0.mmt \
        tensorboard/pretrain/events.out.tfevents.0.mmt translations/test.txt turns/test.csv";
    let mut written: Vec<_> = cluster.ok("download job-1 out").lines().map(String::from).collect();
    written.sort();
    assert_eq!(written, files.split(' ').map(|file| format!("out/{file}")).collect::<Vec<_>>());
}

#[test]
fn cancelling_frees_the_devices() {
    let cluster = Cluster::start(&[2], 1);
    cluster.ok("submit tiny.yaml --set stages.finetune.steps=1000000");
    cluster.wait_for_checkpoint("job-1");
    assert_has(&cluster.ok("workers"), "job-1/finetune");
    assert_eq!(cluster.json("cancel job-1")["state"], "cancelled");
    assert_has(&cluster.fails(1, "wait job-1"), "was cancelled");
    until("the ranks' end", || (cluster.processes().len() == 2).then_some(()));
    assert_eq!(cluster.json("submit tiny.yaml --wait --set resources.min=2")["state"], "succeeded");
}

#[test]
fn bad_data_fails_the_job_with_its_file_and_line() {
    let cluster = Cluster::start(&[1], 1);
    let turn = r#"{"turns": [{"language": "en", "text": "Hi!", "translation": "Hallo!"}]}"#;
    cluster.write("chat.jsonl", format!("{turn}\n{turn}\n{}\n", turn.replace("text", "txet")));
    let submit =
        r#"submit tiny.yaml --wait --set data.chat=[{"format":"jsonl","path":"chat.jsonl"}]"#;
    assert_has(&cluster.fails(2, submit), "chat.jsonl:3: unknown field `txet`");
    let report = cluster.json("status job-1");
    assert_eq!(report["state"], "failed");
    assert_has(report["reason"].as_str().unwrap(), "chat.jsonl:3");
}

#[test]
fn bad_usage_and_bad_input_exit_with_2() {
    let cluster = Cluster::start(&[], 1);
    cluster.write("typo.yaml", "extends: tiny.yaml\noptimiser: {warmup: 1}\n");
    for (command, message) in [
        ("submit typo.yaml", "typo.yaml:2: optimiser: unknown key; did you mean `optimizer`?"),
        ("submit lost.yaml", "lost.yaml: cannot read"),
        ("submit tiny.yaml --set \u{1b}[2J=1", "unknown key"),
        ("submit tiny.yaml --workers 2", "--local"),
        ("status job-9", "job-9"),
        ("status --coordinator ftp://127.0.0.1", "not a coordinator's address"),
        ("translate --model lost", "lost/config.json"),
        ("score --hyp lost --ref tiny.yaml", "lost"),
    ] {
        assert_has(&cluster.fails(2, command), message);
    }
    assert_eq!(cluster.json("status"), serde_json::json!([]));
}

#[test]
fn a_wrong_token_or_a_lost_coordinator_exits_with_3() {
    let mut cluster = Cluster::start(&[], 1);
    cluster.write("wrong.token", "0123456789abcdef\n");
    for token in ["wrong.token", "state/worker.token"] {
        for command in ["submit tiny.yaml", "status", "workers", "cancel job-1"] {
            assert_has(
                &cluster.fails(3, &format!("{command} --token-file {token}")),
                "refused the token",
            );
        }
    }
    assert_eq!(cluster.json("status"), serde_json::json!([]));

    signal(cluster.coordinator.0.id(), SIGKILL);
    cluster.coordinator.0.wait().unwrap();
    assert_has(&cluster.fails(3, "status"), "cannot reach the coordinator");
    assert_has(&Workdir::new().fails(3, "submit tiny.yaml"), "--local");
}

#[test]
fn a_frozen_coordinator_is_reported_long_before_the_connection_gives_up() {
    let cluster = Cluster::start(&[], 1);
    cluster.ok("submit tiny.yaml");
    let mut waiting = daemon(cluster.mmtctl("wait job-1"), &cluster.path("wait.log"));
    let wait_for = |line| until(line, || cluster.read("wait.log").contains(line).then_some(()));
    wait_for("Waiting:");

    signal(cluster.coordinator.0.id(), SIGSTOP);
    let error = cluster.fails(3, "status");
    wait_for("does not answer");
    signal(cluster.coordinator.0.id(), SIGCONT);
    assert_has(&error, "does not answer; still trying");
    assert_has(&error, "no answer in 10 s");

    cluster.ok("cancel job-1");
    assert_eq!(waiting.exit_code(), Some(1));
    assert_has(&cluster.read("wait.log"), "was cancelled");
}

#[test]
fn a_dry_run_needs_no_cluster_and_leaves_nothing() {
    let workdir = Workdir::new();
    let plan =
        workdir.json("submit tiny.yaml --dry-run --local --set stages.intermediate.skip=true");
    let names: Vec<_> =
        plan["tasks"].as_array().unwrap().iter().map(|task| task["name"].clone()).collect();
    assert_eq!(names[names.len() - 3..], ["pretrain", "finetune", "evaluate"]);
    assert!(!workdir.path(".mmt").exists());
}
