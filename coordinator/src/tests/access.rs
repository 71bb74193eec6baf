//! Who and what is let in.

use mmt_proto::VERSION_HEADER;
use tonic::transport::Channel;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_reflection::pb::v1::ServerReflectionRequest;
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_request::MessageRequest;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;

use super::*;

/// Connects without a token or a version, as a general gRPC tool does.
async fn bare_channel(coordinator: &Coordinator) -> Channel {
    let address = fs::read_to_string(coordinator.file(ADDRESS)).unwrap().trim().to_owned();
    Channel::from_shared(address).unwrap().connect().await.unwrap()
}

#[tokio::test]
async fn each_token_opens_its_own_service_only() {
    let coordinator = Coordinator::new();
    let user_token = fs::read_to_string(coordinator.file(USER_TOKEN)).unwrap();
    let user_token = user_token.trim();
    fs::write(coordinator.file("short"), &user_token[..63]).unwrap();
    fs::write(coordinator.file("long"), format!("{user_token}0")).unwrap();
    fs::write(coordinator.file("windows"), format!("\u{feff}{user_token}\r\n\r\n")).unwrap();

    for (file, as_user, as_worker) in [
        (USER_TOKEN, true, false),
        ("windows", true, false),
        (WORKER_TOKEN, false, true),
        ("short", false, false),
        ("long", false, false),
    ] {
        let listed = coordinator.connect(file).await.jobs().list(Empty {}).await.map(drop);
        let attached = coordinator.attach(file, hello("a", DeviceKind::Cpu, 1)).await.map(drop);
        assert_eq!((listed.is_ok(), attached.is_ok()), (as_user, as_worker), "{file}");
        for status in [listed.err(), attached.err()].into_iter().flatten() {
            assert_eq!(status.code(), Code::Unauthenticated);
            assert!(!status.message().contains(&user_token[..8]));
        }
    }
}

#[tokio::test]
async fn a_call_without_a_token_is_refused() {
    let coordinator = Coordinator::new();
    let mut client = mmt_proto::jobs_client::JobsClient::new(bare_channel(&coordinator).await);
    assert_eq!(client.list(Empty {}).await.unwrap_err().code(), Code::Unauthenticated);
}

