//! Following a bucket to its region.
//!
//! A request is signed for one region, and `AWS_REGION` names only one, while the data and the
//! artifacts may lie in several. S3 names the right one when it refuses a request.

use std::io;
use std::sync::{Arc, Mutex};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};

use super::invalid;
use super::refusal::Connector;
use crate::cache::lock;

/// The client's region, if no variable names one.
const DEFAULT_REGION: &str = "us-east-1";

pub struct RegionalClient {
    settings: AmazonS3Builder,
    /// The region that S3 last named, which the clients' connectors write.
    wanted: Arc<Mutex<String>>,
    /// The latest client, and the region that it signs for.
    current: Mutex<(String, Arc<AmazonS3>)>,
}

impl RegionalClient {
    pub fn new(settings: AmazonS3Builder) -> io::Result<Self> {
        let region = settings.get_config_value(&AmazonS3ConfigKey::Region);
        let region = region.unwrap_or_else(|| DEFAULT_REGION.into());
        let wanted = Arc::new(Mutex::new(region.clone()));
        let client = build(&settings, &region, &wanted).map_err(|it| invalid(it.to_string()))?;
        Ok(Self { settings, wanted, current: Mutex::new((region, client)) })
    }

    /// The client for the next try at a request.
    pub fn get(&self) -> Arc<AmazonS3> {
        let (region, mut current) = (lock(&self.wanted).clone(), lock(&self.current));
        // If this fails, the old client is refused again, and that refusal is reported.
        if region != current.0
            && let Ok(client) = build(&self.settings, &region, &self.wanted)
        {
            *current = (region, client);
        }
        current.1.clone()
    }
}

fn build(
    settings: &AmazonS3Builder,
    region: &str,
    wanted: &Arc<Mutex<String>>,
) -> object_store::Result<Arc<AmazonS3>> {
    let connector = Connector { region: region.into(), wanted: wanted.clone() };
    settings.clone().with_region(region).with_http_connector(connector).build().map(Arc::new)
}
