//! Putting a coordinator together from its state folder.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use mmt_artifacts::s3;
use mmt_proto::cluster_server::ClusterServer;
use mmt_proto::jobs_server::JobsServer;
use mmt_proto::{DESCRIPTORS, MAX_REQUEST_BYTES, state_files};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;

use crate::hub::{Hub, Stopped};
use crate::service::Service;
use crate::store::Store;
use crate::token::Token;
use crate::{Options, dashboard};

const LOCK_FILE: &str = "lock";
const STORE_FILE: &str = "jobs.sqlite";
const FAREWELL_PAUSE: Duration = Duration::from_secs(1);
const FAREWELL_LIMIT: Duration = Duration::from_secs(120);

pub struct Server {
    url: String,
    builder: tonic::transport::Server,
    incoming: TcpIncoming,
    dashboard: Option<mmt_http::Server>,
    service: Service,
    user_token: Token,
    worker_token: Token,
    stopped: Stopped,
    _lock: File,
}

/// Refuses options that make no sense, before anything is written.
pub fn check(options: &Options) -> Result<()> {
    options.tls.builder(options.listen)?;
    options.dashboard.http.map(|address| options.tls.check(address)).transpose()?;
    if let Some(artifacts) = options.artifacts.as_ref().filter(|path| !s3::is_url(path)) {
        let text = artifacts.to_string_lossy();
        ensure!(!text.contains("://"), "--artifacts takes a folder or an s3:// URL, not {text}");
    }
    Ok(())
}

impl Server {
    pub fn open(options: &Options) -> Result<Self> {
        let builder = options.tls.builder(options.listen)?;
        let state = &options.state;
        std::fs::create_dir_all(state)
            .with_context(|| format!("cannot make the state folder {}", state.display()))?;
        let lock = lock(state)?;
        let user_token = Token::load_or_create(&state.join(state_files::USER_TOKEN))?;
        let worker_token = Token::load_or_create(&state.join(state_files::WORKER_TOKEN))?;
        let artifacts = options.artifacts.clone().unwrap_or_else(|| state.join("artifacts"));
        let artifacts =
            mmt_artifacts::Store::create(&artifacts).context("cannot use --artifacts")?;
        ensure!(artifacts.root().to_str().is_some(), "the artifacts' path must be UTF-8");

        let worker_timeout = Duration::from_secs(options.worker_timeout.into());
        let path = state.join(STORE_FILE);
        let (hub, stopped) = Store::open(&path)
            .and_then(|store| Hub::start(store, artifacts.clone(), worker_timeout))
            .with_context(|| format!("cannot open the job store {}", path.display()))?;

        let incoming = TcpIncoming::bind(options.listen)
            .with_context(|| format!("cannot listen on {} (see --listen)", options.listen))?
            .with_nodelay(Some(true));
        let url = format!("{}://{}", options.tls.scheme(), incoming.local_addr()?);
        let dashboard = options.dashboard.listen(options.listen, &options.tls)?;
        let note = state.join(state_files::DASHBOARD);
        match &dashboard {
            Some(mmt_http::Server { url, .. }) => {
                publish(&note, url)?;
                tracing::info!("the dashboard is at {url}");
            }
            // An earlier start may have left one.
            None => _ = std::fs::remove_file(note),
        }
        publish(&state.join(state_files::ADDRESS), &url)?;
        tracing::info!("listening on {url}, with the tokens in {}", state.display());
        let service = Service { hub, artifacts, worker_timeout };
        Ok(Self {
            url,
            builder,
            incoming,
            dashboard,
            service,
            user_token,
            worker_token,
            stopped,
            _lock: lock,
        })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits for the workers that are leaving. One SIGTERM often reaches them and the coordinator
    /// together, and their last checkpoints count only once they are committed here.
    pub fn farewell(&self) -> impl Future<Output = ()> + use<> {
        let hub = self.service.hub.clone();
        async move {
            let deadline = Instant::now() + FAREWELL_LIMIT;
            while Instant::now() < deadline {
                tokio::time::sleep(FAREWELL_PAUSE).await;
                let leaving = hub.read(|ledger| Ok(ledger.scheduler().has_leaving_worker()));
                if !leaving.await.unwrap_or(false) {
                    return;
                }
            }
        }
    }

    pub async fn serve(mut self) -> Result<()> {
        let (service, token) = (self.service.clone(), self.user_token.secret.clone());
        let pages = async { Some(dashboard::serve(self.dashboard?, service, token).await) };
        let jobs =
            JobsServer::new(self.service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES);
        let cluster = ClusterServer::new(self.service).max_decoding_message_size(MAX_REQUEST_BYTES);
        // These two need no token: probes have none, and the contract is no secret.
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<JobsServer<Service>>().await;
        reporter.set_serving::<ClusterServer<Service>>().await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let serving = (self.builder)
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .add_service(InterceptedService::new(jobs, self.user_token))
            .add_service(InterceptedService::new(cluster, self.worker_token))
            .serve_with_incoming(self.incoming);
        tokio::select! {
            result = serving => Ok(result?),
            Some(result) = pages => result.context("the dashboard stopped"),
            result = self.stopped => result.context("the scheduler stopped")?,
        }
    }
}

fn publish(path: &Path, url: &str) -> Result<()> {
    Ok(mmt_artifacts::write_durably(path, format!("{url}\n").as_bytes(), 0o644)?)
}

/// The system drops the lock when its holder ends, however it does.
fn lock(state: &Path) -> Result<File> {
    let path = state.join(LOCK_FILE);
    let cannot = || format!("cannot lock {}", path.display());
    let file = File::create(&path).with_context(cannot)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => bail!(
            "another coordinator is using {}; stop it, or choose another --state",
            state.display()
        ),
        Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
    }
}