#[tokio::test]
async fn a_client_of_another_version_is_told_so() {
    let coordinator = Coordinator::new();
    let mut client = mmt_proto::jobs_client::JobsClient::new(bare_channel(&coordinator).await);
    let mut bearer = Bearer::from_file(&coordinator.file(USER_TOKEN)).unwrap();
    let mut request = tonic::service::Interceptor::call(&mut bearer, tonic::Request::new(()));
    let metadata = request.as_mut().unwrap().metadata_mut();
    let mut list = async |metadata: &tonic::metadata::MetadataMap| {
        client
            .list(tonic::Request::from_parts(metadata.clone(), Default::default(), Empty {}))
            .await
    };
    assert!(format!("{metadata:?}").contains(r#""authorization": Sensitive"#));

    assert_eq!(metadata.insert(VERSION_HEADER, 99.into()).unwrap(), "2");
    let status = list(metadata).await.unwrap_err();
    assert_eq!(status.code(), Code::FailedPrecondition);
    assert!(status.message().contains("speaks protocol 99 and the coordinator 2"), "{status}");
    metadata.remove(VERSION_HEADER);
    list(metadata).await.unwrap();
}

#[tokio::test]
async fn health_and_reflection_need_no_token() {
    let coordinator = Coordinator::new();
    let channel = bare_channel(&coordinator).await;
    for service in ["", "mmt.v1.Jobs", "mmt.v1.Cluster"] {
        let request = HealthCheckRequest { service: service.into() };
        let health = HealthClient::new(channel.clone()).check(request).await.unwrap();
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    }

    let requests = [
        MessageRequest::ListServices(String::new()),
        MessageRequest::FileContainingSymbol("mmt.v1.Jobs.Submit".into()),
    ]
    .map(|request| ServerReflectionRequest { host: String::new(), message_request: Some(request) });
    let mut client = ServerReflectionClient::new(channel);
    let answers = client.server_reflection_info(tokio_stream::iter(requests)).await.unwrap();
    let answers: Vec<_> = answers
        .into_inner()
        .map(|answer| answer.unwrap().message_response.unwrap())
        .collect()
        .await;
    let [
        MessageResponse::ListServicesResponse(list),
        MessageResponse::FileDescriptorResponse(file),
    ] = &answers[..]
    else {
        panic!("{answers:?}")
    };
    for name in ["mmt.v1.Jobs", "mmt.v1.Cluster", "grpc.health.v1.Health"] {
        assert!(list.service.iter().any(|service| service.name == name), "{name}");
    }
    assert!(String::from_utf8_lossy(&file.file_descriptor_proto[0]).contains("SubmitRequest"));
}

#[tokio::test]
async fn tokens_are_private_and_last() {
    let coordinator = Coordinator::new();
    let read = |c: &Coordinator| [USER_TOKEN, WORKER_TOKEN].map(|n| fs::read(c.file(n)).unwrap());
    for name in [USER_TOKEN, WORKER_TOKEN] {
        assert_eq!(
            fs::metadata(coordinator.file(name)).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }
    let before = read(&coordinator);
    let coordinator = Coordinator::start(coordinator.stop().await);
    assert_eq!(read(&coordinator), before);

    let state = coordinator.stop().await;
    fs::write(state.path().join(USER_TOKEN), "\n").unwrap();
    assert!(refusal(state.path()).contains("user.token must hold one word"));
}

#[test]
fn only_loopback_is_served_unless_told_otherwise() {
    let check = |listen, more| server::check(&options(Path::new("unused"), listen, more));
    assert!(check("127.0.0.1:7070", &[]).is_ok() && check("[::1]:7070", &[]).is_ok());
    for listen in ["0.0.0.0:7070", "[::]:7070", "192.0.2.1:7070"] {
        assert!(check(listen, &[]).unwrap_err().to_string().ends_with("add --insecure"));
        assert!(check(listen, &["--insecure"]).is_ok());
    }
}

#[tokio::test]
async fn a_second_coordinator_is_refused() {
    let coordinator = Coordinator::new();
    assert!(refusal(coordinator.state.path()).starts_with("another coordinator is using"));
    coordinator.user().await.list(Empty {}).await.unwrap();
}

#[tokio::test]
async fn a_store_of_another_version_is_refused() {
    let state = tempfile::tempdir().unwrap();
    let db = rusqlite::Connection::open(state.path().join("jobs.sqlite")).unwrap();
    db.pragma_update(None, "user_version", 99).unwrap();
    assert!(refusal(state.path()).contains("jobs.sqlite: it has format version 99"));
}

#[tokio::test]
async fn an_unfit_worker_is_told_why() {
    let coordinator = Coordinator::new();
    let good = hello("a", DeviceKind::Cpu, 1);
    let _first = coordinator.attach(WORKER_TOKEN, good.clone()).await.unwrap();
    for (hello, code, problem) in [
        (Hello { protocol_version: 0, ..good.clone() }, Code::FailedPrecondition, "same version"),
        (Hello { name: "a\u{1b}".into(), ..good.clone() }, Code::InvalidArgument, "--name is"),
        (Hello { devices: Vec::new(), ..good.clone() }, Code::InvalidArgument, "1 to 1024 devices"),
        (good.clone(), Code::AlreadyExists, "choose another --name"),
    ] {
        let status = coordinator.attach(WORKER_TOKEN, hello).await.unwrap_err();
        assert!(status.code() == code && status.message().contains(problem), "{status}");
    }
    let workers = coordinator.user().await.workers(Empty {}).await.unwrap().into_inner().workers;
    assert_eq!(workers.len(), 1);
}

#[tokio::test]
async fn a_bad_submission_makes_no_job() {
    let coordinator = Coordinator::new();
    let mut user = coordinator.user().await;
    for (job_json, code) in [
        ("{}".to_owned(), Code::InvalidArgument),
        (json(job(&[("/evaluate/data", "missing".into())])), Code::InvalidArgument),
        (" ".repeat(mmt_proto::MAX_REQUEST_BYTES), Code::OutOfRange),
    ] {
        let request = SubmitRequest { job_json, ..SubmitRequest::default() };
        assert_eq!(user.submit(request).await.unwrap_err().code(), code);
    }
    assert!(user.list(Empty {}).await.unwrap().into_inner().jobs.is_empty());
    assert_eq!(
        user.status(JobRef { id: "job-1".into() }).await.unwrap_err().code(),
        Code::NotFound
    );
}

#[tokio::test]
async fn a_state_folder_that_others_could_read_is_closed_to_them() {
    let state = Coordinator::new().stop().await;
    let paths = ["", "jobs.sqlite", "artifacts"].map(|name| state.path().join(name));
    for path in &paths {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let coordinator = Coordinator::start(state);
    coordinator.submit("").await;
    for path in paths.into_iter().chain([coordinator.file("jobs.sqlite-wal")]) {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}
