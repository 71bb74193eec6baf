//! New versions, failures, long requests and stopping.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Server, about_a_bag, put_model, send, with_models};
use crate::harness::{assert_has, signal, until};

/// Clears its flag when it is dropped, so that a failed check ends the threads that watch it.
struct Running<'a>(&'a AtomicBool);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

#[test]
fn a_new_version_takes_over_under_load_and_a_broken_one_never_does() {
    let workdir = with_models();
    let server = Server::start(&workdir, "--model en-de");
    let ask = || server.ok(json!({"text": "the bag arrives on Thursday"}));
    let listed = || server.get("/models").1["models"][0].take();
    let refused_for = |cause: &str| {
        until(cause, || listed()["update_error"].as_str()?.contains(cause).then_some(()));
    };
    let (old, old_worker) = (ask(), server.worker(&workdir));

    let is_running = AtomicBool::new(true);
    let (new, answers) = thread::scope(|threads| {
        let running = Running(&is_running);
        let call =
            || Vec::from_iter((0..).map_while(|_| is_running.load(Ordering::Relaxed).then(ask)));
        let callers = [(); 4].map(|()| threads.spawn(call));
        put_model(&workdir, "imported", "en-de", ["en", "de"]);
        let new =
            until("the new version", || Some(ask()).filter(|it| it["version"] != old["version"]));
        assert_ne!(server.worker(&workdir), old_worker);
        workdir.write("en-de/model.safetensors", "half a download");
        signal(server.process.0.id(), Signal::SIGHUP);
        refused_for("model.safetensors");
        drop(running);
        (new, callers.map(|caller| caller.join().unwrap()).concat())
    });
    assert_ne!(old["translation"], new["translation"]);
    assert!(answers.contains(&old) && answers.contains(&new));
    assert!(answers.iter().all(|answer| [&old, &new].contains(&answer)));

    // The files are still broken, so only the server's copy can be restarted.
    signal(server.worker(&workdir), Signal::SIGKILL);
    until("a restart", || {
        server.metrics().contains("restarts_total{model=\"en-de\"} 1").then_some(())
    });
    until("good health", || (server.get("/health").0 == 200).then_some(()));
    assert_eq!(ask(), new);

    put_model(&workdir, "trained", "en-de", ["en", "fr"]);
    refused_for("does not translate en to de");
    assert_eq!(ask(), new);
    workdir.write("en-de/model.safetensors", diverged(&workdir.path("de-en/model.safetensors")));
    refused_for("no translation for a trial turn");
    assert_eq!(ask(), new);
    put_model(&workdir, "trained", "en-de", ["en", "de"]);
    until("the old version", || (ask() == old).then_some(()));
    assert_eq!(listed()["update_error"], Value::Null);
}

#[test]
fn a_frozen_model_fails_the_health_check_and_is_restarted() {
    let workdir = with_models();
    let server = Server::start(&workdir, "--model en-de --stall-timeout 6");
    let (answer, worker) = (server.ok(about_a_bag()), server.worker(&workdir));
    freeze(worker);
    let call = server.request(about_a_bag());
    let caller = thread::spawn(|| send(call));
    let (_, health) = until("bad health", || Some(server.get("/health")).filter(|it| it.0 == 503));
    assert_eq!(health["error"], "not working: en-de");
    assert_has(&server.metrics(), "mmt_serve_model_up{model=\"en-de\"} 0");

    assert_eq!(caller.join().unwrap().0, 500);
    until("good health", || (server.get("/health").0 == 200).then_some(()));
    assert_ne!(server.worker(&workdir), worker);
    assert_eq!(server.ok(about_a_bag()), answer);
}

#[test]
fn a_short_request_passes_long_ones_and_abandoned_work_is_cancelled() {
    let workdir = with_models();
    let server = Server::start(&workdir, "--model en-de --stall-timeout 600");
    let alone = server.ok(about_a_bag());
    let sentences =
        |count| "Does the bag arrive on Thursday, and is the lamp in it? ".repeat(count);
    let turn = server.begin(json!({"text": sentences(10_000)}));
    let batch = server.begin(json!(vec![json!({"text": sentences(10)}); 1000]));
    server.await_queue(2);
    assert_eq!(server.ok(about_a_bag()), alone);
    assert_eq!(server.get("/health").1["queued"], 2);

    // What the server tells a frozen worker stays in the pipe, where it can be read.
    let worker = server.worker(&workdir);
    freeze(worker);
    until("bad health", || (server.get("/health").0 == 503).then_some(()));
    let late = server.begin(json!({"text": "A silent worker is not sent this."}));
    server.await_queue(3);
    drop((turn, batch, late));
    server.await_queue(0);
    let input = BufReader::new(File::open(format!("/proc/{worker}/fd/0")).unwrap());
    let is_news = |line: &String| line.contains("\"Cancel\"") || line.contains("A silent worker");
    let reader = thread::spawn(move || input.lines().map(Result::unwrap).find(is_news));
    until("a cancellation", || reader.is_finished().then_some(()));
    assert_has(&reader.join().unwrap().unwrap(), "\"Cancel\"");
    assert_has(&server.metrics(), "{path=\"/translate\",status=\"499\"} 3\n");
    signal(worker, Signal::SIGKILL);
}

#[test]
fn a_full_queue_refuses_and_a_stop_answers_the_rest() {
    let workdir = with_models();
    let options = "--model en-de --queue 2 --timeout 300 --stall-timeout 600";
    let mut server = Server::start(&workdir, options);
    let worker = server.worker(&workdir);
    freeze(worker);
    let calls = [(); 2].map(|()| server.request(about_a_bag()));
    let callers = calls.map(|call| thread::spawn(|| send(call).0));
    server.await_queue(2);
    assert_eq!(server.post(about_a_bag()), (503, json!({"error": "the queue is full"})));

    signal(server.process.0.id(), Signal::SIGTERM);
    until("a closed port", || server.connect().err());
    signal(worker, Signal::SIGCONT);
    assert_eq!(callers.map(|caller| caller.join().unwrap()), [200; 2]);
    assert_eq!(server.process.exit_code(), Some(0));
    until("the worker's end", || workdir.processes().is_empty().then_some(()));
}

#[test]
fn a_worker_leaves_signals_to_its_server_and_does_not_outlive_it() {
    let workdir = with_models();
    let mut server = Server::start(&workdir, "--model en-de --beam 64");
    let worker = server.worker(&workdir);
    for to_the_group in [Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM] {
        signal(worker, to_the_group);
    }
    let _long = server.begin(json!({"text": "Does the bag arrive on Thursday? ".repeat(30_000)}));
    server.await_queue(1);
    server.ok(about_a_bag());
    assert_eq!(server.worker(&workdir), worker);

    server.process.0.kill().unwrap();
    until("the worker's end", || workdir.processes().is_empty().then_some(()));
}

/// The same weights, but each so large that no sum of them is finite.
fn diverged(weights: &Path) -> Vec<u8> {
    let mut bytes = fs::read(weights).unwrap();
    let start = 8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
    for weight in bytes[start..].chunks_exact_mut(4) {
        weight.copy_from_slice(&1e30_f32.to_le_bytes());
    }
    bytes
}

fn freeze(process: u32) {
    signal(process, Signal::SIGSTOP);
    let status = || fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    until("a frozen worker", || status().contains("T (stopped)").then_some(()));
}
