//! Ranks of different attempts, as real processes.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::Ipv4Addr;
use std::process::{ChildStdout, Stdio};

use mmt_spec::Overrides;
use mmt_worker::protocol::{Assignment, Cause, FromRank, ToRank};

use crate::harness::{Process, Workdir, assert_has};

/// A rank's process, with this test for its worker.
struct Rank {
    process: Process,
    says: Lines<BufReader<ChildStdout>>,
}

impl Rank {
    /// One of two, for a stage whose inputs are missing. Also gives its address.
    fn start(workdir: &Workdir, rank: usize, secret: &str) -> (Self, String) {
        let mut command = workdir.command(env!("CARGO_BIN_EXE_mmt-worker"), "rank");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let says = BufReader::new(child.stdout.take().unwrap()).lines();
        let plan = mmt_spec::load(&workdir.path("tiny.yaml"), &Overrides::default()).unwrap();
        let mut started = Self { process: Process(child), says };
        started.tell(&ToRank::Assign(Box::new(Assignment {
            stand_ins: Vec::new(),
            hang_timeout: std::time::Duration::from_secs(120),
            kind: plan.tasks()[plan.stages()[0].train].kind.clone(),
            execution: None,
            graphs: false,
            trace: None,
            checkpoint: Default::default(),
            inputs: Default::default(),
            checkpoints: workdir.path("unused"),
            output: workdir.path("unused"),
            resume: None,
            rank,
            ranks: 2,
            gpu: None,
            threads: 1,
            host: Ipv4Addr::LOCALHOST.into(),
            secret: secret.into(),
        })));
        let FromRank::Contact(address) = started.hear() else { panic!("it does not listen") };
        (started, address)
    }

    fn tell(&mut self, message: &ToRank) {
        let stdin = self.process.0.stdin.as_mut().unwrap();
        writeln!(stdin, "{}", serde_json::to_string(message).unwrap()).unwrap();
    }

    fn hear(&mut self) -> FromRank {
        let mut messages =
            self.says.by_ref().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        let is_news =
            |message: &FromRank| matches!(message, FromRank::Contact(_) | FromRank::Failed { .. });
        messages.find(is_news).unwrap()
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_a_library_prints_cannot_damage_a_ranks_message() {
    let workdir = Workdir::new();
    let (mut rank, _) = Rank::start(&workdir, 0, "ours");
    let [stdout, stderr] = [1, 2]
        .map(|fd| std::fs::read_link(format!("/proc/{}/fd/{fd}", rank.process.0.id())).unwrap());
    assert_eq!(stdout, stderr);
    rank.tell(&ToRank::Contacts(vec!["nowhere".into()]));
    let FromRank::Failed { message, .. } = rank.hear() else { panic!("it does not fail") };
    assert_has(&message, "bad addresses");
}

#[test]
fn a_rank_turns_away_one_of_another_attempt_and_waits_for_its_own() {
    let workdir = Workdir::new();
    let (mut first, address) = Rank::start(&workdir, 0, "ours");
    let (mut peer, peer_address) = Rank::start(&workdir, 1, "ours");
    let (mut stranger, _) = Rank::start(&workdir, 1, "theirs");
    let contacts = ToRank::Contacts(vec![address, peer_address]);
    first.tell(&contacts);
    stranger.tell(&contacts);
    assert!(matches!(stranger.hear(), FromRank::Failed { cause: Cause::LostPeer, .. }));
    peer.tell(&contacts);
    for rank in [&mut first, &mut peer] {
        let last = rank.hear();
        let FromRank::Failed { message, .. } = last else { panic!("{last:?}") };
        // A rank looks for its inputs only once it has met its peers.
        assert_has(&message, "vocabulary");
    }
}
