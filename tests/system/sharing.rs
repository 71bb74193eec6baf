//! A cluster that several jobs share, and the commands that manage it.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::faults::assert_unharmed;
use crate::faults::drill::{Drill, NO_CHECKPOINTS, is_frozen, resumptions, thaw};
use crate::harness::{LONG, Process, Workdir, assert_has, ended, hashes, of_stages, until};

/// A short job that shares no stage with the drill's.
const OTHER_JOB: &str = "submit tiny.yaml --set seed=2";

/// Starts the job, and gives the node's rank, frozen after step 30 with no checkpoint written.
fn hold(drill: &Drill, node: usize) -> u32 {
    drill.freeze_after(node, 30);
    drill.submit(NO_CHECKPOINTS);
    drill.frozen_rank(node)
}

fn one_worker(ranks: usize) -> Drill {
    Drill(Cluster::start(&[ranks], 1))
}

#[track_caller]
fn assert_no_step_lost(log: &str) {
    assert!(resumptions(log).first().is_some_and(|&step| step >= 30), "{log}");
    assert!(!log.contains("failed"), "{log}");
}

fn worker_states(drill: &Drill) -> Value {
    drill.json("workers").as_array().unwrap().iter().map(|worker| worker["state"].clone()).collect()
}

fn restart_coordinator(drill: &mut Drill) {
    drill.coordinator.0.kill().unwrap();
    drill.coordinator.0.wait().unwrap();
    drill.restart_coordinator();
}

#[test]
fn a_higher_priority_preempts_through_a_checkpoint() {
    let drill = Drill::new();
    let rank = hold(&drill, 1);
    drill.ok(&format!("{OTHER_JOB} --priority -1"));
    assert_has(&drill.ok("status job-2"), "waits for 1 cpu device, with 0 free");
    assert!(!drill.log().contains("stopping"));
    drill.ok("cancel job-2");

    drill.ok(&format!("{OTHER_JOB} --priority 5"));
    drill.wait_for_log("[finetune] stopping: preempted by job-3");
    assert_has(&drill.ok("status job-3"), "waits for other tasks to stop");
    thaw(rank);
    let urgent = drill.json("wait job-3");
    assert_eq!((&urgent["priority"], of_stages(&urgent, "ranks")), (&json!(5), vec![json!(2); 3]));
    assert_no_step_lost(&drill.finish());
}

#[test]
fn a_stage_grows_onto_a_new_worker() {
    let mut drill = one_worker(1);
    let rank = hold(&drill, 0);
    drill.add_worker(1, 1);
    drill.wait_for_log("[finetune] stopping: growing onto free devices");
    thaw(rank);
    assert_no_step_lost(&drill.finish());
    assert_eq!(of_stages(&drill.json("status job-1"), "ranks"), [1, 1, 2]);
}

#[test]
fn a_drained_worker_hands_its_stage_over_and_stays_empty() {
    let mut drill = Drill::new();
    let rank = hold(&drill, 0);
    assert_has(&drill.fails(2, "workers drain node7"), "there is no worker \"node7\"");
    assert_eq!(drill.ok("workers drain node0"), "Worker node0 is draining\n");
    thaw(rank);
    let log = drill.finish();
    assert_no_step_lost(&log);
    assert!(!log.split_once("resumed from").unwrap().1.contains("node0"), "{log}");

    restart_coordinator(&mut drill);
    until("the workers", || (worker_states(&drill) == json!(["drained", "serving"])).then_some(()));
    assert_eq!(drill.ok("workers undrain node0"), "Worker node0 is serving\n");
    assert_eq!(of_stages(&drill.json(&format!("{OTHER_JOB} --wait")), "ranks"), [2, 2, 2]);
}

#[test]
fn two_jobs_train_side_by_side_on_one_node() {
    let drill = one_worker(4);
    drill.freeze_after(0, 30);
    drill.submit("");
    let frozen = || drill.processes().into_iter().map(|(pid, _)| pid).filter(|&pid| is_frozen(pid));
    drill.wait_for("a frozen rank", || frozen().next());

    let beside = drill.json(&format!("{OTHER_JOB} --wait"));
    assert_eq!(of_stages(&beside, "ranks"), [2, 2, 2]);
    assert_eq!(hashes(&beside), hashes(&Workdir::new().json(&format!("{OTHER_JOB} --local"))));
    frozen().for_each(thaw);
    assert_eq!(resumptions(&drill.finish()), [0; 0]);
}

#[test]
fn a_shared_stage_follows_its_highest_job_and_outlives_the_first() {
    let mut drill = Drill::new();
    let rank = hold(&drill, 1);
    // A third device, for the second job's own reading of the data.
    drill.add_worker(1, 1);
    drill.ok(&format!("submit tiny.yaml {LONG} --set resources.max=1"));
    until("the sharing", || {
        drill.ok("logs job-2").contains("[finetune] shared with").then_some(())
    });
    assert!(!drill.log().contains("stopping"));
    drill.ok("cancel job-1");
    assert_has(&drill.ok("logs job-2"), "stopping: shrinking to the resources of job-2");
    thaw(rank);

    let report = drill.json("wait job-2");
    assert_eq!(of_stages(&report, "reused"), [true, true, false]);
    assert_eq!(of_stages(&report, "ranks"), [2, 2, 1]);
    assert_no_step_lost(&drill.ok("logs job-2"));
    drill.ok("download job-2 out");
    assert_unharmed(&drill);
}

