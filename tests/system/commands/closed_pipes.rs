//! A reader that has gone, as `head` does, changes neither the work nor the exit code.

use std::io::pipe;

use crate::cluster::Cluster;
use crate::harness::Workdir;

/// Runs `mmtctl` with nobody to read either of its outputs.
fn exit_code(workdir: &Workdir, arguments: &str) -> Option<i32> {
    let closed = || pipe().unwrap().1;
    workdir.mmtctl(arguments).stdout(closed()).stderr(closed()).status().unwrap().code()
}

#[test]
fn a_failed_job_is_a_failure() {
    let cluster = Cluster::start(&[1], 1);
    cluster.write("chat.jsonl", "not JSON\n");
    let submit =
        r#"submit tiny.yaml --wait --set data.chat=[{"format":"jsonl","path":"chat.jsonl"}]"#;
    for command in [submit, "wait job-1", "resume job-1 --wait"] {
        for json in ["", "--json"] {
            assert_eq!(
                exit_code(&cluster, &format!("{command} {json}")),
                Some(2),
                "{command} {json}"
            );
        }
    }
    // These two tell no outcome, so a reader may leave when it has seen enough.
    assert_eq!(exit_code(&cluster, "logs job-1"), Some(0));
    assert_eq!(exit_code(&cluster, "status job-1"), Some(0));
}

#[test]
fn a_job_is_trained_and_saved_all_the_same() {
    let workdir = Workdir::new();
    assert_eq!(exit_code(&workdir, "submit tiny.yaml --local --output out"), Some(0));
    assert!(workdir.path("out/model/model.safetensors").exists());
    assert_eq!(workdir.json("status job-1")["state"], "succeeded");
}
