//! A job's way through the services.

use super::*;

#[tokio::test]
async fn a_job_runs_and_its_results_download() {
    let coordinator = Coordinator::new();
    let job = coordinator.submit("").await;
    assert_eq!(coordinator.download(&job, "").await.unwrap_err().code(), Code::FailedPrecondition);
    let (followed, ()) = tokio::join!(coordinator.log(&job, true), coordinator.start_worker());
    assert_eq!(followed.last().unwrap(), "succeeded");
    assert_eq!(followed, coordinator.log(&job, false).await);

    let files = coordinator.download(&job, "").await.unwrap();
    let names = [
        "job.yaml",
        "metrics.jsonl",
        "model/model.safetensors",
        "report.json",
        "translations/chat.txt",
    ];
    assert!(files.keys().eq(names), "{:?}", files.keys());
    assert_eq!(files["metrics.jsonl"], "one\ntwo\n");
    assert!(files["model/model.safetensors"] == weights("two"));

    let files = coordinator.download(&job, "one").await.unwrap();
    assert_eq!(files["metrics.jsonl"], "one\n");
    assert!(files["model/model.safetensors"] == weights("one"));
    let report: mmt_spec::Report = serde_json::from_str(&files["report.json"]).unwrap();
    assert_eq!((report.job, report.stages.len()), (job.id.clone(), 1));
    let unknown = coordinator.download(&job, "three").await.unwrap_err();
    assert_eq!(unknown.message(), "job-1 has no stage \"three\", only one, two");
}

#[tokio::test]
async fn a_damaged_result_is_not_sent_and_not_reused() {
    let coordinator = Coordinator::new();
    coordinator.start_worker().await;
    let first = coordinator.submit("").await;
    assert_eq!(coordinator.wait(&first).await, State::Succeeded);
    fs::rename(coordinator.file("artifacts/tasks"), coordinator.file("elsewhere")).unwrap();
    assert_eq!(coordinator.download(&first, "").await.unwrap_err().code(), Code::DataLoss);

    let second = coordinator.submit("").await;
    assert_eq!(coordinator.wait(&second).await, State::Succeeded);
    assert_eq!(coordinator.download(&second, "").await.unwrap()["metrics.jsonl"], "one\ntwo\n");
}

#[tokio::test]
async fn acknowledged_jobs_survive_a_restart() {
    let coordinator = Coordinator::new();
    let (kept, cancelled) = (coordinator.submit("kept").await, coordinator.submit("other").await);
    coordinator.user().await.cancel(cancelled.clone()).await.unwrap();

    let coordinator = Coordinator::start(coordinator.stop().await);
    assert_eq!(coordinator.submit("kept").await, kept);
    assert_eq!(coordinator.submit("new").await.id, "job-3");
    assert_eq!(coordinator.wait(&cancelled).await, State::Cancelled);
    assert_eq!(coordinator.log(&cancelled, true).await, ["submitted, with 11 tasks", "cancelled"]);
    assert!(
        coordinator.download(&cancelled, "").await.unwrap().keys().eq(["job.yaml", "report.json"])
    );
    coordinator.start_worker().await;
    assert_eq!(coordinator.wait(&kept).await, State::Succeeded);
}

#[tokio::test]
async fn a_silent_worker_is_given_up() {
    let state = tempfile::tempdir().unwrap();
    let server = Server::open(&options(state.path(), "127.0.0.1:0", &["--worker-timeout", "1"]));
    let coordinator = Coordinator::serve(server.unwrap(), state);
    let job = coordinator.submit("").await;
    let attached = coordinator.attach(WORKER_TOKEN, hello("mute", DeviceKind::Cpu, 1)).await;
    let (_outbox, mut inbox, _) = attached.unwrap();
    while inbox.message().await.unwrap().is_some() {}
    let log = coordinator.log(&job, false).await;
    assert_eq!(log.last().unwrap(), "rank 0 on mute/cpu:0 failed: worker mute was lost");
}
