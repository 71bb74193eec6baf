//! What `gc` may remove when there is more than one copy of the store, and what it must erase.

use mmt_proto::{Cause, GcReply, GcRequest};

use super::*;

impl Coordinator {
    pub async fn gc(&self, request: GcRequest) -> GcReply {
        self.user().await.gc(request).await.unwrap().into_inner()
    }
}

pub fn discarding(job: &JobRef) -> GcRequest {
    GcRequest { discard: vec![job.id.clone()], ..GcRequest::default() }
}

pub fn count_models(artifacts: &Path) -> usize {
    files_in(artifacts).iter().filter(|file| file.ends_with("model.safetensors")).count()
}

#[tokio::test]
async fn a_copy_of_the_state_folder_removes_nothing_of_the_originals() {
    let artifacts = tempfile::tempdir().unwrap();
    let original = Coordinator::with_artifacts(tempfile::tempdir().unwrap(), &artifacts);
    original.start_worker().await;
    let first = original.run(1).await;
    // A look at the copy without --artifacts must not make it the owner.
    let copy = Coordinator::start(copy_of(original.state.path())).stop().await;
    let second = original.run(2).await;

    let copy = Coordinator::with_artifacts(copy, &artifacts);
    let reply = copy.gc(discarding(&first)).await;
    assert!(reply.garbage.is_empty() && !reply.foreign.is_empty());
    copy.start_worker().await;
    copy.gc(discarding(&copy.run(3).await)).await;
    assert_eq!(count_models(artifacts.path()), 4);
    for job in [&first, &second] {
        original.download(job, "").await.unwrap();
    }

    let original = Coordinator::with_artifacts(original.stop().await, &artifacts);
    original.gc(discarding(&first)).await;
    assert_eq!(count_models(artifacts.path()), 2);
}

#[tokio::test]
async fn a_copy_that_has_artifacts_of_its_own_frees_them() {
    let original = Coordinator::new();
    original.start_worker().await;
    let job = original.run(1).await;
    let copy = Coordinator::start(copy_of(original.state.path()));
    copy.gc(discarding(&job)).await;
    assert_eq!([&original, &copy].map(|it| count_models(it.state.path())), [2, 0]);
}

#[tokio::test]
async fn a_restored_backup_leaves_the_models_of_later_jobs_until_it_adopts_them() {
    let coordinator = Coordinator::new();
    coordinator.start_worker().await;
    let first = coordinator.run(1).await;
    let backup = coordinator.backup().await;
    coordinator.run(2).await;
    let state = coordinator.stop().await;
    fs::write(state.path().join("jobs.sqlite"), backup).unwrap();

    let restored = Coordinator::start(state);
    let left = restored.gc(GcRequest::default()).await.foreign;
    assert_eq!(count_models(restored.state.path()), 4);
    assert_eq!(restored.gc(GcRequest { adopt: true, ..GcRequest::default() }).await.garbage, left);
    assert_eq!(count_models(restored.state.path()), 2);
    restored.download(&first, "").await.unwrap();
}

#[tokio::test]
async fn no_chat_stays_in_the_state_folder_after_its_jobs_are_discarded() {
    let coordinator = Coordinator::new();
    let is_doomed = |launch: &Launch| launch.work.as_ref().unwrap().kind_json.contains("4242");
    let failure = Failed::new(Cause::BadInput, format!("line 3 has no language: {CHAT}"));
    coordinator.start_worker_that(move |launch| is_doomed(launch).then(|| failure.clone())).await;
    let (succeeded, failed) = (coordinator.run(1).await, coordinator.run(4242).await);
    assert_eq!(coordinator.wait(&failed).await, State::Failed);
    let has_chat =
        |file: &PathBuf| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(CHAT);
    assert!(has_chat(&coordinator.file("jobs.sqlite")));

    coordinator.gc(discarding(&succeeded)).await;
    assert!(coordinator.log(&failed, false).await.concat().contains(CHAT));
    coordinator.gc(discarding(&failed)).await;
    assert_eq!(files_in(coordinator.state.path()).into_iter().find(has_chat), None);
    let status = coordinator.user().await.status(succeeded.clone()).await.unwrap().into_inner();
    let report: mmt_spec::Report = serde_json::from_str(&status.report_json).unwrap();
    assert_eq!((status.state(), report.scores["chat"].bleu), (State::Succeeded, 42.0));
    assert_eq!(coordinator.log(&succeeded, false).await.last().unwrap(), "succeeded");
}
