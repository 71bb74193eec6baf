//! What an open page does when the coordinator, the network or a worker fails.

use nix::sys::signal::Signal;
use serde_json::json;

use super::browser::Browser;
use crate::cluster::Cluster;
use crate::harness::{Workdir, signal};

fn write_test(workdir: &Workdir, text: &str) {
    let turn = json!({"speaker": "agent", "language": "en", "text": text, "translation": "Hallo!"});
    workdir.write("test.jsonl", json!({"turns": [turn]}).to_string());
    workdir.write("job.yaml", "extends: tiny.yaml\ndata: {test: [{path: test.jsonl}]}");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_page_over_tls_outlasts_a_restart_and_shows_no_other_clusters_results() {
    let mut workdir = Workdir::new();
    workdir.ok("certs tls --host head");
    workdir.environment.push(("MMT_CA_FILE", "tls/ca.pem".into()));
    let tls = "--tls-cert tls/coordinator.pem --tls-key tls/coordinator.key";
    let mut cluster = Cluster::start_with(workdir, tls, "");
    cluster.add_worker(1, 1);
    write_test(&cluster, "From the old cluster");
    cluster.ok("submit job.yaml --wait");
    let browser = Browser::signed_in(&cluster, "job=job-1");
    browser.wait_for(".dialogue", "From the old cluster");

    cluster.kill_coordinator();
    browser.wait_for("#notice", "does not answer");
    cluster.restart_coordinator();
    browser.wait_until("document.querySelector('#notice').textContent === ''");
    assert_eq!(
        (browser.texts("#sign-in").len(), browser.texts("main:not(.stale) h1").len()),
        (0, 1)
    );

    cluster.kill_coordinator();
    cluster.workers.clear();
    std::fs::rename(cluster.path("state"), cluster.path("old")).unwrap();
    std::fs::create_dir(cluster.path("state")).unwrap();
    for name in ["address", "dashboard"] {
        cluster.write(&format!("state/{name}"), cluster.read(&format!("old/{name}")));
    }
    cluster.restart_coordinator();
    cluster.add_worker(1, 1);
    write_test(&cluster, "From the new cluster");
    cluster.ok("submit job.yaml --wait");
    browser.wait_for("#sign-in", "");
    assert_eq!(browser.texts("#notice").len(), 0);
    browser.enter("#token", cluster.read("state/user.token").trim());
    browser.wait_for(".dialogue", "From the new cluster");
    browser.wait_for(".turns", "From the new cluster");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_frozen_coordinator_and_a_lost_worker_are_named() {
    let mut cluster = Cluster::start(&[1], 1);
    cluster.ok("submit tiny.yaml --set stages.finetune.steps=1000000");
    let browser = Browser::signed_in(&cluster, "job=job-1&stage=finetune");
    browser.wait_for(".live", "");

    signal(cluster.coordinator.0.id(), Signal::SIGSTOP);
    browser.wait_for("#notice", "does not answer");
    assert_eq!((browser.texts("main.stale").len(), browser.texts(".live").len()), (1, 0));
    signal(cluster.coordinator.0.id(), Signal::SIGCONT);
    browser.wait_for("main:not(.stale) .live", "");

    cluster.workers.clear();
    browser.wait_for(".callout", "worker node0 was lost; no worker is attached");
    browser.wait_for("dl div", "Restarts1");
    browser.click("#workers");
    browser.wait_for(".callout", "Worker node0 was lost");
    cluster.add_worker(1, 1);
    browser.wait_for("td", "node0");
    assert_eq!(browser.texts(".callout").len(), 0);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn signing_out_while_offline_says_so_and_then_happens() {
    let cluster = Cluster::start(&[], 1);
    let browser = Browser::signed_in(&cluster, "");
    let set_offline = |offline| {
        let network = json!({"offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1});
        browser.emulate("Network.enable", json!({}));
        browser.emulate("Network.emulateNetworkConditions", network);
    };
    set_offline(true);
    browser.click("#sign-out");
    browser.wait_for("#notice", "not signed out yet");
    assert_eq!(browser.texts("main"), [""]);
    // The wish outlasts the page.
    browser.open("about:blank");
    set_offline(false);
    browser.open(cluster.read("state/dashboard").trim());
    browser.wait_for("#sign-in", "");
    assert!(cluster.read("state/sessions.json").contains(r#""sessions":[]"#));
}
