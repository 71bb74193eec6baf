//! The dashboard's port, as scripts and Prometheus use it, and TensorBoard's files.

mod browser;
mod doctor;
mod pages;
mod reading;
mod trouble;

use std::fs::File;
use std::net::TcpListener;

use reqwest::blocking::{Client, Response};
use reqwest::{Certificate, Method};
use serde_json::{Value, json};

use crate::cluster::{Cluster, coordinator_command, refusal};
use crate::faults::drill::Drill;
use crate::harness::{Workdir, assert_has, ended, until};
use crate::minio::Minio;

/// Calls a coordinator's HTTP port.
struct Web {
    client: Client,
    url: String,
    bearer: String,
}

impl Web {
    fn of(workdir: &Workdir) -> Self {
        let ca = std::fs::read(workdir.path("tls/ca.pem")).ok();
        let trusted = ca.map(|pem| Certificate::from_pem(&pem).unwrap());
        Self {
            client: Client::builder().no_proxy().tls_certs_only(trusted).build().unwrap(),
            url: workdir.read("state/dashboard").trim().into(),
            bearer: format!("Bearer {}", workdir.read("state/user.token").trim()),
        }
    }

    fn send(&self, method: Method, path: &str, (name, value): (&str, &str)) -> Response {
        self.client
            .request(method, format!("{}{path}", self.url))
            .header(name, value.as_bytes())
            .send()
            .unwrap()
    }

    fn text(&self, path: &str, code: u16) -> String {
        let response = self.send(Method::GET, path, ("authorization", &self.bearer));
        let (found, text) = (response.status(), response.text().unwrap());
        assert_eq!(found, code, "{path}: {text}");
        text
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(&format!("/api/{path}"), 200)).unwrap()
    }

    fn curve(&self, stage: &str) -> Value {
        let job = self.json("jobs/job-1");
        let task = job["tasks"].as_array().unwrap().iter().find(|task| task["name"] == stage);
        self.json(&format!("curves/{}", task.unwrap()["curve"].as_str().unwrap()))
    }
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn only_the_user_token_or_its_cookie_opens_the_data() {
    let workdir = Workdir::new();
    workdir.ok("certs tls --host head");
    let tls = "--tls-cert tls/coordinator.pem --tls-key tls/coordinator.key";
    let cluster = Cluster::start_with(workdir, tls, "");
    let (web, token) = (Web::of(&cluster), cluster.read("state/user.token"));
    assert!(web.url.starts_with("https://127.0.0.1:"));

    let welcome = web.send(Method::POST, "/session", ("authorization", &web.bearer));
    let (cookie, attributes) =
        welcome.headers()["set-cookie"].to_str().unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "HttpOnly; SameSite=Strict; Secure");
    let jar = format!("other=é; {cookie}");
    assert_eq!(web.send(Method::GET, "/api/jobs", ("cookie", &jar)).status(), 200);
    assert_eq!(web.send(Method::POST, "/api/jobs", ("cookie", &jar)).status(), 405);

    let worker = format!("Bearer {}", cluster.read("state/worker.token").trim());
    let wrong = [("accept", "*/*"), ("authorization", &worker), ("cookie", &cookie[..20])];
    for header in wrong {
        assert_eq!(web.send(Method::POST, "/session", header).status(), 401);
        for path in ["jobs", "jobs/1", "jobs/1/dialogue", "curves/0", "workers", "../metrics"] {
            assert_eq!(web.send(Method::GET, &format!("/api/{path}"), header).status(), 401);
        }
    }
    let page = web.send(Method::GET, "/", wrong[0]);
    assert_has(page.headers()["content-security-policy"].to_str().unwrap(), "default-src 'none'");
    for text in [cookie, &page.text().unwrap(), &cluster.read("coordinator.log")] {
        assert!(!text.contains(token.trim()));
    }
}

#[test]
fn signing_out_revokes_that_session_and_no_other() {
    let mut cluster = Cluster::start(&[], 1);
    let web = Web::of(&cluster);
    let cookies = [(); 2].map(|()| {
        let welcome = web.send(Method::POST, "/session", ("authorization", &web.bearer));
        welcome.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
    });
    let look = |cookie: &String| web.send(Method::GET, "/api/jobs", ("cookie", cookie)).status();
    assert_eq!(cookies.each_ref().map(look), [200, 200]);
    web.send(Method::DELETE, "/session", ("cookie", &cookies[0]));
    assert_eq!(cookies.each_ref().map(look), [401, 200]);
    cluster.kill_coordinator();
    cluster.restart_coordinator();
    assert_eq!(cookies.each_ref().map(look), [401, 200]);
}

