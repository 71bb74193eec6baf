//! Putting a coordinator together from its state folder.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mmt_proto::cluster_server::ClusterServer;
use mmt_proto::jobs_server::JobsServer;
use mmt_proto::{MAX_REQUEST_BYTES, state_files};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::TcpIncoming;

use crate::Options;
use crate::hub::{Hub, Stopped};
use crate::service::Service;
use crate::store::Store;
use crate::token::Token;

const LOCK_FILE: &str = "lock";
const STORE_FILE: &str = "jobs.sqlite";

pub struct Server {
    url: String,
    incoming: TcpIncoming,
    service: Service,
    user_token: Token,
    worker_token: Token,
    stopped: Stopped,
    _lock: File,
}

/// Refuses options that make no sense, before anything is written.
pub fn check(options: &Options) -> Result<()> {
    ensure!(
        options.insecure || options.listen.ip().is_loopback(),
        "{} is not a loopback address, and tokens would cross the network unencrypted; \
         if you trust that network, add --insecure",
        options.listen
    );
    if let Some(artifacts) = &options.artifacts {
        let text = artifacts.to_string_lossy();
        ensure!(!text.contains("://"), "--artifacts takes a folder, and {text} is a URL");
    }
    Ok(())
}

impl Server {
    pub fn open(options: &Options) -> Result<Self> {
        let state = &options.state;
        std::fs::create_dir_all(state)
            .with_context(|| format!("cannot make the state folder {}", state.display()))?;
        let lock = lock(state)?;
        let user_token = Token::load_or_create(&state.join(state_files::USER_TOKEN))?;
        let worker_token = Token::load_or_create(&state.join(state_files::WORKER_TOKEN))?;
        let artifacts = options.artifacts.clone().unwrap_or_else(|| state.join("artifacts"));
        let artifacts = mmt_artifacts::Store::create(&artifacts)?;
        ensure!(artifacts.root().to_str().is_some(), "the artifacts' path must be UTF-8");

        let worker_timeout = Duration::from_secs(options.worker_timeout.into());
        let path = state.join(STORE_FILE);
        let (hub, stopped) = Store::open(&path)
            .and_then(|store| Hub::start(store, artifacts.clone(), worker_timeout))
            .with_context(|| format!("cannot open the job store {}", path.display()))?;

        let incoming = TcpIncoming::bind(options.listen)
            .with_context(|| format!("cannot listen on {} (see --listen)", options.listen))?
            .with_nodelay(Some(true));
        let url = format!("http://{}", incoming.local_addr()?);
        let address = state.join(state_files::ADDRESS);
        mmt_artifacts::write_durably(&address, format!("{url}\n").as_bytes(), 0o644)?;
        tracing::info!("listening on {url}, with the tokens in {}", state.display());
        let service = Service { hub, artifacts, worker_timeout };
        Ok(Self { url, incoming, service, user_token, worker_token, stopped, _lock: lock })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn serve(self) -> Result<()> {
        let jobs =
            JobsServer::new(self.service.clone()).max_decoding_message_size(MAX_REQUEST_BYTES);
        let cluster = ClusterServer::new(self.service).max_decoding_message_size(MAX_REQUEST_BYTES);
        let serving = tonic::transport::Server::builder()
            .add_service(InterceptedService::new(jobs, self.user_token))
            .add_service(InterceptedService::new(cluster, self.worker_token))
            .serve_with_incoming(self.incoming);
        tokio::select! {
            result = serving => Ok(result?),
            result = self.stopped => result.context("the scheduler stopped")?,
        }
    }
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
