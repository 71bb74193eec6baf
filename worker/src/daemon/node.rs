//! The ranks on this node.

use std::collections::BTreeMap;

use mmt_proto::coordinator_message::Body;
use mmt_proto::{Launch, RankReport};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::assign::Site;
use super::relay::Reporter;
use super::supervise::{Order, supervise};

/// Dropping it kills the ranks.
pub struct Node {
    /// The latest rank on each device.
    ranks: BTreeMap<u32, Rank>,
    reporting: UnboundedSender<RankReport>,
    reports: UnboundedReceiver<RankReport>,
}

struct Rank {
    attempt: u64,
    orders: UnboundedSender<Order>,
}

impl Node {
    pub fn new() -> Self {
        let (reporting, reports) = mpsc::unbounded_channel();
        Self { ranks: BTreeMap::new(), reporting, reports }
    }

    pub fn obey(&mut self, site: &Site, message: Body) {
        match message {
            Body::Launch(launch) => self.launch(site.clone(), *launch),
            Body::Contacts(all) => {
                self.order(all.attempt, || Order::Contacts(all.contacts.clone()))
            }
            Body::Kill(kill) => self.order(kill.attempt, || Order::Kill),
            Body::Welcome(_) => {}
        }
    }

    pub async fn next_report(&mut self) -> RankReport {
        self.reports.recv().await.expect("the node holds a sender")
    }

    fn launch(&mut self, site: Site, launch: Launch) {
        let Launch { attempt, rank, ranks, device, .. } = launch;
        tracing::info!("attempt {attempt}: starting rank {rank} of {ranks} on device {device}");
        let (orders, ordered) = mpsc::unbounded_channel();
        let reporter = Reporter { attempt, rank, reports: self.reporting.clone() };
        self.ranks.insert(device, Rank { attempt, orders });
        tokio::spawn(supervise(site, launch, ordered, reporter));
    }

    fn order(&self, attempt: u64, order: impl Fn() -> Order) {
        for rank in self.ranks.values().filter(|rank| rank.attempt == attempt) {
            // A rank that has ended needs no orders.
            rank.orders.send(order()).ok();
        }
    }
}
