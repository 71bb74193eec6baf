//! The probes of `mmtctl doctor`: ranks on chosen devices, which belong to no job.
//!
//! A probe takes only free devices, and is not stored. After a restart its ranks are those of an
//! unknown attempt, and are killed.

use std::collections::{BTreeSet, VecDeque};

use mmt_artifacts::TASKS_FOLDER;
use mmt_proto::coordinator_message::Body as Order;
use mmt_proto::rank_report::Body;
use mmt_proto::{Cause, Contacts, Kill, Launch, ProbeKind, ProbeReply, Work};
use mmt_spec::{Checkpoint, DeviceKind, Execution, Outcome, ProbeTask, TaskKind};

use super::attempts::KILL_MS;
use super::failures::LOST_PEER_MS;
use super::launch::BRIEF_TASK_MS;
use super::task::{Placement, Rank, output_folder};
use super::{AttemptId, Scheduler, printable, timing};
use crate::json::json;

/// NCCL waits for ever for a rank that it cannot reach.
pub const PROBE_MS: u64 = 240_000;
/// How many of the ranks' last log lines go with a failure. NCCL gives its reasons there.
const LAST_LINES: usize = 3;

/// A probe whose devices are free.
pub struct ProbeOrder {
    kind: ProbeKind,
    device_kind: DeviceKind,
    placements: Vec<Placement>,
    /// The root of the artifacts.
    artifacts: String,
}

pub enum ProbeRefusal {
    /// The request makes no sense.
    Invalid(String),
    /// A device is in use, or gone.
    Unavailable(String),
}

pub struct Probe {
    folder: String,
    ranks: Vec<Rank>,
    outcome_json: String,
    /// The first failure, and whether it only tells of a lost peer.
    failure: Option<(String, bool)>,
    last_lines: VecDeque<String>,
    is_killed: bool,
    /// When to kill its ranks, or after that, when to stop waiting for them.
    deadline_ms: u64,
}

impl Scheduler {
    /// A worker that is drained or set aside may be probed, as that is how its fault is found.
    pub fn order_probe(
        &self,
        kind: ProbeKind,
        devices: &[String],
        artifacts: String,
    ) -> Result<ProbeOrder, ProbeRefusal> {
        let (mut placements, mut kinds) = (Vec::new(), BTreeSet::new());
        for name in devices {
            let found = name.split_once('/').and_then(|(worker, device)| {
                let slots = &self.workers.get(worker).filter(|it| !it.is_leaving)?.slots;
                let index = slots.iter().position(|slot| slot.device.name == device)?;
                Some((worker, index, &slots[index]))
            });
            let Some((worker, device, slot)) = found.filter(|(.., slot)| slot.holder.is_none())
            else {
                return Err(ProbeRefusal::Unavailable(printable(&format!(
                    "{name:.200} is not free"
                ))));
            };
            let placement = Placement { worker: worker.into(), device, name: name.clone() };
            if placements.contains(&placement) {
                return Err(ProbeRefusal::Invalid(format!("{name} is named twice")));
            }
            kinds.insert(slot.kind);
            placements.push(placement);
        }
        let fits = kinds.len() == 1 && (kind == ProbeKind::AllReduce || placements.len() == 1);
        match kinds.first().filter(|_| fits) {
            Some(&device_kind) => Ok(ProbeOrder { kind, device_kind, placements, artifacts }),
            None => Err(ProbeRefusal::Invalid(
                "an all-reduce takes devices of one kind, and any other probe one device".into(),
            )),
        }
    }

    pub(super) fn start_probe(&mut self, order: ProbeOrder) {
        let ProbeOrder { kind, device_kind, placements, artifacts } = order;
        let (id, name) = self.next_attempt();
        let folder = format!("{TASKS_FOLDER}/probe/{name}");
        let task = match kind {
            ProbeKind::Node => ProbeTask::Node { artifacts, folder: format!("{folder}/storage") },
            ProbeKind::Device => ProbeTask::Device,
            ProbeKind::AllReduce => ProbeTask::AllReduce { ranks: placements.len() },
        };
        let launch = Launch {
            attempt: id.0,
            work: Some(Work {
                kind_json: json(TaskKind::Probe(task)),
                execution_json: Some(json(Execution::default_on(device_kind))),
                checkpoint_json: json(Checkpoint::default()),
                graphs: true,
                trace_json: None,
            }),
            output: output_folder(&folder),
            checkpoints: format!("{folder}/checkpoints"),
            ..Launch::default()
        };
        let ranks: Vec<_> = placements.into_iter().map(Rank::new).collect();
        self.start_ranks(launch, &ranks, self.now_ms + BRIEF_TASK_MS);
        self.decisions.launched.push(folder.clone());
        let probe = Probe {
            folder,
            ranks,
            outcome_json: String::new(),
            failure: None,
            last_lines: VecDeque::new(),
            is_killed: false,
            deadline_ms: self.after(PROBE_MS),
        };
        self.probes.insert(id, probe);
    }

