//! Which probes run, and in what order. What has failed is left out of the later ones.

use mmt_proto::{DeviceKind, JobsClient, ProbeKind, ProbeRequest, WorkerStatus};
use mmt_spec::ProbeOutcome;
use tonic::Code;

use super::findings::{Answer, Device, Findings, Link, Node, Whole};
use crate::failure::{Failure, Result};
use crate::terminal::note;
use crate::view::counted;

/// Up to eight nodes, every two meet. More would take long, and seven links judge a node as well.
const MAX_ROUNDS: usize = 7;

pub async fn examine(jobs: &JobsClient, workers: &[WorkerStatus]) -> Result<Findings> {
    let mut nodes: Vec<_> = workers.iter().map(node).collect();

    note(format!("Trying the storage of {}", counted(nodes.len(), "node")));
    let machines = (nodes.iter_mut())
        .filter_map(|node| Some((vec![node.devices.first()?.name.clone()], &mut node.machine)));
    fill(jobs, ProbeKind::Node, machines).await?;

    note("Trying each device's kernels");
    let devices = (nodes.iter_mut())
        .filter(|node| matches!(node.machine, Some(Answer::Done { .. })))
        .flat_map(|node| &mut node.devices)
        .map(|device| (vec![device.name.clone()], &mut device.answer));
    fill(jobs, ProbeKind::Device, devices).await?;

    note("Timing an all-reduce within each node");
    let groups = nodes.iter_mut().map(|node| (node.sound_devices(), &mut node.within));
    fill(jobs, ProbeKind::AllReduce, groups.filter(|(devices, _)| devices.len() > 1)).await?;

    let mut findings = Findings { nodes, ..Findings::default() };
    for has_gpus in [true, false] {
        between_nodes(jobs, &mut findings, has_gpus).await?;
    }
    Ok(findings)
}

fn node(worker: &WorkerStatus) -> Node {
    let free = worker.devices.iter().filter(|device| device.task.is_empty());
    let devices: Vec<_> = free
        .map(|device| {
            let name = format!("{}/{}", worker.name, device.name);
            Device { name, model: device.model.clone(), answer: None }
        })
        .collect();
    Node {
        name: worker.name.clone(),
        has_gpus: worker.devices.iter().any(|device| device.kind() == DeviceKind::Cuda),
        reason: worker.reason.clone(),
        busy: worker.devices.len() - devices.len(),
        devices,
        ..Node::default()
    }
}

async fn between_nodes(jobs: &JobsClient, findings: &mut Findings, has_gpus: bool) -> Result {
    let Findings { nodes, links, wholes } = findings;
    let is_sound = |&place: &usize| {
        let node = &nodes[place];
        node.has_gpus == has_gpus
            && !node.sound_devices().is_empty()
            && !matches!(node.within, Some(Answer::Failed(_)))
    };
    let places: Vec<_> = (0..nodes.len()).filter(is_sound).collect();
    let devices = |places: &[usize]| -> Vec<_> {
        places.iter().flat_map(|&place| nodes[place].sound_devices()).collect()
    };
    let (rounds, mut has_failed) = (rounds(&places), false);
    for (number, pairs) in (1..).zip(&rounds) {
        note(format!("Timing an all-reduce between nodes, round {number} of {}", rounds.len()));
        let groups = pairs.iter().map(|pair| devices(pair)).collect();
        for (&ends, answer) in pairs.iter().zip(ask(jobs, ProbeKind::AllReduce, groups).await?) {
            has_failed |= matches!(answer, Answer::Failed(_));
            links.push(Link { ends, answer });
        }
    }
    if places.len() > 2 && !has_failed {
        note("Timing an all-reduce over all nodes");
        let all = devices(&places);
        let ranks = all.len();
        let answers = ask(jobs, ProbeKind::AllReduce, vec![all]).await?;
        wholes.extend(answers.into_iter().map(|answer| Whole { has_gpus, ranks, answer }));
    }
    Ok(())
}

/// The rounds of a round-robin tournament. In each, a node meets at most one other.
pub fn rounds(places: &[usize]) -> Vec<Vec<[usize; 2]>> {
    let mut seats: Vec<_> = places.iter().copied().map(Some).collect();
    seats.resize(places.len().next_multiple_of(2), None);
    let count = if places.len() < 2 { 0 } else { MAX_ROUNDS.min(seats.len() - 1) };
    let mut round = || {
        let facing = seats.iter().zip(seats.iter().rev()).take(seats.len() / 2);
        let pairs = facing.filter_map(|(a, b)| a.zip(*b)).map(|(a, b)| [a.min(b), a.max(b)]);
        let pairs: Vec<_> = pairs.collect();
        seats[1..].rotate_right(1);
        pairs
    };
    (0..count).map(|_| round()).collect()
}

/// Probes each group of devices, and puts the answer in the place that comes with it.
async fn fill<'a>(
    jobs: &JobsClient,
    kind: ProbeKind,
    wanted: impl Iterator<Item = (Vec<String>, &'a mut Option<Answer>)>,
) -> Result {
    let (groups, places): (Vec<_>, Vec<_>) = wanted.unzip();
    for (place, answer) in places.into_iter().zip(ask(jobs, kind, groups).await?) {
        *place = Some(answer);
    }
    Ok(())
}

/// Probes all the groups at the same time, as a job would load them.
async fn ask(jobs: &JobsClient, kind: ProbeKind, groups: Vec<Vec<String>>) -> Result<Vec<Answer>> {
    let start =
        |devices| tokio::spawn(probe(jobs.clone(), ProbeRequest { kind: kind.into(), devices }));
    let mut answers = Vec::new();
    for running in Vec::from_iter(groups.into_iter().map(start)) {
        answers.push(running.await.map_err(Failure::cannot("run a probe"))??);
    }
    Ok(answers)
}

async fn probe(mut jobs: JobsClient, request: ProbeRequest) -> Result<Answer> {
    let reply = match jobs.probe(request).await {
        Err(status) if status.code() == Code::Aborted => {
            return Ok(Answer::Skipped(status.message().into()));
        }
        reply => reply?.into_inner(),
    };
    if !reply.failure.is_empty() {
        return Ok(Answer::Failed(reply.failure));
    }
    let ProbeOutcome { checks, speed } = serde_json::from_str(&reply.outcome_json)
        .map_err(Failure::cannot("read a probe's outcome"))?;
    Ok(Answer::Done { checks, speed, transport: reply.transport })
}
