//! The daemon's parts, with shell scripts for ranks.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mmt_artifacts::{Manifest, Store};
use mmt_proto::rank_report::Body;
use mmt_proto::{Bearer, Cause, Contacts, Failed, Kill, Launch, Stop, Work, coordinator_message};
use mmt_spec::{FingerprintTask, Format, Source, StepMetrics, TaskKind};
use tempfile::TempDir;
use tokio::sync::watch;

use super::Config;
use super::assign::Session;
use super::devices::{Choice, Devices};
use super::meter::Meter;
use super::node::Node;
use super::orders::Leaving;
use super::relay::json;
use super::roots::Roots;
use super::storage::Storage;

pub fn reading(path: &Path) -> TaskKind {
    let source = Source { path: Some(path.into()), ..Source::new(Format::Jsonl) };
    TaskKind::Fingerprint(FingerprintTask::new(vec![source]))
}

fn work() -> Work {
    let kind_json = json(&reading(Path::new("unread")));
    Work { kind_json, checkpoint_json: "{}".into(), ..Work::default() }
}

/// A node whose rank is `script`, which runs in the artifacts folder.
struct TestNode {
    _folder: TempDir,
    artifacts: Store,
    session: Session,
    node: Node,
    leave: watch::Sender<bool>,
}

impl TestNode {
    fn new(script: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let artifacts = Store::create(&folder.path().join("artifacts")).unwrap();
        fs::write(artifacts.root().join(".marker"), "").unwrap();
        fs::write(folder.path().join("token"), "token").unwrap();
        let script = format!("cd '{}'; read -r assignment; {script}", artifacts.root().display());
        let config = Config {
            coordinator: String::new(),
            token: Bearer::from_file(&folder.path().join("token")).unwrap(),
            name: "test".into(),
            devices: Devices::find(&Choice::Cpu { ranks: 1 }, None).unwrap(),
            roots: Roots::Unconfined,
            trust: Default::default(),
            storage: Storage::new(Default::default()),
            host: None,
            health: None,
            hang_timeout: Duration::from_secs(600),
            start_timeout: Duration::from_secs(700),
            stop_timeout: Duration::from_secs(600),
            rank_command: ("sh".into(), vec!["-c".into(), script]),
        };
        let welcome = mmt_proto::Welcome {
            artifacts: artifacts.root().display().to_string(),
            marker: ".marker".into(),
        };
        let session =
            Session { config: Arc::new(config), welcome, host: Ipv4Addr::LOCALHOST.into() };
        let (leave, leaving) = watch::channel(false);
        Self { _folder: folder, artifacts, session, node: Node::new(Leaving(leaving)), leave }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.artifacts.path(name).unwrap()
    }

    fn artifact(&self, name: &str, damaged: bool) -> String {
        fs::create_dir(self.path(name)).unwrap();
        fs::write(self.path(name).join("file"), "good").unwrap();
        Manifest::seal(&self.path(name)).unwrap();
        if damaged {
            fs::write(self.path(name).join("file"), "evil").unwrap();
        }
        name.into()
    }

    fn tell(&mut self, message: coordinator_message::Body) {
        self.node.obey(&self.session, message);
    }

    fn launch(&mut self, launch: Launch) {
        self.tell(coordinator_message::Body::Launch(Box::new(Launch {
            attempt: 7,
            ranks: 1,
            work: launch.work.clone().or_else(|| Some(work())),
            output: "output".into(),
            checkpoints: "checkpoints".into(),
            ..launch
        })));
    }

    async fn next(&mut self) -> Body {
        self.node.next_report().await.body.unwrap()
    }

    /// The reports before the last, and the last.
    async fn rest(&mut self) -> (Vec<Body>, Body) {
        let mut reports = Vec::new();
        loop {
            let report = self.node.next_report().await;
            if report.is_last() {
                return (reports, report.body.unwrap());
            }
            reports.extend(report.body);
        }
    }
}

async fn run(script: &str) -> (Vec<Body>, Body) {
    let mut test = TestNode::new(script);
    test.launch(Launch::default());
    test.rest().await
}

