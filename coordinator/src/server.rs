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

use crate::artifacts::Artifacts;
use crate::dashboard;
use crate::event_loop::{EventLoop, Stopped};
use crate::options::Options;
use crate::people::People;
use crate::reserve::Reserve;
use crate::service::{Service, Uploads, remove_unsent_copies};
use crate::store::{self, Store};
use crate::token::{self, WorkerToken};

const LOCK_FILE: &str = "lock";
const PRIVATE_FILES: [&str; 3] = [store::FILE_NAME, "jobs.sqlite-wal", "jobs.sqlite-shm"];
const LEAVING_POLL: Duration = Duration::from_secs(1);
const LEAVING_LIMIT: Duration = Duration::from_secs(120);

/// A coordinator that holds its state folder and its ports.
pub struct Server {
    url: String,
    builder: tonic::transport::Server,
    incoming: TcpIncoming,
    dashboard: Option<mmt_http::Server>,
    service: Service,
    worker_token: WorkerToken,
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
        let make_private =
            || mmt_artifacts::make_private(state, &PRIVATE_FILES).context("cannot use --state");
        make_private()?;
        let lock = lock(state)?;
        let reserve = Reserve::new(state);
        reserve.release();
        remove_unsent_copies(state);
        let people =
            People::load(state, &token::load_or_create(&state.join(state_files::USER_TOKEN))?)?;
        let worker_token =
            WorkerToken(token::load_or_create(&state.join(state_files::WORKER_TOKEN))?);

        let path = state.join(store::FILE_NAME);
        let cannot_open = || format!("cannot open the job store {}", path.display());
        let mut store = Store::open(&path).with_context(cannot_open)?;
        // Only now do a new store's files exist.
        make_private()?;
        let root = options.artifacts.clone().unwrap_or_else(|| state.join("artifacts"));
        let artifacts =
            Artifacts::open(&root, state, &mut store).context("cannot use --artifacts")?;
        let worker_timeout = Duration::from_secs(options.worker_timeout.into());
        let (event_loop, stopped) =
            EventLoop::start(store, reserve.clone(), artifacts.store.clone(), worker_timeout)
                .with_context(cannot_open)?;

        let incoming = TcpIncoming::bind(options.listen)
            .with_context(|| format!("cannot listen on {} (see --listen)", options.listen))?
            .with_nodelay(Some(true));
        let url = format!("{}://{}", options.tls.scheme(), incoming.local_addr()?);
        let note = state.join(state_files::DASHBOARD);
        let last_url = std::fs::read_to_string(&note).unwrap_or_default();
        let dashboard = options.dashboard.listen(options.listen, &last_url, &options.tls)?;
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
        // On a full disk, the coordinator starts all the same.
        reserve.refill().ok();
        let service = Service {
            event_loop,
            artifacts,
            state_folder: state.clone(),
            reserve,
            worker_timeout,
            people,
            uploads: Uploads::new(state, options.max_upload_mib),
            questions: <_>::default(),
        };
        Ok(Self { url, builder, incoming, dashboard, service, worker_token, stopped, _lock: lock })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Waits for the workers that are leaving. One SIGTERM often reaches them and the coordinator
    /// together, and their last checkpoints count only once they are committed here.
    pub fn wait_for_leaving_workers(&self) -> impl Future<Output = ()> + use<> {
        let event_loop = self.service.event_loop.clone();
        async move {
            let deadline = Instant::now() + LEAVING_LIMIT;
            while Instant::now() < deadline {
                tokio::time::sleep(LEAVING_POLL).await;
                let leaving = event_loop.read(|state| Ok(state.scheduler().has_leaving_worker()));
                if !leaving.await.unwrap_or(false) {
                    return;
                }
            }
        }
    }

    /// Serves until `stop` is ready, and then closes the job store.
    pub async fn serve(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let event_loop = self.service.event_loop.clone();
        let (service, people) = (self.service.clone(), self.service.people.clone());
        let pages = async { Some(dashboard::serve(self.dashboard?, service).await) };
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
            .add_service(InterceptedService::new(jobs, people))
            .add_service(InterceptedService::new(cluster, self.worker_token))
            .serve_with_incoming(self.incoming);
        let served = tokio::select! {
            () = stop => Ok(()),
            result = serving => result.map_err(Into::into),
            Some(result) = pages => result.context("the dashboard stopped"),
            result = &mut self.stopped => return result.context("the scheduler stopped")?,
        };
        event_loop.close();
        served.and(self.stopped.await.context("the scheduler stopped")?)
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