#[test]
fn a_reader_may_scrape_and_sign_in_until_the_token_is_revoked() {
    let cluster = Cluster::start(&[], 1);
    cluster.ok("tokens add prometheus --role read");
    let (web, bearer) =
        (Web::of(&cluster), format!("Bearer {}", cluster.read("prometheus.token").trim()));
    let welcome = web.send(Method::POST, "/session", ("authorization", &bearer));
    let cookie = welcome.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    let look = |header| web.send(Method::GET, "/metrics", header).status();
    let headers = [("authorization", &*bearer), ("cookie", cookie)];
    assert_eq!(headers.map(look), [200, 200]);
    cluster.ok("tokens revoke prometheus");
    assert_eq!(headers.map(look), [401, 401]);
}

#[test]
fn the_port_keeps_the_rules_of_grpc_and_can_be_closed() {
    let workdir = Workdir::new();
    let start = |options: &str| coordinator_command(&workdir, "127.0.0.1:0", options);
    assert_has(&refusal(2, start("--http 0.0.0.0:0")), "not a loopback address");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = format!("--http {}", taken.local_addr().unwrap());
    assert_has(&refusal(1, start(&options)), "see --http");
    assert!(!Cluster::start_with(workdir, "--no-http", "").path("state/dashboard").exists());
}

#[test]
fn jobs_come_in_pages_newest_first() {
    let cluster = Cluster::start(&[], 1);
    (0..52).for_each(|_| drop(cluster.ok("submit tiny.yaml")));
    cluster.ok("cancel job-7");
    let web = Web::of(&cluster);
    let first = web.json("jobs");
    assert_eq!((&first["pages"], &first["counts"]["queued"]), (&json!(2), &json!(51)));
    assert_eq!(each(&web.json("jobs?page=1")["jobs"], "job"), ["job-2", "job-1"]);
    assert_eq!(each(&web.json("jobs?state=cancelled")["jobs"], "job"), ["job-7"]);
    assert_has(&web.text("/api/jobs?page=-1", 400), "cannot read the query");
    assert_has(&web.text("/api/jobs/job-53", 404), "there is no job");
    web.text("/api/jobs/job-1/dialogue?corpus=test&number=1", 404);
}

#[test]
fn a_curve_is_live_marks_its_restart_and_outlasts_the_coordinator() {
    let mut drill = Drill::new();
    let rank = drill.hold_midway();
    let web = Web::of(&drill);
    drill.wait_for("step 30", || (web.curve("finetune")["points"][29]["last"] == 30).then_some(()));
    let status = drill.ok("status job-1");
    for wanted in ["30/160", "█", "perplexity", "on node0/cpu:0, node1/cpu:0", "waits for finetune"]
    {
        assert_has(&status, wanted);
    }
    drill.kill(rank);
    drill.finish();
    assert_has(&drill.ok("status job-1"), "1 restart");
    drill.kill_coordinator();
    drill.restart_coordinator();

    let curve = Web::of(&drill).curve("finetune");
    assert_eq!(each(&curve["restarts"], "step"), [20]);
    assert_has(curve["restarts"][0]["reason"].as_str().unwrap(), "SIGKILL");
    let steps = &json_lines(&drill.read("out/metrics.jsonl"))[7..];
    for name in ["loss", "lambda", "losses/ud_mono"] {
        let at = curve["names"].as_array().unwrap().iter().position(|it| it == name).unwrap();
        let narrow = |value: &Value| value.as_f64().unwrap() as f32;
        let found: Vec<_> =
            each(&curve["points"], "values").iter().map(|it| narrow(&it[at])).collect();
        let written = steps.iter().map(|step| narrow(step.pointer(&format!("/{name}")).unwrap()));
        assert_eq!(found, written.collect::<Vec<_>>(), "{name}");
    }
    let validations = Value::from_iter(steps.iter().filter_map(|it| it.get("validation").cloned()));
    assert_eq!(each(&validations, "step"), [20, 40, 60, 80, 100, 120, 140, 160]);
    assert_eq!(each(&curve["validations"], "value"), each(&validations, "value"));
}

