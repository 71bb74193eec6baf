//! Workers whose shared folder is not mounted, or whose disk is full.

use super::Network;
use crate::cluster::Cluster;
use crate::faults::drill::{Drill, thaw, workdir_on};
use crate::harness::{assert_has, of_stages, until};
use crate::security::FIRST_STAGE;

#[test]
#[ignore = "needs root and iproute2"]
fn a_worker_without_the_shared_folder_is_set_aside_and_costs_no_result() {
    let network = Network::new();
    let options = "--insecure --artifacts shared";
    let mut cluster = Cluster::start_with(workdir_on(network.host()), options, "");
    let (far, shared) = (network.host(), cluster.path("shared"));
    cluster.add_worker_by(far.wrap(&cluster.worker_command(1, 1)));
    cluster.ok(&format!("submit tiny.yaml --wait {FIRST_STAGE}"));

    // The folder goes from under one worker, and is missing when the other starts.
    far.hide(&shared);
    cluster.add_worker_by(far.wrap(&cluster.worker_command(1, 1)));
    cluster.ok("submit tiny.yaml");
    until("both workers to be set aside", || {
        let workers = cluster.ok("workers --json");
        (workers.matches("is the shared folder mounted").count() == 2).then_some(())
    });
    assert_eq!(cluster.json("status job-2")["state"], "queued");
    assert_eq!(far.run(&format!("ls -A '{}'", shared.display())), "");

    far.run(&format!("umount '{}'", shared.display()));
    cluster.ok("wait job-2");
    assert_eq!(of_stages(&cluster.json("status job-2"), "reused"), [true, false, false]);
    cluster.ok("download job-1 out");
}

#[test]
#[ignore = "needs root and iproute2"]
fn a_disk_that_is_full_when_a_stage_ends_is_waited_out() {
    let network = Network::new();
    let workdir = workdir_on(network.host());
    let disk = workdir.path("disk").display().to_string();
    let run = |drill: &Drill, line: String| drill.host.as_ref().unwrap().run(&line);
    workdir
        .host
        .as_ref()
        .unwrap()
        .run(&format!("mount --mkdir -t tmpfs -o size=32m disk '{disk}'"));
    let drill = Drill::with(workdir, "--insecure --artifacts disk", "");
    drill.freeze_after(1, 150);
    drill.submit("");
    drill.wait_for_log("checkpoint at step 140");
    let peer = drill.frozen_rank(1);
    // The second filler takes up what the removal of an old checkpoint has freed meanwhile.
    run(&drill, format!("cd '{disk}'; for n in 1 2; do cat /dev/zero > filler-$n; sleep 1; done"));
    thaw(peer);
    let tries = || drill.log().matches("[finetune] rank 0 on").count();
    drill.wait_for("two tries on the full disk", || (tries() >= 2).then_some(()));
    assert_has(&drill.log(), "No space left on device");

    run(&drill, format!("rm '{disk}'/filler-*"));
    drill.finish();
}
