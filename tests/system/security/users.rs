//! What the other users of a machine can read.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::FIRST_STAGE;
use crate::cluster::{Cluster, daemon};
use crate::harness::{Workdir, ended, until};

/// Calls `visit` for everything under `path`, and enters the folders for which it says so.
fn walk(path: &Path, visit: &mut impl FnMut(&Path, fs::Metadata) -> bool) {
    // The coordinator may be removing checkpoints meanwhile.
    let Ok(metadata) = path.metadata() else { return };
    if visit(path, metadata) && path.is_dir() {
        fs::read_dir(path).into_iter().flatten().for_each(|it| walk(&it.unwrap().path(), visit));
    }
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// The files with any content that the modes let a group or anyone else read.
fn exposed(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    walk(folder, &mut |path, metadata| {
        if metadata.is_file() && metadata.len() > 0 && metadata.mode() & 0o044 != 0 {
            files.push(path.into());
        }
        metadata.mode() & 0o011 != 0
    });
    files
}

/// Gives everything the modes that it had when nothing was closed.
fn open_up(folder: &Path) {
    walk(folder, &mut |path, metadata| {
        set_mode(path, if metadata.is_dir() { 0o755 } else { 0o644 });
        true
    });
    assert!(!exposed(folder).is_empty());
}

#[test]
fn local_state_is_private_even_if_it_was_left_open() {
    let workdir = Workdir::new();
    workdir.ok(&format!("submit tiny.yaml --local --state kept {FIRST_STAGE}"));
    assert_eq!(exposed(&workdir.path("kept")), [] as [PathBuf; 0]);
    open_up(&workdir.path("kept"));
    workdir.ok("status job-1 --state kept");
    assert_eq!(exposed(&workdir.path("kept")), [] as [PathBuf; 0]);
}

#[test]
fn so_are_a_clusters_state_and_artifacts() {
    let mut cluster = Cluster::start_with(Workdir::new(), "--artifacts shared", "");
    cluster.add_worker(1, 1);
    cluster.ok(&format!("submit tiny.yaml --wait {FIRST_STAGE}"));
    let folders = ["state", "shared"].map(|name| cluster.path(name));
    let assert_private =
        || assert_eq!(folders.each_ref().map(|it| exposed(it)).concat(), [] as [PathBuf; 0]);
    assert_private();
    cluster.kill_coordinator();
    folders.iter().for_each(|folder| open_up(folder));
    cluster.restart_coordinator();
    assert_private();
}

#[test]
#[ignore = "needs root"]
fn daemons_of_different_users_work_in_a_group_and_nobody_else_reads_their_files() {
    const GROUP: u32 = 61_000;
    let [coordinator, stranger, workers @ ..] = [61_001, 61_002, 61_003, 61_004];
    let mut workdir = Workdir::new();
    set_mode(&workdir.path(""), 0o755);
    for (folder, owner, mode) in [("state", coordinator, 0o755), ("shared", 0, 0o2775)] {
        fs::create_dir(workdir.path(folder)).unwrap();
        chown(workdir.path(folder), Some(owner), Some(GROUP)).unwrap();
        set_mode(&workdir.path(folder), mode);
    }
    // The build's own folder may be closed to those users.
    fs::copy(env!("CARGO_BIN_EXE_mmt-coordinator"), workdir.path("mmt-coordinator")).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_mmt-worker"), workdir.path("mmt-worker")).unwrap();
    let start = |workdir: &Workdir, user: u32, program: &str, arguments: &str| {
        let program = workdir.path(program).display().to_string();
        let mut command = workdir.command(&program, &format!("--exit-with-stdin {arguments}"));
        command.uid(user).gid(GROUP);
        daemon(command, &workdir.path(&format!("{user}.log")))
    };
    let options = "--state state --artifacts shared --listen 127.0.0.1:0";
    let mut daemons = vec![start(&workdir, coordinator, "mmt-coordinator", options)];
    let url = until("the coordinator", || fs::read_to_string(workdir.path("state/address")).ok());
    workdir.environment.push(("MMT_COORDINATOR", url.trim().into()));
    workdir.environment.push(("MMT_TOKEN_FILE", "state/user.token".into()));
    for user in workers {
        let token = format!("{user}.token");
        fs::copy(workdir.path("state/worker.token"), workdir.path(&token)).unwrap();
        chown(workdir.path(&token), Some(user), None).unwrap();
        let options = format!("--name {user} --token-file {token} --devices cpu:1 --threads 1");
        daemons.push(start(&workdir, user, "mmt-worker", &options));
    }
    workdir
        .ok("submit tiny.yaml --wait --set resources.min=2 --set checkpoint.every=2 --output out");

    let readable = |user, group, folder: &str| {
        let mut find = Command::new("find");
        find.arg(workdir.path(folder)).args(["-type", "f", "-size", "+0", "-readable"]);
        String::from_utf8(find.uid(user).gid(group).output().unwrap().stdout).unwrap()
    };
    assert!(readable(stranger, GROUP, "shared").contains("model.safetensors"));
    assert_eq!(readable(stranger, stranger, "shared"), "");
    assert_eq!(readable(stranger, GROUP, "state"), "");

    workdir.ok("gc --discard job-1");
    let mut left = workdir.command("find", "shared/tasks -type f");
    assert_eq!(ended(left.output().unwrap(), 0).0, "");
}
