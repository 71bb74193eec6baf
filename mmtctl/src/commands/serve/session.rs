//! One worker process, which many requests share, and a watchdog that ends it if it freezes.
//!
//! Each call goes to the worker at once. The worker forms the batches, and lets short calls pass
//! long ones.

use std::collections::{HashMap, VecDeque};
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{iter, thread};

use mmt_translate_protocol::{Answer, Call, Cancel, Method, Ping, Refusal, Request, Response};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{MissedTickBehavior, interval};

use super::watchdog::{TICK, Verdict, Watchdog};
use crate::commands::models::worker::{Process, Reply, Worker, reply};
use crate::failure::Result;

/// The process is killed once this and every [`Pending`] of it have been dropped.
pub struct Session {
    orders: mpsc::UnboundedSender<Order>,
    next_id: Arc<AtomicU64>,
    condition: watch::Receiver<Condition>,
}

enum Order {
    Send(Vec<(Request, oneshot::Sender<Response>)>),
    Cancel(Vec<u64>),
}

#[derive(PartialEq)]
enum Condition {
    Well,
    /// It does not answer, but may yet recover.
    Silent,
    /// The text says why.
    Ended(String),
}

impl Session {
    pub fn start(stall_timeout: Duration) -> Result<Self> {
        let Worker { process, mut requests, mut responses } = Worker::start_for_serving()?;
        // A frozen worker blocks whoever writes to it, so each pipe has a thread.
        let (input, lines) = std::sync::mpsc::channel::<Vec<Request>>();
        thread::spawn(move || lines.iter().for_each(|line| requests.write(&line)));
        let (sender, output) = mpsc::unbounded_channel();
        thread::spawn(move || {
            iter::from_fn(|| responses.read().transpose()).all(|it| sender.send(it).is_ok())
        });

        let (orders, received) = mpsc::unbounded_channel();
        let (report, condition) = watch::channel(Condition::Well);
        let next_id = Arc::<AtomicU64>::default();
        let exchange = Exchange {
            process,
            input,
            next_id: next_id.clone(),
            callers: HashMap::new(),
            watchdog: Watchdog::new(stall_timeout),
            report,
        };
        tokio::spawn(exchange.run(received, output));
        Ok(Self { orders, next_id, condition })
    }

    /// Sends calls that belong together.
    pub fn send<M: Method>(&self, calls: impl IntoIterator<Item = M>) -> Pending<M> {
        let (mut line, mut responses) = (Vec::new(), VecDeque::new());
        for call in calls {
            let id = self.next_id.fetch_add(1, Ordering::Relaxed);
            let (sender, receiver) = oneshot::channel();
            line.push((Request { id, call: call.into() }, sender));
            responses.push_back((id, receiver));
        }
        // If the process has ended, this drops the senders, which tells the receivers.
        self.orders.send(Order::Send(line)).ok();
        Pending { orders: self.orders.clone(), responses, method: PhantomData }
    }

    /// Makes one call. If the process ends first, the refusal says why.
    pub async fn call<M: Method>(&self, call: M) -> Reply<M> {
        let mut pending = self.send([call]);
        match pending.next().await {
            Some(reply) => reply,
            None => Err(Refusal::Failed(self.ended().await)),
        }
    }

    pub fn is_well(&self) -> bool {
        *self.condition.borrow() == Condition::Well
    }

    /// Waits while the process is silent. Calls sent to it then would pile up in memory, even those
    /// whose callers have gone.
    pub async fn responsive(&self) {
        self.condition.clone().wait_for(|it| *it != Condition::Silent).await.ok();
    }

    pub fn has_ended(&self) -> bool {
        matches!(*self.condition.borrow(), Condition::Ended(_))
    }

    /// Waits until the process has ended, and says why it did.
    pub async fn ended(&self) -> String {
        let mut condition = self.condition.clone();
        match condition.wait_for(|it| matches!(it, Condition::Ended(_))).await.as_deref() {
            Ok(Condition::Ended(cause)) => cause.clone(),
            _ => "the server is stopping".into(),
        }
    }
}

