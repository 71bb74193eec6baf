//! A file's way into the artifacts, in parts.

use mmt_proto::{GcRequest, UploadRequest, UploadedFile};

use super::*;
use crate::people::sha256;

async fn send(coordinator: &Coordinator, offset: u64, data: &str) -> Result<u64, Code> {
    let (sha256, size_bytes) = (sha256(CHAT.as_bytes()), CHAT.len() as u64);
    let part = UploadRequest { sha256, size_bytes, offset, data: data.into() };
    let reply = coordinator.user().await.upload(part).await;
    reply.map(|reply| reply.into_inner().received_bytes).map_err(|status| status.code())
}

#[tokio::test]
async fn an_upload_goes_on_after_a_restart_and_only_the_right_bytes_are_kept() {
    let (coordinator, size) = (Coordinator::new(), CHAT.len() as u64);
    assert_eq!(send(&coordinator, 0, &CHAT.to_uppercase()).await, Err(Code::DataLoss));
    assert_eq!(send(&coordinator, 1, CHAT).await, Err(Code::InvalidArgument));
    for offset in [0, 0, 20] {
        assert_eq!(send(&coordinator, offset, &CHAT[..10]).await, Ok(10));
    }
    let coordinator = Coordinator::start(coordinator.stop().await);
    coordinator.gc(GcRequest::default()).await;
    assert_eq!(send(&coordinator, 0, "").await, Ok(10));
    assert_eq!(send(&coordinator, 10, &CHAT[10..]).await, Ok(size));
    assert_eq!(send(&coordinator, 0, "").await, Ok(size));
    let stored = files_in(&coordinator.file("artifacts/tasks"));
    let file = stored.iter().find(|path| path.ends_with("file")).unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), CHAT);
    assert_eq!(files_in(&coordinator.file("uploads")), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn gc_keeps_an_upload_only_for_a_job() {
    let coordinator = Coordinator::new();
    let file = UploadedFile { sha256: sha256(CHAT.as_bytes()), ..UploadedFile::default() };
    let request = SubmitRequest { job_json: json(job(&[])), uploads: vec![file], ..<_>::default() };
    send(&coordinator, 0, CHAT).await.unwrap();
    assert_eq!(coordinator.gc(GcRequest::default()).await.garbage.len(), 1);
    let refusal = coordinator.user().await.submit(request.clone()).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Aborted);

    send(&coordinator, 0, CHAT).await.unwrap();
    coordinator.user().await.submit(request).await.unwrap();
    assert_eq!(coordinator.gc(GcRequest::default()).await.garbage, []);
}

#[tokio::test]
async fn a_file_that_would_fill_the_disk_is_refused_before_it_is_sent() {
    let state = tempfile::tempdir().unwrap();
    let server = open_with(state.path(), &["--max-upload-mib", &u32::MAX.to_string()]).unwrap();
    let coordinator = Coordinator::serve(server, state);
    let part =
        UploadRequest { sha256: sha256(b""), size_bytes: 1 << 51, ..UploadRequest::default() };
    let refusal = coordinator.user().await.upload(part).await.unwrap_err();
    assert!(refusal.message().ends_with("MiB free"), "{refusal}");
}

#[tokio::test]
async fn a_hash_names_no_other_folder() {
    let part = UploadRequest { sha256: "../artifacts".into(), ..UploadRequest::default() };
    let coordinator = Coordinator::new();
    let refusal = coordinator.user().await.upload(part).await.unwrap_err();
    assert_eq!(refusal.code(), Code::InvalidArgument);
}
