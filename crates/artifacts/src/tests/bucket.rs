//! A bucket in memory. The system tests use a real MinIO.

use std::fs;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use object_store::memory::InMemory;
use tempfile::TempDir;

use crate::s3::{self, Bucket};
use crate::{Cache, Lease, Store, disk};

const ALL: u64 = u64::MAX;

fn bucket(objects: &[&str]) -> Bucket {
    let bucket = Bucket::new("b", InMemory::new());
    objects.iter().for_each(|key| put(&bucket, key, b"text"));
    bucket
}

fn put(bucket: &Bucket, key: &str, bytes: &[u8]) {
    bucket.put(key, bytes, bytes.len() as u64).unwrap();
}

struct Worker {
    cache: Arc<Cache>,
    store: Store,
    folder: TempDir,
}

impl Worker {
    fn new(store: &Store, limit_bytes: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { cache: Cache::new(folder.path().into(), limit_bytes), store: store.clone(), folder }
    }

    fn lease(&self) -> Lease {
        Lease::new(self.store.clone(), &self.cache).unwrap()
    }

    /// An output of one file, `model/weights`.
    fn publish(&self, name: &str, weights: &str) {
        let lease = self.lease();
        fs::write(lease.create(&format!("{name}/model")).unwrap().join("weights"), weights)
            .unwrap();
        lease.publish_output(&lease.create(name).unwrap()).unwrap();
    }

    /// The contents of every `weights` on its disk.
    fn holds(&self) -> Vec<String> {
        let files = disk::files(self.folder.path()).unwrap().into_iter();
        let weights = files.filter(|(path, _)| path.ends_with("weights"));
        let mut texts: Vec<_> =
            weights.map(|(path, _)| fs::read_to_string(path).unwrap()).collect();
        texts.sort();
        texts
    }
}

fn weights(folder: &Path) -> String {
    fs::read_to_string(folder.join("model/weights")).unwrap()
}

#[test]
fn an_object_of_any_size_comes_back_as_it_went() {
    let bucket = bucket(&[]);
    // Around a range of the reader, and a part of an upload.
    for size in [0, 1, 4 << 20, 8 << 20, (8 << 20) + 1, 21 << 20] {
        let pattern: Vec<u8> = (0..251).collect();
        let (bytes, mut read) = (&pattern.repeat(size / 251 + 1)[..size], Vec::new());
        put(&bucket, "object", bytes);
        bucket.open("object").unwrap().read_to_end(&mut read).unwrap();
        assert!(read == bytes, "{size}");
    }
}

#[test]
fn an_object_that_is_replaced_while_it_is_read_is_an_error() {
    let bucket = bucket(&["object"]);
    let mut reader = bucket.open("object").unwrap();
    put(&bucket, "object", b"next");
    assert!(reader.read(&mut [0]).unwrap_err().to_string().contains("replaced"));
    assert!(reader.read(&mut [0]).is_err());
}

#[test]
fn patterns_match_as_on_a_disk() {
    let bucket = bucket(&[
        "d/b.txt",
        "d/a.txt",
        "d/.a.txt",
        "d/e/c.txt",
        "d/[a].txt",
        "d/ü %.gz",
        "dd/a.txt",
    ]);
    let expand = |pattern| s3::expand_in(&bucket, pattern);
    for (pattern, keys) in [
        ("d/a.txt", &["d/a.txt"][..]),
        ("d/[a].txt", &["d/[a].txt"]),
        ("d/?.txt", &["d/a.txt", "d/b.txt"]),
        ("d/*.gz", &["d/ü %.gz"]),
        ("d*/a.txt", &["d/a.txt", "dd/a.txt"]),
        ("d/**/c.txt", &["d/e/c.txt"]),
    ] {
        let urls: Vec<_> = expand(pattern).unwrap().into_iter().map(|found| found.url).collect();
        assert_eq!(urls, keys.iter().map(|key| bucket.url(key)).collect::<Vec<_>>());
    }
    for (pattern, kind, problem) in [
        ("d/c.txt", ErrorKind::NotFound, "no such object"),
        ("d/*.json", ErrorKind::NotFound, "no such object"),
        ("d", ErrorKind::InvalidInput, "is a folder"),
        ("", ErrorKind::InvalidInput, "is a folder"),
        ("d/../dd/a.txt", ErrorKind::InvalidInput, "no `..`"),
    ] {
        let error = expand(pattern).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(problem), "{pattern}: {error}");
    }
}

#[test]
fn a_url_needs_a_plain_bucket() {
    for url in ["s3://", "s3:///key", "s3://../key", "s3://a@b/key", "s3://a?b/key", "s3://*/key"] {
        let error = s3::locate(Path::new(url)).err().unwrap();
        assert_eq!(error.to_string(), "write it as s3://BUCKET/KEY", "{url}");
    }
}

