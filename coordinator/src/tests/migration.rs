//! A state folder of format 1, in which job-1 has succeeded and job-2 was killed as it trained.

use std::process::Command;

use super::gc::{count_models, discarding};
use super::*;

fn released_state() -> TempDir {
    let state = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/released/state.tar.gz");
    let mut tar = Command::new("tar");
    tar.args(["-xzf", archive, "--strip-components", "1", "-C"]).arg(state.path());
    assert!(tar.status().unwrap().success());
    state
}

fn execute(state: &TempDir, statement: &str) {
    let db = rusqlite::Connection::open(state.path().join("jobs.sqlite")).unwrap();
    db.execute(statement, []).unwrap();
}

fn job_ref(number: u32) -> JobRef {
    JobRef { id: format!("job-{number}") }
}

#[tokio::test]
async fn its_jobs_are_all_there_and_gc_frees_them_only_when_told_to() {
    // The second start reads what the upgrade wrote.
    let coordinator = Coordinator::start(Coordinator::start(released_state()).stop().await);
    let mut user = coordinator.user().await;
    let jobs = user.list(Empty {}).await.unwrap().into_inner().jobs;
    assert_eq!(
        Vec::from_iter(jobs.iter().map(|job| job.state())),
        [State::Succeeded, State::Running]
    );
    assert!(jobs.iter().all(|job| job.owner == "admin" && job.languages == ["en-de"]));
    assert!(jobs[0].bleu.is_some());
    assert!(coordinator.log(&job_ref(2), false).await.contains(&"checkpoint at step 100".into()));
    let reply = coordinator.gc(mmt_proto::GcRequest::default()).await;
    assert_eq!((reply.garbage, reply.foreign), (vec![], vec![]));

    user.cancel(job_ref(2)).await.unwrap();
    for number in [1, 2] {
        coordinator.gc(discarding(&job_ref(number))).await;
    }
    assert_eq!(files_in(&coordinator.file("artifacts/tasks")), Vec::<PathBuf>::new());
}

#[tokio::test]
async fn only_the_original_owns_artifacts_that_lie_outside_it() {
    for is_original in [false, true] {
        let state = released_state();
        if is_original {
            // Its first job was then submitted after the store's file was made.
            let later = "json_set(record, '$.submitted_unix_ms', unixepoch() * 1000 + 60000)";
            execute(&state, &format!("UPDATE jobs SET record = {later}"));
        }
        let artifacts = copy_of(&state.path().join("artifacts"));
        let models = count_models(artifacts.path());
        Coordinator::with_artifacts(state, &artifacts).gc(discarding(&job_ref(1))).await;
        assert_eq!(count_models(artifacts.path()) < models, is_original);
    }
}

#[tokio::test]
async fn the_text_of_a_job_that_was_discarded_before_is_erased() {
    let state = released_state();
    execute(
        &state,
        "UPDATE jobs SET record = json_set(record, '$.discarded', json('true')) WHERE id = 1",
    );
    execute(&state, &format!("INSERT INTO log VALUES (NULL, 1, 0, 'corpus:chat', '{CHAT}')"));
    let coordinator = Coordinator::start(state);
    let bytes = fs::read(coordinator.file("jobs.sqlite")).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains(CHAT));
    let status = coordinator.user().await.status(job_ref(1)).await.unwrap().into_inner();
    assert!(status.report_json.contains("bleu") && !status.report_json.contains("samples"));
}