#[tokio::test]
async fn a_ranks_messages_are_passed_on_and_its_folders_sealed() {
    let mut test = TestNode::new(
        r#"echo '{"contact": "here"}'; read -r contacts; echo "$contacts" > output/contacts
        echo "NCCL INFO $PATH"; echo '{"progress": {"done": 3, "total": 9}}'
        mkdir checkpoints/3; echo weights > checkpoints/3/file
        echo "{\"checkpoint\": {\"step\": 3, \"folder\": \"$PWD/checkpoints/3\"}}"
        echo '{"done": {"steps": 9}}'"#,
    );
    test.launch(Launch::default());
    assert_eq!(test.next().await, Body::Contact("here".into()));
    let contacts = Contacts { attempt: 7, contacts: vec!["here".into(), "there".into()] };
    test.tell(coordinator_message::Body::Contacts(contacts));
    let (reports, Body::Finished(finished)) = test.rest().await else { panic!("not finished") };

    let progress = mmt_proto::Progress { step: 3, total_steps: 9, ..Default::default() };
    let checkpoint = mmt_proto::Checkpoint { step: 3, folder: "checkpoints/3".into() };
    let inherited = Body::Log(format!("NCCL INFO {}", std::env::var("PATH").unwrap()));
    for expected in [Body::Progress(progress), Body::Checkpoint(checkpoint), inherited] {
        assert!(reports.contains(&expected), "{expected:?} is not in {reports:?}");
    }
    assert_eq!(Manifest::read(&test.path("checkpoints/3")).unwrap().files.len(), 1);
    assert_eq!(Manifest::read(&test.path("output")).unwrap().digest(|_| true), finished.digest);
    let heard = fs::read_to_string(test.path("output/contacts")).unwrap();
    assert_eq!(heard, "{\"contacts\":[\"here\",\"there\"]}\n");
}

#[tokio::test]
async fn a_failure_is_reported_with_its_cause() {
    let crash = |how| Failed::new(Cause::Crash, format!("the rank's process ended with {how}"));
    let bad_data = r#"echo '{"failed": {"message": "bad data", "cause": "bad_input"}}'"#;
    for (script, failed) in [
        ("echo panicked >&2; exit 101", crash("exit status: 101\npanicked")),
        ("kill -9 $$", crash("signal: 9 (SIGKILL)")),
        ("exit 0", crash("exit status: 0")),
        (bad_data, Failed::new(Cause::BadInput, "bad data")),
        (&format!("{bad_data}; exec sleep 600"), Failed::new(Cause::BadInput, "bad data")),
    ] {
        assert_eq!(run(script).await.1, Body::Failed(failed));
    }
}

#[tokio::test]
async fn a_killed_rank_is_gone_when_that_is_reported() {
    let mut test = TestNode::new("echo $$; trap '' TERM; exec sleep 600");
    test.launch(Launch::default());
    let Body::Log(pid) = test.next().await else { panic!("no process id") };
    let exists = || nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.parse().unwrap()), None);
    assert!(exists().is_ok());
    test.tell(coordinator_message::Body::Kill(Kill { attempt: 7 }));
    assert!(matches!(test.next().await, Body::Killed(_)));
    assert!(exists().is_err());
}

