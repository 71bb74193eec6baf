//! The ranks on this node. They go on while the coordinator is away.

use std::collections::BTreeMap;
use std::mem::discriminant;

use mmt_proto::coordinator_message::Body;
use mmt_proto::{HeldRank, Launch, RankReport, rank_report};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::assign::Session;
use super::orders::{Leaving, Order, Orders};
use super::relay::Reporter;
use super::supervise::supervise;

/// Log lines kept for an absent coordinator. Later ones are dropped.
const MAX_SPOOLED_LINES: usize = 10_000;

/// Dropping it kills the ranks.
pub struct Node {
    /// The latest rank on each device.
    ranks: BTreeMap<u32, Rank>,
    reporting: UnboundedSender<RankReport>,
    reports: UnboundedReceiver<RankReport>,
    /// The log lines and checkpoints that an absent coordinator has missed.
    spooled: Vec<RankReport>,
    /// Whether it has missed anything.
    has_news: bool,
    pub leaving: Leaving,
}

struct Rank {
    attempt: u64,
    rank: u32,
    orders: UnboundedSender<Order>,
    /// Its latest report of each kind but log lines, oldest first. They stay until the device is
    /// used again, which shows that the coordinator has them.
    latest: Vec<RankReport>,
}

impl Node {
    pub fn new(leaving: Leaving) -> Self {
        let (reporting, reports) = mpsc::unbounded_channel();
        let (ranks, spooled) = Default::default();
        Self { ranks, reporting, reports, spooled, has_news: false, leaving }
    }

    pub fn obey(&mut self, session: &Session, message: Body) {
        match message {
            Body::Launch(launch) => self.launch(session.clone(), *launch),
            Body::Contacts(all) => {
                self.order(all.attempt, || Order::Contacts(all.contacts.clone()))
            }
            Body::Stop(stop) => self.order(stop.attempt, || Order::Stop),
            Body::Kill(kill) => self.order(kill.attempt, || Order::Kill),
            Body::Welcome(_) | Body::Question(_) => {}
        }
    }

    pub async fn next_report(&mut self) -> RankReport {
        let report = self.reports.recv().await.expect("the node holds a sender");
        self.remember(&report);
        report
    }

    /// Takes in the reports that have nowhere to go for now.
    pub fn spool(&mut self) {
        while let Ok(report) = self.reports.try_recv() {
            self.remember(&report);
            self.has_news = true;
            // The coordinator removes only the checkpoints that it has heard of.
            let is_checkpoint = matches!(report.body, Some(rank_report::Body::Checkpoint(_)));
            if is_checkpoint || (is_line(&report) && self.spooled.len() < MAX_SPOOLED_LINES) {
                self.spooled.push(report);
            }
        }
    }

    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// Whether the worker is leaving, and every rank has given its last report.
    pub fn may_leave(&self) -> bool {
        let has_ended = |rank: &Rank| rank.latest.iter().any(RankReport::is_last);
        self.leaving.has_begun() && self.ranks.values().all(has_ended)
    }

    pub fn held(&self) -> Vec<HeldRank> {
        let held = |(&device, &Rank { attempt, rank, .. })| HeldRank { attempt, rank, device };
        self.ranks.iter().map(held).collect()
    }

    /// All that the coordinator may have missed.
    pub fn replay(&mut self) -> impl Iterator<Item = RankReport> {
        self.has_news = false;
        self.spooled.drain(..).chain(self.ranks.values().flat_map(|rank| rank.latest.clone()))
    }

    fn remember(&mut self, report: &RankReport) {
        let is_sender =
            |rank: &&mut Rank| (rank.attempt, rank.rank) == (report.attempt, report.rank);
        if !is_line(report)
            && let Some(rank) = self.ranks.values_mut().find(is_sender)
        {
            let kind = |report: &RankReport| report.body.as_ref().map(discriminant);
            rank.latest.retain(|earlier| kind(earlier) != kind(report));
            rank.latest.push(report.clone());
        }
    }

    fn launch(&mut self, session: Session, launch: Launch) {
        let Launch { attempt, rank, ranks, device, .. } = launch;
        tracing::info!("attempt {attempt}: starting rank {rank} of {ranks} on device {device}");
        let (orders, ordered) = mpsc::unbounded_channel();
        let reporter = Reporter { attempt, rank, reports: self.reporting.clone() };
        self.ranks.insert(device, Rank { attempt, rank, orders, latest: Vec::new() });
        tokio::spawn(supervise(
            session,
            launch,
            Orders::new(ordered, self.leaving.clone()),
            reporter,
        ));
    }

    fn order(&self, attempt: u64, order: impl Fn() -> Order) {
        for rank in self.ranks.values().filter(|rank| rank.attempt == attempt) {
            // A rank that has ended needs no orders.
            rank.orders.send(order()).ok();
        }
    }
}

fn is_line(report: &RankReport) -> bool {
    matches!(report.body, Some(rank_report::Body::Log(_)))
}