#[test]
fn a_folder_and_a_bucket_list_and_remove_alike() {
    let shared = tempfile::tempdir().unwrap();
    let in_bucket = |prefix| Store::in_bucket(bucket(&["runs-2/tasks/a/1/file"]), prefix);
    for store in [Store::create(shared.path()).unwrap(), in_bucket("runs"), in_bucket("")] {
        let worker = Worker::new(&store, 0);
        ["tasks/a/1", "tasks/a/10", "tasks/b/2"]
            .iter()
            .for_each(|name| worker.publish(name, "abc"));
        assert_eq!(
            store.files("tasks/a/1/model").unwrap(),
            [("tasks/a/1/model/weights".into(), 3)]
        );

        store.remove("tasks/a/1").unwrap();
        store.remove("tasks/b").unwrap();
        store.remove("tasks/b").unwrap();
        let names: Vec<_> = store.files("tasks").unwrap().into_iter().map(|file| file.0).collect();
        assert_eq!(names, ["tasks/a/10/.manifest.json", "tasks/a/10/model/weights"]);
        assert!(store.manifest("tasks/a/1").unwrap_err().is_damage());
        assert_eq!(weights(&worker.lease().input("tasks/a/10", ALL).unwrap()), "abc");
    }
}

#[test]
fn the_cache_keeps_what_is_in_use_and_then_what_was_used_last() {
    let store = Store::in_bucket(bucket(&[]), "runs");
    let (maker, worker) = (Worker::new(&store, 0), Worker::new(&store, 2));
    ["a", "b", "c"].iter().for_each(|name| maker.publish(name, name));
    assert!(maker.holds().is_empty());

    let lease = worker.lease();
    for name in ["a", "b", "c", "a"] {
        assert_eq!(weights(&lease.input(name, ALL).unwrap()), name);
    }
    assert_eq!(worker.holds(), ["a", "b", "c"]);
    drop(lease);
    assert_eq!(worker.holds(), ["a", "c"]);
    worker.publish("d", "d");
    assert_eq!(worker.holds(), ["a", "d"]);
}

#[test]
fn a_damaged_copy_is_fetched_again_and_a_damaged_object_is_named() {
    let bucket = bucket(&[]);
    let store = Store::in_bucket(bucket.clone(), "runs");
    let worker = Worker::new(&store, ALL);
    worker.publish("a", "good");
    fs::write(worker.lease().input("a", ALL).unwrap().join("model/weights"), "evil").unwrap();
    assert_eq!(weights(&worker.lease().input("a", ALL).unwrap()), "good");

    put(&bucket, "runs/a/model/weights", b"evil");
    assert_eq!(weights(&worker.lease().input("a", ALL).unwrap()), "good");
    // A download is hashed whatever its size, and a failed one leaves nothing that could pass.
    let other = Worker::new(&store, ALL);
    for _ in 0..2 {
        let error = other.lease().input("a", 0).unwrap_err();
        assert!(error.is_damage());
        assert!(error.to_string().starts_with("s3://b/runs/a/model/weights is damaged"));
    }
}

#[test]
fn checkpoints_are_judged_by_the_bucket_alone() {
    let bucket = bucket(&[]);
    let worker = Worker::new(&Store::in_bucket(bucket.clone(), "runs"), ALL);
    let lease = worker.lease();
    let folder = lease.create("checkpoints/step-1").unwrap();
    fs::write(folder.join("weights"), "good").unwrap();
    assert_eq!(lease.publish_checkpoint(&folder, "journal").unwrap(), "checkpoints/step-1");
    assert!(worker.holds().is_empty());

    worker.lease().checkpoint("checkpoints/step-1", None).unwrap();
    put(&bucket, "runs/checkpoints/step-1/weights", b"evil");
    assert!(worker.lease().checkpoint("checkpoints/step-1", None).unwrap_err().is_damage());
}

#[test]
fn a_new_cache_clears_only_what_dead_workers_left() {
    let store = Store::in_bucket(bucket(&[]), "runs");
    let first = Worker::new(&store, ALL);
    first.publish("a", "alive");
    for (folder, text) in [("mmt-cache-dead", "dead"), ("unrelated", "other")] {
        let folder = first.folder.path().join(folder);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("lock"), "").unwrap();
        fs::write(folder.join("weights"), text).unwrap();
    }
    let second = Cache::new(first.folder.path().into(), ALL);
    Lease::new(store, &second).unwrap().input("a", ALL).unwrap();
    assert_eq!(first.holds(), ["alive", "alive", "other"]);
    drop(second);
    assert_eq!(first.holds(), ["alive", "other"]);
}

#[test]
fn a_journal_is_sent_once_and_comes_back_whole() {
    let store = Store::in_bucket(bucket(&[]), "runs");
    let worker = Worker::new(&store, ALL);
    let (lease, mut text) = (worker.lease(), String::new());
    for step in 1..=12 {
        text += &format!("step {step}\n");
        let folder = lease.create(&format!("checkpoints/step-{step}")).unwrap();
        fs::write(folder.with_file_name("journal"), &text).unwrap();
        lease.publish_checkpoint(&folder, "journal").unwrap();
        store.remove(&format!("checkpoints/step-{}", step - 1)).unwrap();
    }
    let files = store.files("checkpoints").unwrap().into_iter();
    let parts = files.filter(|(name, _)| name.contains("journal"));
    assert_eq!(parts.map(|(_, size_bytes)| size_bytes).sum::<u64>(), text.len() as u64);

    let lease = worker.lease();
    let copy = lease.checkpoint("checkpoints/step-12", Some("journal")).unwrap();
    assert_eq!(fs::read_to_string(copy.join("journal")).unwrap(), text);
}