#[tokio::test]
async fn a_rank_is_asked_to_stop_by_the_coordinator_or_by_a_worker_that_leaves() {
    for leaves in [false, true] {
        let mut test = TestNode::new(r#"echo ready; read -r order; echo $order; echo '"stopped"'"#);
        test.launch(Launch::default());
        assert_eq!(test.next().await, Body::Log("ready".into()));
        if leaves {
            test.leave.send_replace(true);
        } else {
            test.tell(coordinator_message::Body::Stop(Stop { attempt: 7 }));
        }
        assert!(!test.node.may_leave());
        let stopped = Body::Stopped(Default::default());
        assert_eq!(test.rest().await, (vec![Body::Log(r#""stop""#.into())], stopped.clone()));
        assert_eq!(test.node.may_leave(), leaves);
        if leaves {
            test.launch(Launch::default());
            assert_eq!(test.next().await, stopped);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rank_that_only_talks_stalls_until_its_next_pulse() {
    let mut test = TestNode::new(r#"echo chatter; read -r contacts; echo '"pulse"'; read -r end"#);
    test.launch(Launch::default());
    while test.next().await != Body::StalledSecs(600) {}
    test.tell(coordinator_message::Body::Contacts(Contacts { attempt: 7, contacts: vec![] }));
    while test.next().await != Body::StalledSecs(0) {}
}

#[tokio::test]
async fn a_lost_peer_and_a_ranks_waiting_are_passed_on() {
    let mut test = TestNode::new(
        r#"echo '{"timing": {"steps": 4, "seconds": 2, "waited_seconds": 0.5}}'
        echo '{"failed": {"message": "gone", "cause": "lost_peer", "peer": 3}}'"#,
    );
    test.launch(Launch { rank: 1, ..Launch::default() });
    let timing = mmt_proto::Timing { steps: 4, seconds: 2.0, waited_seconds: 0.5 };
    let failed = Failed { peer: Some(3), ..Failed::new(Cause::LostPeer, "gone") };
    assert_eq!(test.rest().await, (vec![Body::Timing(timing)], Body::Failed(failed)));
}

#[tokio::test]
async fn what_an_absent_coordinator_missed_is_replayed() {
    let mut test = TestNode::new(
        r#"echo '{"contact": "old"}'; echo '{"contact": "new"}'; echo line; echo '{"done": {}}'"#,
    );
    test.launch(Launch { rank: 1, ..Launch::default() });
    assert_eq!(test.next().await, Body::Contact("old".into()));
    let mut replayed = Vec::new();
    while !replayed.last().is_some_and(mmt_proto::RankReport::is_last) {
        tokio::task::yield_now().await;
        test.node.spool();
        replayed.extend(test.node.replay());
    }
    assert_eq!(replayed.iter().filter(|r| r.body == Some(Body::Log("line".into()))).count(), 1);
    let latest: Vec<_> = test.node.replay().filter_map(|report| report.body).collect();
    assert_eq!(latest, [Body::Contact("new".into()), Body::Finished(Default::default())]);
    assert_eq!(test.node.held(), [mmt_proto::HeldRank { attempt: 7, rank: 1, device: 0 }]);
}

#[tokio::test]
async fn a_flood_of_output_is_cut_short() {
    let (reports, _) = run("head -c 10000 /dev/zero | tr '\\0' x; echo; seq 20000").await;
    assert_eq!(reports[0], Body::Log("x".repeat(4_000) + "..."));
    assert!(reports.contains(&Body::Log("too many lines in one second; dropping the rest".into())));
    assert!(reports.len() < 20_000);
}

#[tokio::test]
async fn damaged_checkpoints_and_inputs_are_named() {
    let mut test =
        TestNode::new(r#"echo '{"failed": {"message": "odd", "cause": "damaged_checkpoint"}}'"#);
    let (bad, good) = (test.artifact("bad", true), test.artifact("good", false));
    // The one fails its checksums, and the other does not load.
    for (resume, message) in [([&bad, &good], "bad/file is damaged"), ([&good, &bad], "odd")] {
        test.launch(Launch { resume: resume.map(String::clone).into(), ..Launch::default() });
        let Body::Failed(failed) = test.next().await else { panic!("not failed") };
        assert!(failed.message.contains(message), "{failed:?}");
        let named = if message == "odd" { failed.damaged_inputs } else { failed.suspect_inputs };
        assert_eq!(named, [resume[0].clone()]);
    }

    let inputs =
        [("model".into(), bad), ("vocabulary".into(), good), ("corpus:a".into(), "gone".into())];
    test.launch(Launch { inputs: inputs.into(), ..Launch::default() });
    let Body::Failed(mut failed) = test.next().await else { panic!("not failed") };
    failed.suspect_inputs.sort();
    assert_eq!(failed.suspect_inputs, ["bad", "gone"]);
}

#[tokio::test]
async fn a_task_with_an_unknown_field_is_refused_before_it_writes_anything() {
    let with_more = |json: &str, pointer: &str| {
        let mut value: serde_json::Value = serde_json::from_str(json).unwrap();
        value.pointer_mut(pointer).unwrap()["novelty"] = 1.into();
        value.to_string()
    };
    let execution = r#"{"device": "cpu", "precision": "f32", "kernels": "fused"}"#;
    let known = Work { execution_json: Some(execution.into()), ..work() };
    let kind = |pointer| Work { kind_json: with_more(&known.kind_json, pointer), ..known.clone() };
    let mut test = TestNode::new(r#"echo '{"done": {}}'"#);
    for work in [
        kind("/fingerprint"),
        kind("/fingerprint/sources/0"),
        Work { checkpoint_json: with_more("{}", ""), ..known.clone() },
        Work { execution_json: Some(with_more(execution, "")), ..known.clone() },
    ] {
        test.launch(Launch { work: Some(work), ..Launch::default() });
        let Body::Failed(Failed { message, cause, .. }) = test.next().await else {
            panic!("not failed")
        };
        assert_eq!(cause, Cause::UnknownTask as i32);
        assert!(message.contains("novelty") && message.contains("upgrade mmt-worker"), "{message}");
        assert!(!test.path("output").exists());
    }
    test.launch(Launch { work: Some(known), ..Launch::default() });
    assert!(matches!(test.next().await, Body::Finished(_)));
}

#[tokio::test]
async fn a_store_that_vanishes_is_the_workers_fault_and_no_damage() {
    let mut test = TestNode::new(
        r#"mv "$PWD" "$PWD-away"; mkdir "$PWD"
        echo '{"failed": {"message": "no such file", "cause": "damaged_checkpoint"}}'"#,
    );
    let checkpoint = test.artifact("checkpoint", false);
    // It goes while the first rank runs, and is missing when the second is to start.
    for _ in 0..2 {
        test.launch(Launch { resume: vec![checkpoint.clone()], ..Launch::default() });
        let Body::Failed(failed) = test.next().await else { panic!("not failed") };
        assert!(failed.message.starts_with("cannot see the artifacts in"), "{failed:?}");
        assert_eq!((failed.cause(), failed.damaged_inputs), (Cause::NoAccess, vec![]));
    }
    assert_eq!(fs::read_dir(test.artifacts.root()).unwrap().count(), 0);
}

#[test]
fn visible_devices_are_read_as_cuda_reads_them() {
    let installed = ["GPU-aa1", "GPU-aa2", "GPU-b"];
    for (list, expected) in [
        ("2, 0", &["GPU-b", "GPU-aa1"][..]),
        ("GPU-aa2,GPU-b", &["GPU-aa2", "GPU-b"]),
        ("MIG-c", &["MIG-c"]),
        ("0,-1,1", &["GPU-aa1"]),
        ("1,3,0", &["GPU-aa2"]),
        ("GPU-aa", &[]),
        ("1,1", &[]),
        ("", &[]),
    ] {
        assert_eq!(
            super::gpus::visible(list, installed.map(String::from).into()),
            expected,
            "{list}"
        );
    }
}

#[test]
fn devices_are_parsed_or_refused() {
    assert_eq!("cpu:3".parse(), Ok(Choice::Cpu { ranks: 3 }));
    for text in ["cuda:1,0", "cuda:1, cuda:0"] {
        assert_eq!(text.parse(), Ok(Choice::Cuda { ordinals: vec![1, 0] }));
    }
    for text in ["", "gpu", "cpu:0", "cpu:-1", "cpu:9999", "cuda:", "cuda:0,0", "cuda:0-3"] {
        assert!(text.parse::<Choice>().is_err(), "{text}");
    }
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_cpu_build_says_how_to_get_cuda() {
    let error = Devices::find(&Choice::Cuda { ordinals: vec![0] }, None).err().unwrap();
    assert!(error.to_string().ends_with("`cargo install --path . --features cuda`"));
}

#[test]
fn speed_is_that_of_the_last_seconds() {
    let mut meter = Meter::default();
    for (step, target_tokens) in (1..).zip([9_000, 100, 100, 100, 100, 600]) {
        meter.step(&StepMetrics { step, target_tokens, seconds: 1.0, ..StepMetrics::default() });
    }
    let progress = meter.take().unwrap();
    assert_eq!((progress.step, progress.tokens_per_second), (6, Some(200.0)));
    assert_eq!(meter.take(), None);
}
