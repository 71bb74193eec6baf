//! The coordinator's death.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::drill::{Drill, resumptions, thaw};
use crate::cluster::{coordinator_command, daemon, refusal};
use crate::harness::{LONG, assert_has, until};

#[test]
fn a_stage_runs_to_its_end_without_the_coordinator() {
    let mut drill = Drill::new();
    let ranks = [drill.hold_midway(), drill.rank(0).unwrap()];
    let queued = drill.ok("submit tiny.yaml --set seed=2");
    drill.kill_coordinator();
    thaw(ranks[0]);
    ranks.into_iter().for_each(|rank| drill.wait_for_end(rank));

    drill.restart_coordinator();
    let log = drill.finish();
    assert_eq!((log.matches("[finetune] started").count(), resumptions(&log)), (1, vec![]));
    drill.ok(&format!("wait {queued}"));
}

#[test]
fn a_second_coordinator_is_refused_and_disturbs_nothing() {
    let drill = Drill::new();
    let rank = drill.hold_midway();
    let second = coordinator_command(&drill, "127.0.0.1:0", "");
    assert_has(&refusal(1, second), "another coordinator is using state");
    thaw(rank);
    assert_eq!(resumptions(&drill.finish()), [0; 0]);
}

#[test]
fn a_submission_whose_answer_is_lost_makes_one_job() {
    let mut drill = Drill::new();
    let address = drill.read("state/address").trim().trim_start_matches("http://").to_owned();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let submit = format!("submit tiny.yaml {LONG} --coordinator {}", proxy.local_addr().unwrap());
    thread::spawn(move || {
        for (number, client) in proxy.incoming().enumerate() {
            if let Ok(server) = TcpStream::connect(&address) {
                thread::spawn(move || relay(&client.unwrap(), &server, number == 0));
            }
        }
    });

    let mut client = daemon(drill.mmtctl(&submit), &drill.path("submit.log"));
    until("the job", || drill.ok("status").contains("job-1").then_some(()));
    drill.kill_coordinator();
    drill.restart_coordinator();

    assert!(client.0.wait().unwrap().success(), "{}", drill.read("submit.log"));
    assert_eq!(io::read_to_string(client.0.stdout.take().unwrap()).unwrap(), "job-1\n");
    assert_has(&drill.read("submit.log"), "trying again");
    assert!(!drill.ok("status").contains("job-2"));
    drill.finish();
}

/// Joins two connections. A `lossy` relay drops the server's answers once a job has passed.
fn relay(client: &TcpStream, server: &TcpStream, lossy: bool) {
    let copy = |mut from: &TcpStream, mut to: &TcpStream, passes: &dyn Fn(&[u8]) -> bool| {
        let mut bytes = [0; 1 << 16];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            if passes(&bytes[..count]) && to.write_all(&bytes[..count]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both).ok();
    };
    let is_deaf = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| copy(server, client, &|_| !is_deaf.load(Ordering::SeqCst)));
        copy(client, server, &|bytes| {
            let is_job = String::from_utf8_lossy(bytes).contains("finetune");
            is_deaf.fetch_or(lossy && is_job, Ordering::SeqCst);
            true
        });
    });
}
