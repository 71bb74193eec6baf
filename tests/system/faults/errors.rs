//! Errors that end a job.

use super::drill::{Drill, resumptions};
use crate::cluster::Cluster;
use crate::harness::{Workdir, assert_has};

/// Waits for the job to fail with that exit `code`, and gives the reason in its status.
fn failure(workdir: &Workdir, code: i32) -> String {
    workdir.fails(code, "wait job-1");
    let report = workdir.json("status job-1");
    assert_eq!(report["state"], "failed");
    report["reason"].as_str().unwrap().to_owned()
}

/// Spoils a weight of rank 1 after step 30. As nothing bad is saved, `resume` mends the job.
fn spoil_one_rank(effect: &str) -> String {
    let drill = Drill::new();
    drill.arm(1, "finetune", effect, "step", 31);
    drill.submit("");
    let reason = failure(&drill, 1);
    assert!(!drill.log().contains("checkpoint at step 40"));
    drill.ok("resume job-1");
    assert!(resumptions(&drill.finish()).iter().all(|&step| step == 20));
    reason
}

#[test]
fn a_nan_on_one_rank() {
    assert_has(&spoil_one_rank("nan"), "stage finetune diverged at step 31: loss nct is NaN");
}

#[test]
fn replicas_that_drift_apart() {
    let reason = spoil_one_rank("drift");
    assert_has(&reason, "stage finetune drifted apart at step 40, with loss nct ");
    assert_has(&reason, "Nothing after step 20 was saved");
}

#[test]
fn bad_data_fails_at_once() {
    let cluster = Cluster::start(&[1], 1);
    cluster.write("chats", "{\"turns\": oops}\n");
    cluster.ok(r#"submit tiny.yaml --set data.chat=[{"format":"jsonl","path":"chats"}]"#);
    assert_has(&failure(&cluster, 2), "chats:1");
    assert_eq!(cluster.ok("logs job-1").matches("rank 0 on").count(), 1);
}

#[test]
fn so_does_a_lack_of_memory() {
    let mut cluster = Cluster::start(&[], 1);
    let worker = cluster.worker_command(1, 1);
    let mut limited = cluster.command("prlimit", "--data=2000000000");
    limited.arg(worker.get_program()).args(worker.get_args());
    cluster.add_worker_by(limited);
    cluster
        .ok("submit tiny.yaml --set model.width=2048 --set model.ffn=16384 --set model.layers=12");
    assert_has(&failure(&cluster, 1), "out of memory on the host; lower `batch.tokens`");
    assert_eq!(cluster.ok("logs job-1").matches("[pretrain] started").count(), 1);
}

#[test]
fn a_crash_that_repeats_fails_the_job_until_it_is_resumed() {
    let drill = Drill(Cluster::start(&[1], 1));
    drill.freeze_after(0, 0);
    drill.submit("");
    for left in (0..5).rev() {
        let rank = drill.frozen_rank(0);
        if left > 0 {
            drill.freeze_after(0, 0);
        }
        drill.kill(rank);
    }
    assert_has(&failure(&drill, 1), "failed 5 times in a row");
    drill.ok("resume job-1");
    drill.finish();
}
