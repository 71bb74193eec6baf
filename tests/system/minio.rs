//! A real S3 server on loopback, with one bucket.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::harness::{Process, Workdir, until};

const BUCKET: &str = "mmt";
const ACCESS_KEY: &str = "test-access-key";
pub const SECRET_KEY: &str = "test-secret-key";

pub struct Minio {
    client: AmazonS3,
    runtime: Runtime,
    endpoint: String,
    server: Process,
    folder: TempDir,
}

impl Minio {
    pub fn start() -> Self {
        // MinIO cannot be given port 0, and a free port may be taken before it binds.
        (0..3).find_map(|_| Self::try_start()).expect("minio does not start")
    }

    fn try_start() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("data").join(BUCKET)).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let log = File::create(folder.path().join("log")).unwrap();
        let server = Command::new("minio")
            .args(["server", "data", "--address", &address, "--certs-dir", "certs"])
            .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
            .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
            .current_dir(&folder)
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .expect("minio is on the PATH");
        let endpoint = format!("http://{address}");
        let client = AmazonS3Builder::new()
            .with_endpoint(&endpoint)
            .with_allow_http(true)
            .with_bucket_name(BUCKET)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY)
            .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let (client, runtime) = (client.build().unwrap(), Runtime::new().unwrap());
        let mut minio = Self { client, runtime, endpoint, server: Process(server), folder };
        let started = until("MinIO", || {
            if minio.server.0.try_wait().unwrap().is_some() {
                eprintln!("{}", fs::read_to_string(minio.folder.path().join("log")).unwrap());
                return Some(false);
            }
            minio.runtime.block_on(minio.client.list_with_delimiter(None)).ok().map(|_| true)
        });
        started.then_some(minio)
    }

    /// A workdir whose programs reach this server.
    pub fn workdir(&self) -> Workdir {
        let mut workdir = Workdir::new();
        workdir.environment.extend([
            ("AWS_ENDPOINT_URL", self.endpoint.clone()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
        ]);
        workdir
    }

    /// Where the server keeps the bucket's objects.
    pub fn bucket_folder(&self) -> PathBuf {
        self.folder.path().join("data").join(BUCKET)
    }

    pub fn pid(&self) -> u32 {
        self.server.0.id()
    }

    pub fn put(&self, key: &str, contents: impl Into<Vec<u8>>) {
        self.runtime.block_on(self.client.put(&key.into(), contents.into().into())).unwrap();
    }

    pub fn objects(&self) -> Vec<ObjectMeta> {
        self.runtime.block_on(self.client.list(None).try_collect()).unwrap()
    }

    /// The keys that hold `part`.
    pub fn keys(&self, part: &str) -> Vec<String> {
        let keys = self.objects().into_iter().map(|object| object.location.to_string());
        keys.filter(|key| key.contains(part)).collect()
    }

    /// Changes an object's last byte.
    pub fn damage(&self, key: &str) {
        let read = async { self.client.get(&key.into()).await?.bytes().await };
        let mut bytes = self.runtime.block_on(read).unwrap().to_vec();
        *bytes.last_mut().unwrap() ^= 1;
        self.put(key, bytes);
    }
}
