//! Artifacts and data on S3.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP, SIGTERM};

use crate::cluster::{Cluster, coordinator_command, refusal};
use crate::faults::drill::{Drill, resumptions, thaw};
use crate::harness::{assert_has, hashes, signal, until};
use crate::minio::{Minio, SECRET_KEY};
use crate::security::FIRST_STAGE;

const ARTIFACTS: &str = "--artifacts s3://mmt/runs";
/// Keeps nothing, so every input comes from the bucket.
const NO_CACHE: &str = "--cache cache --cache-gib 0";

fn one_worker(minio: &Minio, coordinator_options: &str, worker_options: &str) -> Cluster {
    let mut cluster = Cluster::start_with(minio.workdir(), coordinator_options, worker_options);
    cluster.add_worker(1, 1);
    cluster
}

#[test]
#[ignore = "needs minio"]
fn a_job_whose_worker_is_killed_ends_as_in_a_shared_folder() {
    let minio = Minio::start();
    let drill = Drill::with(minio.workdir(), ARTIFACTS, "--cache cache");
    drill.hold_midway();
    let caches = || fs::read_dir(drill.path("cache")).unwrap().count();
    assert_eq!(caches(), 2);
    // It is rank 0's worker, so the checkpoint can come only from the bucket.
    drill.kill(drill.worker(0));
    assert_eq!(resumptions(&drill.finish()), [20]);

    assert!(!drill.path("state/artifacts").exists());
    until("the checkpoints' removal", || minio.keys("/checkpoints/").is_empty().then_some(()));
    for log in ["coordinator.log", "node0.log", "node1.log"] {
        assert!(!drill.read(log).contains(SECRET_KEY));
    }
    signal(drill.worker(1), SIGTERM);
    drill.wait_for_end(drill.worker(1));
    assert_eq!(caches(), 1, "only the killed worker leaves its cache");
}

#[test]
#[ignore = "needs minio"]
fn a_damaged_checkpoint_gives_way_to_the_one_before() {
    let minio = Minio::start();
    let drill = Drill::with(minio.workdir(), ARTIFACTS, "--cache cache");
    drill.freeze_after(1, 110);
    drill.submit("--set checkpoint.every=50");
    drill.wait_for_log("checkpoint at step 100");
    minio.damage(&minio.keys("step-100/model/model.safetensors")[0]);
    drill.kill(drill.frozen_rank(1));
    let log = drill.finish();
    assert_has(&log, "step-100/model/model.safetensors is damaged");
    assert_eq!(resumptions(&log).last(), Some(&50));
}

#[test]
#[ignore = "needs minio"]
fn an_outage_of_the_artifacts_is_waited_out() {
    let minio = Minio::start();
    let mut workdir = minio.workdir();
    workdir.environment.push(("AWS_TIMEOUT", "2s".into()));
    let drill = Drill::with(workdir, ARTIFACTS, "--cache cache --hang-timeout 5");
    let peer = drill.hold_midway();
    signal(minio.pid(), SIGSTOP);
    thaw(peer);
    drill.wait_for_log("waiting for S3");
    drill.wait_for("the stage's last step", || drill.rank(0).is_none().then_some(()));
    let waiting = glob::glob(&format!("{}/**/step-*", drill.path("cache").display())).unwrap();
    assert!(waiting.count() <= 3, "checkpoints pile up on the worker's disk");
    signal(minio.pid(), SIGCONT);
    assert!(resumptions(&drill.finish()).is_empty(), "{}", drill.log());
}

#[test]
#[ignore = "needs minio"]
fn so_is_one_of_the_data_for_longer_than_the_hang_timeout() {
    let minio = Minio::start();
    let mut workdir = minio.workdir();
    workdir.environment.push(("AWS_TIMEOUT", "2s".into()));
    let mut drill =
        Drill(Cluster::start_with(workdir, "", "--data-root s3://mmt --hang-timeout 3"));
    drill.add_worker(1, 1);
    // Reading this takes long enough for the outage to begin while a rank runs.
    minio.put("pairs.tsv", "one two three\teins zwei drei\n".repeat(1_000_000));
    drill.ok(&format!(
        r#"submit tiny.yaml {FIRST_STAGE} --set data.pairs=[{{"format":"tsv","columns":["en","de"],"path":"s3://mmt/pairs.tsv"}}]"#
    ));
    drill.wait_for_log("[vocabulary] started");
    let rank = drill.wait_for("its rank", || drill.rank(0));
    signal(minio.pid(), SIGSTOP);
    drill.wait_for_log("waiting for S3");
    // A request that is not waited out gives up after 20 seconds.
    sleep(Duration::from_secs(25));
    assert_eq!(drill.rank(0), Some(rank), "{}", drill.log());
    signal(minio.pid(), SIGCONT);
    drill.wait_for_log("[vocabulary] learnt");
    assert_eq!(drill.log().matches("[vocabulary] started").count(), 1, "{}", drill.log());
}

