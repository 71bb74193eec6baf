//! From findings to checks. Ranks go in step, so what is slow is what lags behind its peers.

use std::collections::BTreeSet;

use mmt_spec::Check;

use super::findings::{Answer, Device, Findings, Node, bandwidth, not_tried, passed, warning};
use super::links;
use crate::view::counted;

/// A device is slow below this share of the usual speed.
const SLOW_DEVICE: f64 = 0.7;
/// Storage is slow below a third of the usual speed, and below this in any case.
const SLOW_STORAGE: f64 = 20e6;

pub fn diagnose(findings: &Findings) -> Vec<Check> {
    let (mut checks, mut paces) = (Vec::new(), Vec::new());
    let storage = usual(findings.nodes.iter().map(|node| &node.machine));
    for node in &findings.nodes {
        let peers = findings.nodes.iter().filter(|other| other.has_gpus == node.has_gpus);
        let compute = usual(peers.clone().flat_map(|peer| &peer.devices).map(|it| &it.answer));
        checks.extend(machine(node, storage));
        for own in &node.devices {
            let Some(answer) = &own.answer else { continue };
            checks.extend(named(&own.name, answer));
            checks.extend(device(own, answer, compute, node.has_gpus));
        }
        let pace = pace(node, compute);
        if let Some(answer) = &node.within {
            checks.push(links::within(node, answer, usual(peers.map(|peer| &peer.within)), pace));
        }
        paces.push(pace);
    }
    checks.extend(links::between(findings, &paces));
    checks.extend(mixed_gpus(&findings.nodes));
    checks
}

/// The median speed, or the higher of the middle two.
fn usual<'a>(answers: impl Iterator<Item = &'a Option<Answer>>) -> f64 {
    let mut speeds: Vec<_> = answers.flatten().filter_map(Answer::speed).collect();
    speeds.sort_by(f64::total_cmp);
    speeds.get(speeds.len() / 2).copied().unwrap_or(0.0)
}

/// The rank's own checks, with their place in front.
fn named(place: &str, answer: &Answer) -> Vec<Check> {
    let name = |check: &Check| Check { name: format!("{place} {}", check.name), ..check.clone() };
    answer.checks().iter().map(name).collect()
}

fn machine(node: &Node, usual: f64) -> Vec<Check> {
    let mut checks = Vec::new();
    if !node.reason.is_empty() {
        let remedy = format!("mend that, and run `mmtctl workers undrain {}`", node.name);
        checks.push(warning(&node.name, format!("set aside: {}", node.reason), &remedy));
    }
    if node.busy > 0 {
        checks.push(not_tried(&node.name, &format!("{} in use", counted(node.busy, "device"))));
    }
    let Some(answer) = &node.machine else { return checks };
    let remedy = "see that this node has the artifacts under the same path and may write there, \
                  and read its worker's log";
    checks.extend(answer.trouble(&node.name, remedy));
    checks.extend(named(&node.name, answer));
    if let Some(speed) = answer.speed() {
        let name = format!("{} storage", node.name);
        let detail = format!("stores an artifact at {}", bandwidth(speed));
        checks.push(if speed < usual / 3.0 {
            let detail = format!("{detail}, and other nodes at {}", bandwidth(usual));
            warning(&name, detail, "compare this node's mount options and network with the others'")
        } else if speed < SLOW_STORAGE {
            warning(&name, detail, "put --artifacts on faster storage, or raise `checkpoint.every`")
        } else {
            passed(&name, detail)
        });
    }
    checks
}

fn is_slow_device(answer: &Answer, usual: f64) -> bool {
    answer.speed().is_some_and(|speed| speed < SLOW_DEVICE * usual)
}

/// The share of the `usual` speed that a node's slow devices leave it, or 1 if it has none.
/// They hold up its all-reduces too, but by no more than that.
fn pace(node: &Node, usual: f64) -> f64 {
    let answers = node.devices.iter().filter_map(|device| device.answer.as_ref());
    let slow = answers.filter(|answer| is_slow_device(answer, usual)).filter_map(Answer::speed);
    slow.map(|speed| speed / usual).fold(1.0, f64::min)
}

fn device(device: &Device, answer: &Answer, usual: f64, is_gpu: bool) -> Option<Check> {
    let Some(speed) = answer.speed() else {
        return answer.trouble(&device.name, "run `mmt-worker check` on that node");
    };
    let flops = |speed: f64| match speed {
        ..1e12 => format!("{:.1} GFLOP/s", speed / 1e9),
        _ => format!("{:.1} TFLOP/s", speed / 1e12),
    };
    let name = format!("{} speed", device.name);
    let detail = format!("{} on {}", flops(speed), device.model);
    if !is_slow_device(answer, usual) {
        return Some(passed(&name, detail));
    }
    let remedy = if is_gpu {
        "look for throttling or another process with `nvidia-smi -q -d PERFORMANCE,PIDS`, and \
         until then leave this GPU out of the worker's --devices"
    } else {
        "look for other processes on that node, and give every rank the same --threads"
    };
    let detail = format!("{detail}, where others do {}, so they would wait for it", flops(usual));
    Some(warning(&name, detail, remedy))
}

fn mixed_gpus(nodes: &[Node]) -> Option<Check> {
    let gpus = nodes.iter().filter(|node| node.has_gpus).flat_map(|node| &node.devices);
    let models = Vec::from_iter(BTreeSet::from_iter(gpus.map(|gpu| gpu.model.as_str())));
    let detail = format!("{}: a job's weights depend on which it gets", models.join(", "));
    (models.len() > 1).then(|| warning("GPU models", detail, "give each kind its own coordinator"))
}