fn assert_dialogues_match_the_download(mut cluster: Cluster) {
    cluster.add_worker(1, 1);
    cluster.ok("submit tiny.yaml --output out");
    let web = Web::of(&cluster);
    let (translations, mut shown) = (cluster.read("out/translations/test.txt"), Vec::new());
    for (gold, number) in json_lines(&cluster.read("out/references/test.jsonl")).iter().zip(1..) {
        let found = web.json(&format!("jobs/job-1/dialogue?corpus=test&number={number}"));
        for (at, turn) in gold["turns"].as_array().unwrap().iter().enumerate() {
            let (own, is_spoken) = (&found["turns"][at], turn["language"] == "en");
            assert_eq!(own["reference"], turn[if is_spoken { "translation" } else { "text" }]);
            assert_eq!(own["translation"].is_string(), is_spoken);
            shown.extend(own["translation"].as_str().map(String::from));
        }
    }
    assert_eq!(shown, translations.lines().collect::<Vec<_>>());
    for query in ["corpus=test&number=3", "corpus=../x&number=1", "corpus=test&number=1&stage=x"] {
        web.text(&format!("/api/jobs/job-1/dialogue?{query}"), 404);
    }
    assert_eq!(each(&web.curve("pretrain")["points"], "last"), [1, 2, 3, 4]);
}

#[test]
fn dialogues_come_from_a_folder() {
    assert_dialogues_match_the_download(Cluster::start(&[], 1));
}

#[test]
#[ignore = "needs minio"]
fn dialogues_come_from_s3() {
    let minio = Minio::start();
    let cluster =
        Cluster::start_with(minio.workdir(), "--artifacts s3://mmt/runs", "--cache cache");
    assert_dialogues_match_the_download(cluster);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_of_a_running_job() {
    let drill = Drill::new();
    drill.write("named.yaml", "extends: tiny.yaml\nname: 'a \"b\" \\ é'");
    drill.freeze_after(1, 3);
    drill.ok("submit named.yaml --set stages.finetune.validate.every=2");
    let (web, labels) =
        (Web::of(&drill), r#"{job_id="job-1",job_name="a \"b\" \\ é",task="finetune"}"#);
    let metrics = until("step 3", || {
        let metrics = web.text("/metrics", 200);
        let wanted = [&format!("mmt_task_step{labels} 3.0"), r#"mmt_jobs{state="running"} 1.0"#];
        wanted.iter().all(|line| metrics.contains(*line)).then_some(metrics)
    });
    assert_has(&metrics, &format!("mmt_task_validation_perplexity{labels}"));
    assert_has(&metrics, r#"mmt_device_busy{worker="node1",device="cpu:0"} 1.0"#);
    drill.write("metrics.txt", metrics);
    let mut promtool = drill.command("promtool", "check metrics");
    ended(promtool.stdin(File::open(drill.path("metrics.txt")).unwrap()).output().unwrap(), 0);
}

const READ_EVENTS: &str = "
import json
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
runs = EventMultiplexer().AddRunsFromDirectory('out/tensorboard').Reload()
print(json.dumps({
    run: {tag: [[it.step, it.value] for it in runs.Scalars(run, tag)] for tag in tags['scalars']}
    for run, tags in runs.Runs().items()
}))";

#[test]
#[ignore = "needs MMT_TEST_PYTHON, with tensorboard"]
fn tensorboard_reads_every_step_back() {
    let workdir = Workdir::new();
    workdir.ok("submit tiny.yaml --local --output out");
    let mut python = workdir.command(&std::env::var("MMT_TEST_PYTHON").unwrap(), "-c");
    let runs = &json_lines(&ended(python.arg(READ_EVENTS).output().unwrap(), 0).0)[0];

    let steps = json_lines(&workdir.read("out/metrics.jsonl"));
    for (stage, tag, field, count) in [
        ("pretrain", "loss", "/loss", 4),
        ("intermediate", "learning_rate", "/learning_rate", 3),
        ("intermediate", "accuracies/sd_mono", "/accuracies/sd_mono", 3),
        ("finetune", "losses/nct", "/losses/nct", 4),
        ("finetune", "validation/perplexity", "/validation/value", 1),
    ] {
        let point =
            |step: &Value| Some(json!([step["step"], step.pointer(field)?.as_f64()? as f32]));
        let written: Vec<_> =
            steps.iter().filter(|it| it["stage"] == stage).filter_map(point).collect();
        assert_eq!((&runs[stage][tag], written.len()), (&json!(written), count), "{stage} {tag}");
    }
    assert_eq!(runs["finetune"]["lambda"], json!([[1, 0.25], [2, 0.5], [3, 0.75], [4, 1.0]]));
    assert!(runs["pretrain"]["lambda"].is_null());
}
