//! One bucket's client, behind calls that block.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, mpsc};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, WriteMultipart};
use tokio::runtime::Runtime;

use super::explain::explain;
use super::{Reader, SCHEME, invalid, settings};

const MIN_PART_BYTES: u64 = 8 << 20;
/// S3's limit for one object.
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

#[derive(Clone)]
pub struct Bucket {
    name: String,
    client: Arc<dyn ObjectStore>,
}

impl Bucket {
    pub fn new(name: &str, client: impl ObjectStore) -> Self {
        Self { name: name.into(), client: Arc::new(client) }
    }

    /// A process makes one client for each bucket, and so keeps its connections.
    pub fn named(name: &str) -> io::Result<Self> {
        static KNOWN: Mutex<BTreeMap<String, Bucket>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().expect("its holders do not panic");
        if !known.contains_key(name) {
            let client = settings::from_environment()?.with_bucket_name(name).build();
            let client = client.map_err(|error| invalid(error.to_string()))?;
            known.insert(name.into(), Self::new(name, client));
        }
        Ok(known[name].clone())
    }

    pub fn url(&self, key: &str) -> PathBuf {
        format!("{SCHEME}{}/{key}", self.name).into()
    }

    pub fn head(&self, key: &str) -> io::Result<ObjectMeta> {
        if key.is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        self.call(key, async |client, key| match client.head(&key).await {
            // The answer to HEAD has no body, so only GET tells the reason.
            Err(
                object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. },
            ) => Ok(client.get(&key).await?.meta),
            answer => answer,
        })
    }

    pub fn open(&self, key: &str) -> io::Result<Reader> {
        Ok(Reader::new(self.client.clone(), self.head(key)?))
    }

    /// The sizes of all objects under `folder`, by their keys.
    pub fn list(&self, folder: &str) -> io::Result<BTreeMap<String, u64>> {
        self.call(folder, async |client, folder| {
            let objects = client.list(Some(&folder));
            objects.map_ok(|object| (object.location.into(), object.size)).try_collect().await
        })
    }

    /// Fails unless `folder` can be listed, be it empty or not.
    pub fn probe(&self, folder: &str) -> io::Result<()> {
        self.call(folder, async |client, folder| {
            client.list(Some(&folder)).try_next().await.map(drop)
        })
    }

    pub fn delete(&self, keys: &[String]) -> io::Result<()> {
        let keys: Vec<_> = keys.iter().map(|key| parse(key)).collect::<io::Result<_>>()?;
        let deleted = self.client.delete_stream(stream::iter(keys).map(Ok).boxed());
        Pending::start(deleted.map_ok(drop).try_collect()).wait()
    }

    /// The object appears whole, or not at all.
    pub fn put(&self, key: &str, mut source: impl Read, size_bytes: u64) -> io::Result<()> {
        let part_bytes = MIN_PART_BYTES.max(size_bytes.div_ceil(MAX_PARTS));
        let mut next_part = || {
            let mut part = Vec::new();
            source.by_ref().take(part_bytes).read_to_end(&mut part).map(|_| part)
        };
        if size_bytes <= part_bytes {
            let all = next_part()?;
            return self
                .call(key, async |client, key| client.put(&key, all.into()).await)
                .map(drop);
        }
        let upload = self.call(key, async |client, key| client.put_multipart(&key).await)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, part_bytes as usize);
        for _ in 0..size_bytes.div_ceil(part_bytes) {
            let part = next_part()?;
            let sending = Pending::start(async move {
                if let Err(error) = upload.wait_for_capacity(PARTS_AT_ONCE).await {
                    upload.abort().await.ok();
                    return Err(error);
                }
                upload.put(part.into());
                Ok(upload)
            });
            upload = sending.wait()?;
        }
        Pending::start(upload.finish()).wait().map(drop)
    }

    fn call<T: Send + 'static, F>(
        &self,
        key: &str,
        request: impl FnOnce(Arc<dyn ObjectStore>, Key) -> F,
    ) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        Pending::start(request(self.client.clone(), parse(key)?)).wait()
    }
}

fn parse(key: &str) -> io::Result<Key> {
    Key::parse(key).map_err(|_| invalid("a key may have no empty part, no `.` and no `..`"))
}

/// A request under way. It runs on threads of its own, so even a thread of another runtime can
/// wait for it.
pub struct Pending<T>(mpsc::Receiver<object_store::Result<T>>);

impl<T: Send + 'static> Pending<T> {
    pub fn start(request: impl Future<Output = object_store::Result<T>> + Send + 'static) -> Self {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(PARTS_AT_ONCE).enable_all().build().expect("threads can start")
        });
        let (reply, answer) = mpsc::channel();
        RUNTIME.spawn(async move { reply.send(request.await).ok() });
        Self(answer)
    }

    pub fn wait(&self) -> io::Result<T> {
        self.0.recv().map_err(|_| io::Error::other("a request to S3 failed"))?.map_err(explain)
    }
}