#[test]
#[ignore = "needs minio"]
fn a_damaged_output_is_refused_and_then_computed_again() {
    let minio = Minio::start();
    let cluster = one_worker(&minio, ARTIFACTS, NO_CACHE);
    let submit =
        &format!("submit tiny.yaml --wait --set model.ffn=10000 --set evaluate=null {FIRST_STAGE}");
    let first = cluster.json(submit);
    let in_parts = |tag: &str| tag.contains('-');
    let large: Vec<_> = minio.objects().into_iter().filter(|file| file.size > 8 << 20).collect();
    assert_eq!(large.len(), 2, "the weights and the moments");
    assert!(large.iter().all(|file| in_parts(file.e_tag.as_ref().unwrap())), "{large:?}");

    minio.damage(&minio.keys("model.safetensors")[0]);
    let error = cluster.fails(1, "download job-1 out");
    assert_has(&error, "s3://mmt/runs/tasks/");
    assert_has(&error, "model.safetensors is damaged: its checksum has changed");
    assert_eq!(fs::read_dir(cluster.path("out")).unwrap().count(), 0);

    // The worker finds this one.
    minio.damage(&minio.keys("output/tokenizer.json")[0]);
    assert_eq!(hashes(&cluster.json(submit)), hashes(&first));
    assert_has(&cluster.ok("logs job-2"), "tokenizer.json is damaged");
    cluster.ok("download job-2 out");
    assert!(fs::metadata(cluster.path("out/model/model.safetensors")).unwrap().len() > 8 << 20);
}

#[test]
#[ignore = "needs minio"]
fn gc_removes_what_no_job_needs_and_nothing_beside_the_prefix() {
    let minio = Minio::start();
    let cluster = one_worker(&minio, ARTIFACTS, NO_CACHE);
    cluster.ok("submit tiny.yaml --wait");
    // As an attempt leaves it, whose upload arrives after its folder was removed.
    let stray = minio.keys("model.safetensors")[0].replace("/output/", "/stray/");
    minio.put(&stray, "left over");
    minio.put(&stray.replace("runs/", "runs-2/"), "another's");
    minio
        .put(&stray.replace("/stray/", "999/unknown/"), "of an attempt that was not launched here");
    cluster.ok("gc --dry-run");
    assert_eq!(minio.keys("stray").len(), 2);
    cluster.ok("gc");
    assert_eq!(minio.keys("stray"), minio.keys("runs-2/"));
    assert_eq!([minio.keys("stray").len(), minio.keys("unknown").len()], [1, 1]);
    cluster.ok("gc --adopt");
    cluster.ok("download job-1 out");
    cluster.ok("gc --discard job-1");
    assert_eq!(minio.keys(""), minio.keys("runs-2/"));
}

#[test]
#[ignore = "needs minio"]
fn a_job_reads_data_and_models_from_s3_within_its_roots() {
    let minio = Minio::start();
    let cluster = one_worker(&minio, "", "--data-root . --data-root s3://mmt/open");
    for (name, words) in [("1.tsv", "one\teins\n"), ("2 ü.tsv", "two\tzwei\n"), ("3.tsv", "")] {
        cluster.write(name, words);
        minio.put(&format!("open/{name}"), words);
        minio.put(&format!("open-not/{name}"), words);
    }
    let submit = |path: &str| {
        format!(
            r#"submit tiny.yaml --wait {FIRST_STAGE} --set data.pairs=[{{"format":"tsv","columns":["en","de"],"path":"{path}"}}]"#
        )
    };
    let on_disk = cluster.json(&format!("{} --output out", submit("[12]*.tsv")));
    assert_eq!(hashes(&cluster.json(&submit("s3://mmt/open/[12]*.tsv"))), hashes(&on_disk));
    cluster.ok(&format!("{} --dry-run", submit("s3://mmt/open/1.tsv")));

    for (path, problem) in [
        ("s3://mmt/open/4.tsv", "s3://mmt/open/4.tsv: no such object"),
        ("s3://mmt/open/3.tsv", "have no text"),
        ("s3://mmt/open-not/1.tsv", "--data-root"),
        ("s3://mmt/open*/1.tsv", "--data-root"),
        ("s3://mmt/open/../open-not/1.tsv", "--data-root"),
    ] {
        assert_has(&cluster.fails(2, &submit(path)), problem);
    }

    for file in mmt_spec::MODEL_FILES {
        minio.put(
            &format!("open/model/{file}"),
            fs::read(cluster.path("out/model").join(file)).unwrap(),
        );
    }
    let scored =
        cluster.json("submit tiny.yaml --wait --set init=s3://mmt/open/model --set stages=null");
    // Only a job that trains knows which test turns its model has not seen.
    let mut expected = on_disk["scores"].clone();
    expected["test"].as_object_mut().unwrap().remove("unseen").unwrap();
    assert_eq!(scored["scores"], expected);
}

#[test]
#[ignore = "needs minio"]
fn a_missing_bucket_or_a_wrong_key_is_named_at_the_start() {
    let minio = Minio::start();
    let alone = minio.workdir();
    let coordinator = |options| coordinator_command(&alone, "127.0.0.1:0", options);
    let log = refusal(1, coordinator("--artifacts s3://lost/runs"));
    assert_has(&log, "cannot use --artifacts: s3://lost/runs: the bucket does not exist");

    let cluster = Cluster::start_with(minio.workdir(), ARTIFACTS, "");
    for variable in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        for mut daemon in [coordinator(ARTIFACTS), cluster.worker_command(1, 1)] {
            daemon.env(variable, "wrong");
            assert_has(&refusal(1, daemon), &format!("the key in {variable}"));
        }
        until("the worker's loss", || (!cluster.ok("workers").contains("node0")).then_some(()));
    }
}
