//! gRPC's health service, for an orchestrator's probes.

use std::net::SocketAddr;

use anyhow::Context;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_health::server::{HealthReporter, health_reporter};

/// The service that is up while the worker has its coordinator.
const ATTACHED: &str = "attached";

/// It answers on the daemon's one thread, so any answer shows that the daemon is not stuck.
pub struct Health(HealthReporter);

impl Health {
    pub async fn serve(address: Option<SocketAddr>) -> anyhow::Result<Self> {
        let (reporter, service) = health_reporter();
        let health = Self(reporter);
        health.set_attached(false).await;
        if let Some(address) = address {
            let incoming = TcpIncoming::bind(address)
                .with_context(|| format!("cannot listen on --health {address}"))?;
            tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        }
        Ok(health)
    }

    pub async fn set_attached(&self, attached: bool) {
        let status = if attached { ServingStatus::Serving } else { ServingStatus::NotServing };
        self.0.set_service_status(ATTACHED, status).await;
    }
}
