//! Checkpoints that are cut short or damaged, and leave the one before in force.

use std::fs;
use std::path::PathBuf;

use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::drill::{Drill, resumptions, thaw, workdir_on};
use crate::harness::assert_has;
use crate::network::Network;

/// The folder of `finetune`'s checkpoints, as no other task has any.
fn checkpoints(drill: &Drill) -> PathBuf {
    let inside = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let attempts = inside(drill.path("state/artifacts/tasks")).flat_map(inside);
    let mut folders = attempts.map(|attempt| attempt.join("checkpoints"));
    folders.find(|folder| folder.join("step-20").exists()).unwrap()
}

#[test]
fn a_kill_while_one_is_written() {
    let drill = Drill::new();
    let peer = drill.hold_midway();
    // Nobody reads the pipe, so the writer stays between the model and the optimizer's state.
    let next = checkpoints(&drill).join("step-40");
    fs::create_dir(&next).unwrap();
    mkfifo(&next.join("optimizer.safetensors"), Mode::S_IRWXU).unwrap();
    thaw(peer);
    drill.wait_for("half a checkpoint", || {
        next.join("model/model.safetensors").exists().then_some(())
    });
    drill.kill(drill.rank(0).unwrap());
    assert_eq!(resumptions(&drill.finish()), [20]);
}

#[test]
fn a_flipped_bit() {
    let drill = Drill::new();
    drill.freeze_after(1, 45);
    drill.submit("");
    drill.wait_for_log("checkpoint at step 40");
    let weights = checkpoints(&drill).join("step-40/model/model.safetensors");
    let mut bytes = fs::read(&weights).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(weights, bytes).unwrap();
    drill.kill(drill.frozen_rank(1));

    let log = drill.finish();
    assert_has(&log, "warning: passing over the checkpoint at step 40");
    assert_has(&log, "model.safetensors is damaged");
    assert_eq!(resumptions(&log), [40, 20]);
}

#[test]
#[ignore = "needs root and iproute2"]
fn a_full_disk() {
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
    drill.freeze_after(0, 70);
    let peer = drill.hold_midway();
    // This leaves room for the start of a checkpoint.
    run(&drill, format!("cd '{disk}'; cat /dev/zero > filler; truncate --size=-64K filler"));
    thaw(peer);
    let leader = drill.frozen_rank(0);
    drill.wait_for_log("warning: no checkpoint at step 40");
    assert_has(&drill.log(), "No space left on device");
    assert_eq!(run(&drill, format!("find '{disk}' -name step-40")), "");

    run(&drill, format!("rm '{disk}/filler'"));
    drill.kill(leader);
    assert_eq!(resumptions(&drill.finish()), [20]);
}
