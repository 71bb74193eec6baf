//! The stream to the coordinator, opened again whenever it breaks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use mmt_artifacts::s3;
use mmt_proto::worker_message::Body;
use mmt_proto::{
    ConnectError, Connection, CoordinatorMessage, Empty, Hello, PROTOCOL_VERSION, Question, Usage,
    WorkerMessage, coordinator_message,
};
use tokio::sync::mpsc::{self, UnboundedSender, WeakUnboundedSender};
use tokio::time::MissedTickBehavior;
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use super::assign::Session;
use super::devices::CUDA_BUILD;
use super::health::Health;
use super::node::Node;
use super::orders::Leaving;
use super::{Config, Fatal};

const RETRY_PAUSE: Duration = Duration::from_millis(250);
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
const STORE_CHECK_INTERVAL: Duration = Duration::from_secs(2);
const USAGE_INTERVAL: Duration = Duration::from_secs(2);

struct Link {
    session: Session,
    outbox: UnboundedSender<Body>,
    inbox: Streaming<CoordinatorMessage>,
}

enum LinkError {
    /// Another try may go better.
    Passing(anyhow::Error),
    /// After a broken link, the holder of the name may be this worker's own dead stream.
    NameTaken(anyhow::Error),
    Fatal(Fatal),
}

/// Returns once the worker is leaving, and the coordinator has all that its ranks left.
pub async fn serve(config: Config, leaving: Leaving) -> Result<(), Fatal> {
    let health = Health::serve(config.health).await.map_err(Fatal::Usage)?;
    let (config, mut node) = (Arc::new(config), Node::new(leaving));
    let (mut was_attached, mut last_warning) = (false, String::new());
    loop {
        node.spool();
        if node.may_leave() && !node.has_news() {
            return Ok(());
        }
        let error = match Link::open(&config, &node).await {
            Ok(link) => {
                tracing::info!("attached to {} as {}", config.coordinator, config.name);
                (was_attached, last_warning) = (true, String::new());
                health.set_attached(true).await;
                link.carry(&mut node).await?;
                health.set_attached(false).await;
                if node.may_leave() {
                    return Ok(());
                }
                anyhow!("lost the coordinator")
            }
            Err(LinkError::Fatal(fatal)) => return Err(fatal),
            Err(LinkError::NameTaken(error)) if !was_attached => return Err(Fatal::Usage(error)),
            Err(LinkError::Passing(error) | LinkError::NameTaken(error)) => error,
        };
        let warning = format!("{error:#}; trying again");
        if warning != last_warning {
            tracing::warn!("{warning}");
            last_warning = warning;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

impl Link {
    async fn open(config: &Arc<Config>, node: &Node) -> Result<Self, LinkError> {
        let connection =
            Connection::open_trusting(&config.coordinator, config.token.clone(), &config.trust)
                .await?;
        let host = match config.host {
            Some(host) => host,
            None => (own_address(connection.authority()).await)
                .context("cannot tell this machine's address; give --host")
                .map_err(LinkError::Passing)?,
        };
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let hello = Hello {
            protocol_version: PROTOCOL_VERSION,
            name: config.name.clone(),
            devices: config.devices.describe(),
            cuda_build: CUDA_BUILD,
            ranks: node.held(),
        };
        outbox.send(Body::Hello(hello)).ok();
        let outgoing =
            UnboundedReceiverStream::new(outgoing).map(|body| WorkerMessage { body: Some(body) });
        let mut inbox = connection.cluster().attach(outgoing).await?.into_inner();
        let first = inbox.message().await?.and_then(|message| message.body);
        let Some(coordinator_message::Body::Welcome(welcome)) = first else {
            return Err(LinkError::Passing(anyhow!("the coordinator sent no welcome")));
        };
        Ok(Self { session: Session { config: config.clone(), welcome, host }, outbox, inbox })
    }

    /// A broken stream shows on the receiving side, and what matters is sent again on the next.
    fn send(&self, body: Body) {
        self.outbox.send(body).ok();
    }

    fn answer(&self, question: Question) {
        let (session, outbox) = (self.session.clone(), self.outbox.downgrade());
        // A mount that hangs must not keep the worker from ending.
        std::thread::spawn(move || {
            let answer = session.answer(question)?;
            outbox.upgrade()?.send(Body::Answer(answer)).ok()
        });
    }

    /// Carries orders and reports until the stream breaks, or the worker has left.
    async fn carry(mut self, node: &mut Node) -> Result<(), Fatal> {
        if self.session.config.devices.gpu(0).is_some() {
            report_usage(self.session.config.clone(), self.outbox.clone());
        }
        // The notice goes before any report, so that a stage that has stopped is not sent back.
        let (mut leaving, mut announced) = (node.leaving.clone(), node.leaving.has_begun());
        if announced {
            self.send(Body::Leaving(Empty {}));
        }
        for report in node.replay() {
            self.send(Body::Report(report));
        }
        // A job may have been deleted while this worker was away.
        let session = self.session.clone();
        std::thread::spawn(move || session.prune_cache());
        let mut heartbeats = tokio::time::interval(HEARTBEAT_INTERVAL);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut watching = pin!(watch_store(self.session.clone(), self.outbox.downgrade()));
        while !(announced && node.may_leave()) {
            tokio::select! {
                biased;
                () = leaving.begins(), if !announced => {
                    self.send(Body::Leaving(Empty {}));
                    announced = true;
                }
                _ = heartbeats.tick() => self.send(Body::Heartbeat(Empty {})),
                error = &mut watching => return Err(Fatal::Other(error)),
                message = self.inbox.message() => match message {
                    Ok(Some(CoordinatorMessage { body: Some(body) })) => match body {
                        coordinator_message::Body::Question(question) => self.answer(question),
                        order => node.obey(&self.session, order),
                    },
                    _ => return Ok(()),
                },
                report = node.next_report() => self.send(Body::Report(report)),
            }
        }
        // The coordinator ends its side when it has stored everything.
        drop(self.outbox);
        while let Ok(Some(_)) = self.inbox.message().await {}
        Ok(())
    }
}

/// Tells the coordinator whenever the worker stops or starts seeing the artifacts. It returns only
/// if S3 refuses the worker's settings, which no wait would mend.
async fn watch_store(session: Session, outbox: WeakUnboundedSender<Body>) -> anyhow::Error {
    let mut reported = String::new();
    loop {
        let looker = session.clone();
        let seen = tokio::task::spawn_blocking(move || looker.store()).await;
        let problem = match seen.expect("looking at the store does not panic") {
            Ok(_) => String::new(),
            Err(mmt_artifacts::Error::Io { path, cause })
                if s3::is_url(&path) && cause.kind() != s3::OUTAGE =>
            {
                let url = path.display();
                return anyhow!(
                    "the worker cannot use the coordinator's --artifacts: {url}: {cause}"
                );
            }
            Err(error) => error.to_string(),
        };
        if problem != reported {
            match problem.as_str() {
                "" => tracing::info!("the artifacts can be seen again"),
                problem => tracing::warn!("taking no work: {problem}"),
            }
            reported.clone_from(&problem);
        }
        // It is sent every time, since a rank may have met an absence that fell between two looks.
        outbox.upgrade().map(|outbox| outbox.send(Body::Unavailable(problem)));
        tokio::time::sleep(STORE_CHECK_INTERVAL).await;
    }
}

/// It runs on a thread of its own, because a busy driver can keep NVML waiting.
fn report_usage(config: Arc<Config>, outbox: UnboundedSender<Body>) {
    let outbox = outbox.downgrade();
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(USAGE_INTERVAL);
            let usage = Body::Usage(Usage { devices: config.devices.describe() });
            if outbox.upgrade().is_none_or(|outbox| outbox.send(usage).is_err()) {
                return;
            }
        }
    });
}