/// Calls that are under way. Dropping this cancels those that have not been answered.
pub struct Pending<M> {
    orders: mpsc::UnboundedSender<Order>,
    responses: VecDeque<(u64, oneshot::Receiver<Response>)>,
    method: PhantomData<fn(M)>,
}

impl<M: Method> Pending<M> {
    /// Gives the replies in the order of the calls, or `None` if the process has ended.
    pub async fn next(&mut self) -> Option<Reply<M>> {
        let response = (&mut self.responses.front_mut()?.1).await;
        self.responses.pop_front();
        let unfit = || Err(Refusal::Failed("mmt-worker answered another call".into()));
        Some(reply::<M>(response.ok()?).unwrap_or_else(|_| unfit()))
    }
}

impl<M> Drop for Pending<M> {
    fn drop(&mut self) {
        if !self.responses.is_empty() {
            self.orders.send(Order::Cancel(self.responses.iter().map(|it| it.0).collect())).ok();
        }
    }
}

/// The task that owns the process, and hands each response to its caller.
struct Exchange {
    process: Process,
    input: std::sync::mpsc::Sender<Vec<Request>>,
    next_id: Arc<AtomicU64>,
    /// A cancelled call stays here until the worker has answered it.
    callers: HashMap<u64, Caller>,
    watchdog: Watchdog,
    report: watch::Sender<Condition>,
}

struct Caller {
    sender: oneshot::Sender<Response>,
    is_translation: bool,
}

impl Exchange {
    async fn run(
        mut self,
        mut orders: mpsc::UnboundedReceiver<Order>,
        mut output: mpsc::UnboundedReceiver<Result<Response>>,
    ) {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let cause = loop {
            let outcome = tokio::select! {
                order = orders.recv() => order.map(|it| self.obey(it)).ok_or_else(String::new),
                response = output.recv() => {
                    (response.unwrap_or_else(|| Err(self.process.failure())))
                        .map_err(|failure| failure.message().unwrap_or_default().to_owned())
                        .and_then(|response| self.deliver(response))
                }
                _ = ticks.tick() => self.check(),
            };
            if let Err(cause) = outcome {
                break cause;
            }
        };
        self.report.send_replace(Condition::Ended(cause));
        // A large process takes a while to die.
        let process = self.process;
        thread::spawn(move || drop(process));
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Send(calls) => {
                let line = calls.into_iter().map(|(request, sender)| {
                    let is_translation = matches!(request.call, Call::Translate(_));
                    self.callers.insert(request.id, Caller { sender, is_translation });
                    request
                });
                let line = line.collect();
                self.input.send(line).ok();
            }
            Order::Cancel(ids) => self.send_own(Cancel { ids }.into()),
        }
    }

    fn send_own(&self, call: Call) {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.input.send(vec![Request { id, call }]).ok();
    }

    fn deliver(&mut self, response: Response) -> std::result::Result<(), String> {
        match &response.result {
            Ok(Answer::Ping(pong)) => self.watchdog.hear(*pong),
            Ok(Answer::Translate(_)) => self.watchdog.see_progress(),
            Err(Refusal::Failed(cause)) => return Err(cause.clone()),
            _ => {}
        }
        if let Some(caller) = self.callers.remove(&response.id) {
            caller.sender.send(response).ok();
        }
        Ok(())
    }

    fn check(&mut self) -> std::result::Result<(), String> {
        if !self.watchdog.awaits_pong() {
            self.send_own(Ping {}.into());
        }
        let has_callers = self.callers.values().any(|caller| caller.is_translation);
        self.report.send_replace(match self.watchdog.tick(has_callers) {
            Verdict::Well => Condition::Well,
            Verdict::Silent => Condition::Silent,
            Verdict::Frozen => return Err("mmt-worker has frozen (see --stall-timeout)".into()),
        });
        Ok(())
    }
}
