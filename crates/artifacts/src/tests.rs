mod bucket;
mod permissions;

use std::fs;

use tempfile::TempDir;

use crate::manifest::FILE_NAME;
use crate::{Cache, Lease, Manifest, Store};

fn sealed(files: &[(&str, &str)]) -> (TempDir, Manifest) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let manifest = Manifest::seal(folder.path()).unwrap();
    (folder, manifest)
}

#[test]
fn a_manifest_lists_every_file_with_its_checksum() {
    let (folder, manifest) = sealed(&[("model/weights", "abc"), ("empty", "")]);
    let listed: Vec<_> =
        manifest.files.iter().map(|file| (file.path.as_str(), file.size_bytes)).collect();
    assert_eq!(listed, [("empty", 0), ("model/weights", 3)]);
    // The first example of FIPS 180-2.
    assert_eq!(
        manifest.files[1].sha256,
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert_eq!(Manifest::read(folder.path()).unwrap(), manifest);
    assert_eq!(Manifest::seal(folder.path()).unwrap(), manifest);
    manifest.verify(folder.path(), u64::MAX).unwrap();
}

#[test]
fn the_digest_follows_names_and_contents_but_not_ignored_files() {
    let digest = |files| sealed(files).1.digest(|path| path != "timings");
    let plain = digest(&[("a", "1"), ("timings", "2 s")]);
    assert_eq!(plain, digest(&[("timings", "3 s"), ("a", "1")]));
    assert_ne!(plain, digest(&[("a", "2"), ("timings", "2 s")]));
    assert_ne!(plain, digest(&[("b", "1"), ("timings", "2 s")]));
}

#[test]
fn damage_is_named() {
    let (folder, manifest) = sealed(&[("weights", "abc")]);
    let problem = |limit| manifest.verify(folder.path(), limit).unwrap_err().to_string();
    fs::write(folder.path().join("weights"), "abd").unwrap();
    assert!(problem(3).ends_with("weights is damaged: its checksum has changed"));
    manifest.verify(folder.path(), 2).unwrap();
    fs::write(folder.path().join("weights"), "ab").unwrap();
    assert!(problem(0).ends_with("it has 2 bytes, and was written with 3"));
    fs::remove_file(folder.path().join("weights")).unwrap();
    assert!(problem(0).contains("weights: No such file"));
}

#[test]
fn an_unreadable_manifest_is_refused() {
    let (folder, _) = sealed(&[]);
    for (json, problem) in
        [(r#"{"version": 2}"#, "has format version 2"), (r#"{"vers"#, "is damaged")]
    {
        fs::write(folder.path().join(FILE_NAME), json).unwrap();
        assert!(Manifest::read(folder.path()).unwrap_err().to_string().contains(problem));
    }
}

#[test]
fn a_link_is_not_sealed() {
    let (folder, _) = sealed(&[("a", "1")]);
    std::os::unix::fs::symlink("a", folder.path().join("link")).unwrap();
    assert!(
        Manifest::seal(folder.path()).unwrap_err().to_string().contains("link is not a plain file")
    );
}

#[test]
fn names_stay_inside_the_store() {
    let (folder, _) = sealed(&[("store/task/file", "1"), ("beside", "1")]);
    let store = Store::create(&folder.path().join("store")).unwrap();
    for name in ["", ".", "..", "task/../..", folder.path().to_str().unwrap()] {
        assert!(store.path(name).is_err(), "{name:?}");
    }
    let lease = Lease::new(store.clone(), &Cache::new(folder.path().into(), 0)).unwrap();
    assert!(lease.create("../beside").is_err());
    assert!(lease.publish_checkpoint(&store.root().join("task/../.."), "journal").is_err());
    assert!(lease.discard(folder.path()).is_err());
    store.remove("task").unwrap();
    assert!(!store.root().join("task").exists());
    store.remove("task").unwrap();
}

#[test]
fn a_store_that_is_not_mounted_is_neither_damaged_nor_written_to() {
    let disk = tempfile::tempdir().unwrap();
    let [root, away] = ["mount", "away"].map(|name| disk.path().join(name));
    let store = Store::create(&root).unwrap();
    fs::write(root.join(".marker"), "").unwrap();
    let store = store.with_marker(".marker").unwrap();
    let lease = Lease::new(store.clone(), &Cache::new(disk.path().into(), 0)).unwrap();
    lease.publish_output(&lease.create("tasks/a").unwrap()).unwrap();
    assert!(lease.input("tasks/b", 0).unwrap_err().is_damage());

    fs::rename(&root, &away).unwrap();
    fs::create_dir(&root).unwrap();
    let assert_not_visible = || {
        for error in [
            lease.input("tasks/a", 0).unwrap_err(),
            lease.checkpoint("tasks/a", None).unwrap_err(),
            lease.create("tasks/c").unwrap_err(),
            store.remove("tasks/a").unwrap_err(),
            store.make_private().unwrap_err(),
            Store::open(&root).unwrap().with_marker(".marker").err().unwrap(),
        ] {
            assert!(error.is_no_access() && !error.is_damage(), "{error}");
        }
    };
    assert_not_visible();
    assert_eq!(fs::read_dir(&root).unwrap().count(), 0);
    Store::create(&root).unwrap();
    assert_not_visible();

    fs::remove_dir_all(&root).unwrap();
    fs::rename(&away, &root).unwrap();
    lease.input("tasks/a", 0).unwrap();
}