#[test]
fn a_worker_that_keeps_failing_is_set_aside() {
    let drill = Drill::new();
    let mut rank = hold(&drill, 1);
    for _ in 0..2 {
        drill.freeze_after(1, 30);
        drill.kill(rank);
        rank = drill.frozen_rank(1);
    }
    drill.kill(rank);
    let log = drill.finish();
    let (_, rest) = log.split_once("worker node1 is set aside, after 3 failures").expect(&log);
    assert!(!rest.contains("node1"), "{log}");
    assert_eq!(worker_states(&drill), json!(["serving", "set-aside"]));
    assert_eq!(drill.ok("workers undrain node1"), "Worker node1 is serving\n");
}

fn artifact_files(workdir: &Workdir) -> Vec<String> {
    let found = workdir.command("find", "state/artifacts/tasks -type f").output().unwrap();
    String::from_utf8(found.stdout).unwrap().lines().map(String::from).collect()
}

#[test]
fn gc_leaves_a_job_what_it_needs_until_it_is_discarded() {
    let drill = Drill::new();
    let rank = drill.hold_midway();
    let checkpoint = artifact_files(&drill).into_iter().find(|file| file.contains("/checkpoints/"));
    let attempt = checkpoint.as_ref().unwrap().split_once("/checkpoints/").unwrap().0;
    let litter = format!("{attempt}/checkpoints/torn");
    fs::create_dir(drill.path(&litter)).unwrap();
    drill.write(&format!("{litter}/weights"), [0; 1000]);
    drill.ok("gc");
    assert!(drill.path(&litter).exists(), "a running attempt keeps all that it writes");
    assert_has(&drill.fails(1, "gc --discard job-1"), "job-1 has not ended");

    drill.ok("cancel job-1");
    drill.wait_for_end(rank);
    assert_has(&drill.ok("gc --dry-run"), "checkpoints/torn");
    assert!(drill.path(&litter).exists());
    assert!(drill.json("gc --older-than 1h")["size_bytes"].as_u64().unwrap() >= 1000);
    assert!(!drill.path(&litter).exists());

    assert_eq!(drill.json("resume job-1 --priority 3 --wait")["priority"], 3);
    assert_eq!(drill.json("gc --discard job-1 --dry-run")["discarded"], json!(["job-1"]));
    drill.ok("gc");
    assert_eq!(resumptions(&drill.finish()), [20]);

    assert_has(&drill.ok("gc --older-than 0s"), "Discarded job-1");
    assert_eq!(artifact_files(&drill), [""; 0]);
    assert_has(&drill.fails(1, "download job-1 again"), "discarded by `gc`");
    assert_eq!(drill.json("status job-1")["state"], "succeeded");
    let anew = drill.json("submit tiny.yaml --wait");
    assert_eq!(of_stages(&anew, "reused"), [false; 3]);
}

#[test]
fn a_job_that_failed_on_a_file_resumes_once_that_is_mended() {
    let cluster = Cluster::start(&[1], 1);
    let pair = "Hello.\tHallo.\n";
    cluster.write("test.tsv", format!("{pair}Only one column.\n"));
    let source = "data.test=[{format: tsv,path: test.tsv,columns: [en,de]}]";
    let submitted = cluster.mmtctl("submit tiny.yaml --wait --set").arg(source).output().unwrap();
    assert_has(&ended(submitted, 2).1, "test.tsv");
    cluster.write("test.tsv", pair);
    assert_eq!(cluster.json("resume job-1 --wait")["state"], "succeeded");
    assert_eq!(cluster.ok("resume job-1"), "Job job-1 has succeeded\n");
}

#[test]
fn following_a_log_survives_a_restart_of_the_coordinator() {
    let mut drill = Drill(Cluster::start(&[], 1));
    drill.ok("submit tiny.yaml");
    let mut follow = drill.mmtctl("logs job-1 --follow");
    follow.stdout(fs::File::create(drill.path("followed")).unwrap()).stderr(Stdio::null());
    let mut follower = Process(follow.spawn().unwrap());
    until("the first line", || drill.read("followed").contains("submitted").then_some(()));
    restart_coordinator(&mut drill);
    drill.add_worker(1, 1);
    assert!(follower.0.wait().unwrap().success());
    assert_eq!(drill.read("followed"), drill.log());
    assert!(drill.log().ends_with("succeeded\n"));
}

#[test]
fn a_backup_of_a_running_coordinator_restores_its_jobs() {
    let mut cluster = Cluster::start(&[1], 1);
    cluster.ok("submit tiny.yaml --output before");
    assert_has(&cluster.ok("backup saved.sqlite"), "Saved the job store in saved.sqlite");
    assert_has(&cluster.fails(2, "backup saved.sqlite"), "saved.sqlite exists");
    cluster.ok(&format!("{OTHER_JOB} --wait"));
    let files = artifact_files(&cluster).len();

    cluster.kill_coordinator();
    let mut restore = cluster.command("sh", "-ec");
    restore.arg("mkdir old; mv state/jobs.sqlite* old/; cp saved.sqlite state/jobs.sqlite");
    ended(restore.output().unwrap(), 0);
    cluster.restart_coordinator();
    assert_has(&cluster.fails(2, "status job-2"), "there is no job");
    cluster.ok("download job-1 after");
    assert_eq!(cluster.read("after/report.json"), cluster.read("before/report.json"));
    assert_has(&ended(cluster.mmtctl("gc").output().unwrap(), 0).1, "`gc --adopt` removes them");
    assert_eq!(artifact_files(&cluster).len(), files);
    cluster.ok("gc --adopt");
    assert!(artifact_files(&cluster).len() < files);
    assert_eq!(of_stages(&cluster.json("submit tiny.yaml --wait"), "reused"), [true; 3]);
}