/// The address from which this machine reaches `peer`. Connecting a UDP socket picks a route, and
/// sends nothing.
async fn own_address(peer: &str) -> anyhow::Result<IpAddr> {
    let peers = tokio::net::lookup_host(peer).await?;
    let peer = peers.min_by_key(|peer| peer.is_ipv6()).context("the name has no address")?;
    let any: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = std::net::UdpSocket::bind((any, 0))?;
    socket.connect(peer)?;
    Ok(socket.local_addr()?.ip())
}

impl From<ConnectError> for LinkError {
    fn from(error: ConnectError) -> Self {
        match error {
            ConnectError::Unreachable { .. } => {
                let error = anyhow!(error);
                Self::Passing(anyhow!("{error}: {}", error.root_cause()))
            }
            _ => Self::Fatal(Fatal::Usage(error.into())),
        }
    }
}

impl From<Status> for LinkError {
    fn from(status: Status) -> Self {
        let error = anyhow!("{}", status.message());
        match status.code() {
            Code::Unauthenticated => Self::Fatal(Fatal::Token(error)),
            Code::InvalidArgument => Self::Fatal(Fatal::Usage(error)),
            Code::FailedPrecondition => Self::Fatal(Fatal::Other(error)),
            Code::AlreadyExists => Self::NameTaken(error),
            _ => Self::Passing(error),
        }
    }
}
