use std::collections::BTreeSet;

use super::diagnosis::diagnose;
use super::findings::{Answer, Device, Findings, Link, Node};
use super::probing::rounds;

fn done(speed: f64, transport: &str) -> Answer {
    Answer::Done { checks: Vec::new(), speed: Some(speed), transport: transport.into() }
}

/// Sound nodes with two GPUs each, whose links are as `link` says.
fn cluster(count: usize, link: impl Fn([usize; 2]) -> Answer) -> Findings {
    let node = |place| {
        let gpu = |index| Device {
            name: format!("n{place}/cuda:{index}"),
            model: "H100".into(),
            answer: Some(done(400e12, "")),
        };
        Node {
            name: format!("n{place}"),
            has_gpus: true,
            machine: Some(done(500e6, "")),
            devices: vec![gpu(0), gpu(1)],
            within: Some(done(200e9, "NVLink or PCIe")),
            ..Node::default()
        }
    };
    let pairs = rounds(&Vec::from_iter(0..count)).into_iter().flatten();
    let links = pairs.map(|ends| Link { ends, answer: link(ends) }).collect();
    Findings { nodes: (0..count).map(node).collect(), links, wholes: Vec::new() }
}

fn slow_if(is_slow: bool) -> Answer {
    done(if is_slow { 2e9 } else { 20e9 }, "InfiniBand")
}

/// The status and the name of each check that has a remedy.
fn problems(findings: &Findings) -> Vec<String> {
    let checks = diagnose(findings).into_iter().filter(|check| check.remedy.is_some());
    checks.map(|check| format!("{} {}", check.status, check.name)).collect()
}

#[test]
fn every_two_of_a_few_nodes_meet_once_and_no_node_is_in_two_places() {
    for count in 0..12 {
        let rounds = rounds(&Vec::from_iter(0..count));
        for round in &rounds {
            assert_eq!(BTreeSet::from_iter(round.iter().flatten()).len(), 2 * round.len());
        }
        let pairs = BTreeSet::from_iter(rounds.iter().flatten()).len();
        let all = count * count.saturating_sub(1) / 2;
        assert_eq!(pairs, if count <= 8 { all } else { 7 * (count / 2) });
    }
}

#[test]
fn a_slow_node_is_told_from_a_slow_link_and_from_a_slow_network() {
    assert_eq!(problems(&cluster(4, |_| slow_if(false))), [""; 0]);
    for count in [3, 4, 20] {
        let findings = cluster(count, |ends| slow_if(ends.contains(&1)));
        assert_eq!(problems(&findings), ["warning n1 network"]);
    }
    assert_eq!(problems(&cluster(3, |ends| slow_if(ends == [0, 2]))), ["warning n0 to n2"]);
    assert_eq!(problems(&cluster(2, |_| done(100e6, "InfiniBand"))), ["warning n0 to n1"]);
    assert_eq!(problems(&cluster(3, |_| done(3e9, "sockets"))), ["warning transport"]);

    let cut = |ends: [usize; 2]| match ends {
        [_, 2] => Answer::Failed("no answer".into()),
        _ => slow_if(false),
    };
    assert_eq!(problems(&cluster(3, cut)), ["FAILED n2 network"]);
}

#[test]
fn a_slow_device_is_named_and_not_the_links_that_it_holds_up() {
    let mut findings = cluster(3, |ends| slow_if(ends.contains(&2)));
    findings.nodes[2].devices[1].answer = Some(done(40e12, ""));
    findings.nodes[2].within = Some(done(50e9, "NVLink or PCIe"));
    assert_eq!(problems(&findings), ["warning n2/cuda:1 speed"]);
}

#[test]
fn a_slow_device_does_not_excuse_links_that_are_far_slower() {
    let mut findings = cluster(3, |ends| slow_if(ends.contains(&2)));
    findings.nodes[2].devices[1].answer = Some(done(200e12, ""));
    findings.nodes[2].within = Some(done(20e9, "NVLink or PCIe"));
    let expected = ["warning n2/cuda:1 speed", "warning n2 all-reduce", "warning n2 network"];
    assert_eq!(problems(&findings), expected);

    let mut findings = cluster(2, |_| done(100e6, "InfiniBand"));
    findings.nodes[1].devices[0].answer = Some(done(1e12, ""));
    assert_eq!(problems(&findings), ["warning n1/cuda:0 speed", "warning n0 to n1"]);
}

#[test]
fn the_worst_node_of_a_slow_network_is_named_beside_the_other_links() {
    let link = |ends: [usize; 2]| done(if ends.contains(&1) { 10e6 } else { 100e6 }, "InfiniBand");
    assert_eq!(problems(&cluster(3, link)), ["warning n0 to n2", "warning n1 network"]);
}

#[test]
fn each_fault_of_a_node_is_named() {
    let mut findings = cluster(4, |_| slow_if(false));
    findings.nodes[0].machine = Some(done(100e6, ""));
    findings.nodes[1].within = Some(done(20e9, "shared memory"));
    findings.nodes[2].devices[0].answer = Some(Answer::Failed("CUDA failed".into()));
    findings.nodes[2].devices[1].model = "A100".into();
    findings.nodes[3].busy = 1;
    let expected = [
        "warning n0 storage",
        "warning n1 all-reduce",
        "FAILED n2/cuda:0",
        "warning n3",
        "warning GPU models",
    ];
    assert_eq!(problems(&findings), expected);
}
