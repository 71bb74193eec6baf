//! An artifact is dropped only when the coordinator finds it gone or damaged too.

use mmt_proto::{Cause, WorkerState};

use super::*;

/// Has the first task that reads a model report it as missing, after `spoil` has had its folder.
async fn suspect_a_model(coordinator: &Coordinator, spoil: impl Fn(&Path) + Send + 'static) {
    let (artifacts, mut has_failed) = (coordinator.file("artifacts"), false);
    let fails = move |launch: &Launch| {
        let model = launch.inputs.get("model").filter(|_| !has_failed || !artifacts.exists())?;
        if !std::mem::replace(&mut has_failed, true) {
            spoil(&artifacts.join(model));
        }
        let suspect_inputs = vec![model.clone()];
        Some(Failed { suspect_inputs, ..Failed::new(Cause::Transient, "no such file") })
    };
    coordinator.start_worker_that(fails).await;
}

async fn wait_for_reason(coordinator: &Coordinator, job: &JobRef, wanted: &str) {
    let statuses = coordinator.user().await.watch(job.clone()).await.unwrap().into_inner();
    assert!(statuses.map(Result::unwrap).any(|status| status.reason.contains(wanted)).await);
}

async fn recomputes(coordinator: &Coordinator, job: &JobRef) -> bool {
    assert_eq!(coordinator.wait(job).await, State::Succeeded);
    coordinator.log(job, false).await.concat().contains("will be computed again")
}

#[tokio::test]
async fn a_worker_that_misses_a_whole_artifact_is_set_aside() {
    let coordinator = Coordinator::new();
    suspect_a_model(&coordinator, |_| {}).await;
    let job = coordinator.submit("").await;
    wait_for_reason(&coordinator, &job, "worker a is set aside: it cannot read an artifact").await;
    let mut user = coordinator.user().await;
    let worker = user.workers(Empty {}).await.unwrap().into_inner().workers.remove(0);
    assert!(worker.state() == WorkerState::SetAside && worker.reason.ends_with("mounted?"));
    user.drain(mmt_proto::DrainRequest { worker: "a".into(), undo: true }).await.unwrap();
    assert!(!recomputes(&coordinator, &job).await);
}

#[tokio::test]
async fn an_artifact_that_is_gone_is_computed_again() {
    let coordinator = Coordinator::new();
    suspect_a_model(&coordinator, |folder| fs::remove_dir_all(folder).unwrap()).await;
    assert!(recomputes(&coordinator, &coordinator.submit("").await).await);
}

#[tokio::test]
async fn nothing_is_dropped_while_the_coordinator_cannot_see_the_artifacts_either() {
    let coordinator = Coordinator::new();
    let (mounted, away) = (coordinator.file("artifacts"), coordinator.file("away"));
    let (from, to) = (mounted.clone(), away.clone());
    suspect_a_model(&coordinator, move |_| fs::rename(&from, &to).unwrap()).await;
    let job = coordinator.submit("").await;
    wait_for_reason(&coordinator, &job, "the coordinator cannot check that").await;
    fs::rename(&away, &mounted).unwrap();
    assert!(!recomputes(&coordinator, &job).await);

    fs::rename(&mounted, &away).unwrap();
    assert!(
        coordinator.download(&job, "").await.unwrap_err().message().ends_with("mounted there?")
    );
    fs::rename(&away, &mounted).unwrap();
    let log = coordinator.log(&coordinator.run(1).await, false).await;
    assert_eq!(log.iter().filter(|line| line.starts_with("reused")).count(), 9, "{log:?}");
}

#[tokio::test]
async fn a_coordinator_does_not_start_on_a_bare_mount_point() {
    let artifacts = tempfile::tempdir().unwrap();
    let state = Coordinator::with_artifacts(tempfile::tempdir().unwrap(), &artifacts).stop().await;
    let marker = files_in(artifacts.path()).remove(0);
    let start = || open_with(state.path(), &["--artifacts", artifacts.path().to_str().unwrap()]);
    fs::remove_file(&marker).unwrap();
    assert!(format!("{:#}", start().err().unwrap()).ends_with(marker.to_str().unwrap()));
    fs::write(&marker, "").unwrap();
    start().unwrap();
}
