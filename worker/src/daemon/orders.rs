//! What a rank is told to do, by the coordinator or by a worker that is leaving.

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;

pub enum Order {
    Contacts(Vec<String>),
    /// Save what can be saved, and end.
    Stop,
    Kill,
}

/// Turns true when the worker has been asked to end.
#[derive(Clone)]
pub struct Leaving(pub watch::Receiver<bool>);

impl Leaving {
    pub fn has_begun(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn begins(&mut self) {
        // The sender goes only with the daemon.
        self.0.wait_for(|&leaving| leaving).await.ok();
    }
}

pub struct Orders {
    queue: UnboundedReceiver<Order>,
    leaving: Leaving,
    told_to_leave: bool,
}

impl Orders {
    pub fn new(queue: UnboundedReceiver<Order>, leaving: Leaving) -> Self {
        Self { queue, leaving, told_to_leave: false }
    }

    /// Waits for an order to kill, and passes over any other.
    pub async fn killed(&mut self) {
        while !matches!(self.next().await, Order::Kill) {}
    }

    pub async fn next(&mut self) -> Order {
        tokio::select! {
            order = self.queue.recv() => order.unwrap_or(Order::Kill),
            () = self.leaving.begins(), if !self.told_to_leave => {
                self.told_to_leave = true;
                Order::Stop
            }
        }
    }
}
