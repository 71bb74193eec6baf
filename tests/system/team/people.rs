//! Named tokens, their roles, and the audit log.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use super::each;
use crate::cluster::Cluster;
use crate::harness::{Process, assert_has};

fn team() -> Cluster {
    let cluster = Cluster::start(&[], 1);
    for (name, role) in
        [("viewer", "read"), ("first", "submit"), ("second", "submit"), ("lead", "administer")]
    {
        cluster.ok(&format!("tokens add {name} --role {role}"));
    }
    cluster
}

#[test]
fn each_role_does_only_its_part_and_every_change_has_its_author() {
    let cluster = team();
    let by = |name: &str, command: &str| format!("{command} --token-file {name}.token");
    cluster.ok(&by("first", "submit tiny.yaml"));
    for command in ["status", "status job-1", "logs job-1", "workers", "diff job-1 job-1"] {
        cluster.ok(&by("viewer", command));
    }
    let of_own_jobs = [
        "tag job-1 a",
        "note job-1 b",
        "cancel job-1",
        "resume job-1",
        "cancel job-1",
        "delete job-1",
    ];
    for command in of_own_jobs.into_iter().chain(["submit tiny.yaml", "find 7"]) {
        assert_has(&cluster.fails(3, &by("viewer", command)), "needs the role `submit`");
    }
    for command in of_own_jobs {
        assert_has(&cluster.fails(3, &by("second", command)), "job-1 belongs to first");
    }
    for command in [
        "gc",
        "backup copy",
        "workers drain a",
        "audit",
        "tokens",
        "tokens add a --role read",
        "tokens revoke lead",
    ] {
        assert_has(&cluster.fails(3, &by("first", command)), "needs the role `administer`");
    }
    of_own_jobs.iter().for_each(|command| _ = cluster.ok(&by("first", command)));
    cluster.ok(&by("second", "submit tiny.yaml --priority 3"));
    cluster.ok(&by("lead", "cancel job-2"));

    let audit = cluster.ok("audit");
    let changes = Vec::from_iter(audit.lines().skip(3).map(|line| line.split_once(' ').unwrap().1));
    let expected = [
        "admin gave lead a token with the role administer",
        "first submitted job-1 at priority 0",
        "first set the tags of job-1 to [a]",
        "first changed the note of job-1",
        "first cancelled job-1",
        "first resumed job-1",
        "first cancelled job-1",
        "first deleted job-1",
        "second submitted job-2 at priority 3",
        "lead cancelled job-2",
    ];
    assert_eq!(changes, expected);
}

#[test]
fn a_revoked_token_ends_at_once_and_no_backup_brings_it_back() {
    let mut cluster = team();
    let token = cluster.read("first.token");
    assert_eq!(cluster.path("first.token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!cluster.read("state/people.json").contains(token.trim()));
    assert_has(&cluster.fails(2, "tokens add First --role read"), "first has a token");
    assert_has(&cluster.fails(2, "tokens revoke admin"), "cannot be revoked");
    cluster.ok("submit tiny.yaml --token-file first.token");
    cluster.ok("backup copy");

    let mut follower = cluster.mmtctl("logs job-1 --follow --token-file first.token");
    let mut follower =
        Process(follower.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    std::io::Read::read_exact(follower.0.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    cluster.ok("tokens revoke first");
    assert_eq!(follower.exit_code(), Some(3));

    cluster.kill_coordinator();
    for name in ["state/jobs.sqlite-wal", "state/jobs.sqlite-shm"] {
        std::fs::remove_file(cluster.path(name)).unwrap();
    }
    std::fs::copy(cluster.path("copy"), cluster.path("state/jobs.sqlite")).unwrap();
    cluster.restart_coordinator();
    assert_has(&cluster.fails(3, "status --token-file first.token"), "refused the token");
    assert_eq!(
        json!(each(&cluster.json("tokens"), "name")),
        json!(["admin", "viewer", "second", "lead"])
    );
    cluster.ok("tokens add first --role submit --output new.token");
    cluster.ok("cancel job-1 --token-file new.token");
}
