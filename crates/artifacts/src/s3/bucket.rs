//! One bucket's client, behind calls that block.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::multipart::MultipartStore;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};

use super::region::RegionalClient;
use super::request::{Request, SHORT_PATIENCE};
use super::{Reader, SCHEME, invalid, settings};

const MIN_PART_BYTES: u64 = 8 << 20;
/// S3's limit for one object.
const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

/// Uploads number their own parts, so that a part that failed can be sent again.
pub trait Client: ObjectStore + MultipartStore {}

impl<T: ObjectStore + MultipartStore> Client for T {}

#[derive(Clone)]
pub struct Bucket {
    name: String,
    /// Gives the client for the next try at a request.
    client: Arc<dyn Fn() -> Arc<dyn Client> + Send + Sync>,
}

impl Bucket {
    #[cfg(test)]
    pub fn new(name: &str, client: impl Client) -> Self {
        let client: Arc<dyn Client> = Arc::new(client);
        Self { name: name.into(), client: Arc::new(move || client.clone()) }
    }

    pub(super) fn connect(name: &str, settings: AmazonS3Builder) -> io::Result<Self> {
        let regional = RegionalClient::new(settings.with_bucket_name(name))?;
        let client = move || -> Arc<dyn Client> { regional.get() };
        Ok(Self { name: name.into(), client: Arc::new(client) })
    }

    /// A process makes one client for each bucket, and so keeps its connections.
    pub fn named(name: &str) -> io::Result<Self> {
        static KNOWN: Mutex<BTreeMap<String, Bucket>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock().expect("its holders do not panic");
        if !known.contains_key(name) {
            known.insert(name.into(), Self::connect(name, settings::from_environment()?)?);
        }
        Ok(known[name].clone())
    }

    pub fn url(&self, key: &str) -> PathBuf {
        format!("{SCHEME}{}/{key}", self.name).into()
    }

    pub fn head(&self, key: &str) -> io::Result<ObjectMeta> {
        use object_store::Error::{NotFound, PermissionDenied};

        if key.is_empty() {
            return Err(ErrorKind::NotFound.into());
        }
        let request = self.start(key, |client, key| async move {
            match client.head(&key).await {
                // The answer to HEAD has no body, so only GET tells the reason.
                Err(NotFound { .. } | PermissionDenied { .. }) => Ok(client.get(&key).await?.meta),
                answer => answer,
            }
        });
        request?.wait()
    }

    pub fn open(&self, key: &str) -> io::Result<Reader> {
        // Only after an answer is the client sure to be that of the bucket's region.
        let object = self.head(key)?;
        Ok(Reader::new((self.client)(), object))
    }

    /// The sizes of all objects under `folder`, by their keys.
    pub fn list(&self, folder: &str) -> io::Result<BTreeMap<String, u64>> {
        let request = self.start(folder, |client, folder| {
            let objects = client.list(Some(&folder));
            objects.map_ok(|object| (object.location.into(), object.size)).try_collect()
        });
        request?.wait()
    }

    /// Fails unless `folder` can be listed, be it empty or not. It does not wait out an outage.
    pub fn probe(&self, folder: &str) -> io::Result<()> {
        let (client, folder) = (self.client.clone(), parse(folder)?);
        let request = Request::with_patience(SHORT_PATIENCE, move || {
            let mut objects = client().list(Some(&folder));
            async move { objects.try_next().await.map(drop) }
        });
        request.wait()
    }

    pub fn delete(&self, keys: &[String]) -> io::Result<()> {
        let keys: Vec<_> = keys.iter().map(|key| parse(key)).collect::<io::Result<_>>()?;
        let client = self.client.clone();
        let request = Request::start(move || {
            let deleted = client().delete_stream(stream::iter(keys.clone()).map(Ok).boxed());
            deleted.map_ok(drop).try_collect()
        });
        request.wait()
    }

    /// The object appears whole, or not at all.
    pub fn put(&self, key: &str, mut source: impl Read, size_bytes: u64) -> io::Result<()> {
        let part_bytes = MIN_PART_BYTES.max(size_bytes.div_ceil(MAX_PARTS));
        let mut next_part = || {
            let mut part = Vec::new();
            source.by_ref().take(part_bytes).read_to_end(&mut part)?;
            Ok(PutPayload::from(part))
        };
        if size_bytes > part_bytes {
            return self.put_parts(key, (0..size_bytes.div_ceil(part_bytes)).map(|_| next_part()));
        }
        let all = next_part()?;
        let request = self.start(key, move |client, key| {
            let all = all.clone();
            async move { client.put(&key, all).await.map(drop) }
        });
        request?.wait()
    }

    fn put_parts(
        &self,
        key: &str,
        parts: impl Iterator<Item = io::Result<PutPayload>>,
    ) -> io::Result<()> {
        let create =
            self.start(key, |client, key| async move { client.create_multipart(&key).await });
        let upload = create?.wait()?;
        self.fill_upload(key, &upload, parts).inspect_err(|_| {
            let Ok(key) = parse(key) else { return };
            let client = self.client.clone();
            let abort = Request::with_patience(SHORT_PATIENCE, move || {
                let (client, key, upload) = (client(), key.clone(), upload.clone());
                async move { client.abort_multipart(&key, &upload).await }
            });
            // If this fails too, the parts are left to the bucket's lifecycle rule.
            abort.wait().ok();
        })
    }

    fn fill_upload(
        &self,
        key: &str,
        upload: &str,
        parts: impl Iterator<Item = io::Result<PutPayload>>,
    ) -> io::Result<()> {
        let (mut sending, mut sent) = (VecDeque::new(), Vec::new());
        for (number, part) in parts.enumerate() {
            let (upload, part) = (upload.to_owned(), part?);
            sending.push_back(self.start(key, move |client, key| {
                let (upload, part) = (upload.clone(), part.clone());
                async move { client.put_part(&key, &upload, number, part).await }
            })?);
            if sending.len() == PARTS_AT_ONCE {
                sent.push(sending.pop_front().expect("it is not empty").wait()?);
            }
        }
        for request in sending {
            sent.push(request.wait()?);
        }
        let upload = upload.to_owned();
        let complete = self.start(key, move |client, key| {
            let (upload, sent) = (upload.clone(), sent.clone());
            async move { client.complete_multipart(&key, &upload, sent).await.map(drop) }
        });
        match complete?.wait() {
            // The upload is gone if a try completed it, and only that try's answer was lost.
            Err(error) if error.kind() == ErrorKind::NotFound => self.head(key).map(drop),
            other => other,
        }
    }

    fn start<T: Send + 'static, F>(
        &self,
        key: &str,
        send: impl Fn(Arc<dyn Client>, Key) -> F + Send + 'static,
    ) -> io::Result<Request<T>>
    where
        F: Future<Output = object_store::Result<T>> + Send,
    {
        let (client, key) = (self.client.clone(), parse(key)?);
        Ok(Request::start(move || send(client(), key.clone())))
    }
}

fn parse(key: &str) -> io::Result<Key> {
    Key::parse(key).map_err(|_| invalid("a key may have no empty part, no `.` and no `..`"))
}