    pub(super) fn hear_probe(&mut self, id: AttemptId, worker: &str, rank: usize, body: Body) {
        let Some(probe) = self.probes.get_mut(&id) else { return };
        let is_it = |own: &&mut Rank| own.placement.worker == worker && !own.ended;
        let Some(own) = probe.ranks.get_mut(rank).filter(is_it) else { return };
        match body {
            Body::Contact(contact) => {
                own.contact = Some(contact);
                if let Some(contacts) = Rank::contacts(&probe.ranks) {
                    self.tell_probe(id, Order::Contacts(Contacts { attempt: id.0, contacts }));
                }
            }
            Body::Transport(transport) => own.transport = printable(&transport),
            Body::Log(line) => {
                probe.last_lines.push_back(printable(&line));
                if probe.last_lines.len() > LAST_LINES {
                    probe.last_lines.pop_front();
                }
            }
            Body::Finished(finished) => {
                own.ended = true;
                let outcome = serde_json::from_str::<Outcome>(&finished.outcome_json).ok();
                match outcome.and_then(|outcome| outcome.probe) {
                    _ if rank != 0 => {}
                    Some(outcome) => probe.outcome_json = json(outcome),
                    None => self.fail_probe(id, rank, "its outcome cannot be read", false),
                }
            }
            Body::Failed(failed) => {
                self.fail_probe(id, rank, &failed.message, failed.cause() == Cause::LostPeer);
            }
            Body::Killed(_) if probe.is_killed => own.ended = true,
            Body::Killed(_) | Body::Stopped(_) => {
                self.fail_probe(id, rank, "its worker stopped it", false);
            }
            _ => {}
        }
    }

    pub(super) fn lose_probes_on(&mut self, worker: &str) {
        let mut lost = Vec::new();
        for (&id, probe) in &self.probes {
            let ranks = probe.ranks.iter().enumerate();
            let there = ranks.filter(|(_, rank)| rank.placement.worker == worker && !rank.ended);
            lost.extend(there.map(|(rank, _)| (id, rank)));
        }
        for (id, rank) in lost {
            self.fail_probe(id, rank, "its worker was lost", false);
        }
    }

    fn fail_probe(&mut self, id: AttemptId, rank: usize, message: &str, lost_peer: bool) {
        // The peer that was lost gets a moment to say why.
        let kill_at_ms = self.after(if lost_peer { LOST_PEER_MS } else { 0 });
        let probe = self.probes.get_mut(&id).expect("the probe runs");
        let own = &mut probe.ranks[rank];
        own.ended = true;
        if probe.failure.as_ref().is_none_or(|&(_, is_vague)| is_vague && !lost_peer) {
            let message = format!("{}: {}", own.placement.name, printable(message));
            probe.failure = Some((message, lost_peer));
        }
        if !probe.is_killed {
            probe.deadline_ms = probe.deadline_ms.min(kill_at_ms);
        }
    }

    /// A probe is answered only once its devices are free, so that the next can have them.
    pub(super) fn conclude_probes(&mut self) {
        for id in Vec::from_iter(self.probes.keys().copied()) {
            let probe = self.probes.get_mut(&id).expect("it was just listed");
            let is_due = probe.deadline_ms <= self.now_ms;
            if probe.ranks.iter().all(|rank| rank.ended) || (is_due && probe.is_killed) {
                let probe = self.probes.remove(&id).expect("it was just listed");
                self.decisions.remove.push(probe.folder.clone());
                self.decisions.probed.push((id, probe.into_reply()));
            } else if is_due {
                let silence = || (format!("no answer in {} seconds", PROBE_MS / 1000), false);
                probe.failure.get_or_insert_with(silence);
                (probe.is_killed, probe.deadline_ms) = (true, self.now_ms + KILL_MS);
                self.after(KILL_MS);
                self.tell_probe(id, Order::Kill(Kill { attempt: id.0 }));
            }
        }
    }

    fn tell_probe(&mut self, id: AttemptId, order: Order) {
        let workers = Rank::busy_workers(&self.probes[&id].ranks);
        self.decisions.send.extend(workers.into_iter().map(|worker| (worker, order.clone())));
    }

    /// The folders that probes are writing in.
    pub fn probe_folders(&self) -> impl Iterator<Item = String> {
        self.probes.values().map(|probe| probe.folder.clone())
    }
}

impl Probe {
    fn into_reply(self) -> ProbeReply {
        let transport = timing::transport(&self.ranks);
        match self.failure {
            None => ProbeReply { outcome_json: self.outcome_json, transport, ..Default::default() },
            Some((message, _)) => {
                let failure = [vec![message], self.last_lines.into()].concat().join("; ");
                ProbeReply { failure, transport, ..Default::default() }
            }
        }
    }
}
