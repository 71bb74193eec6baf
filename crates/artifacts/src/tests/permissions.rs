//! The modes of state and artifacts. The system tests try them as other users.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::{Store, make_private};

/// Makes the folders with their first modes, runs `close` on the top one, and expects the second.
#[track_caller]
fn check(close: impl Fn(&std::path::Path), folders: &[(&str, u32, u32)]) {
    let disk = tempfile::tempdir().unwrap();
    let path = |name| disk.path().join("top").join(name);
    for &(name, before, _) in folders {
        fs::create_dir_all(path(name)).unwrap();
        fs::set_permissions(path(name), Permissions::from_mode(before)).unwrap();
    }
    close(&disk.path().join("top"));
    for &(name, _, after) in folders {
        let mode = fs::metadata(path(name)).unwrap().permissions().mode() & 0o7777;
        assert_eq!(format!("{mode:o}"), format!("{after:o}"), "{name:?}");
    }
}

#[test]
fn a_state_folder_is_closed_to_all_but_a_group_that_writes_in_it() {
    let close = |folder: &_| make_private(folder, &["ours", "missing"]).unwrap();
    check(close, &[("", 0o755, 0o700), ("ours", 0o755, 0o700), ("other", 0o755, 0o755)]);
    check(close, &[("", 0o2775, 0o2770), ("ours", 0o2775, 0o2770)]);
    check(close, &[("", 0o1777, 0o1777), ("ours", 0o755, 0o700)]);
    check(close, &[("", 0o755, 0o755), ("ours", 0o755, 0o700), ("shared", 0o2775, 0o2775)]);
}

#[test]
fn so_is_a_store_but_not_what_lies_beside_it() {
    let close = |folder: &_| drop(Store::create(folder).unwrap());
    check(close, &[("", 0o755, 0o700), ("tasks", 0o755, 0o700)]);
    check(close, &[("", 0o775, 0o770), ("tasks", 0o755, 0o2770)]);
    check(close, &[("", 0o1777, 0o1777), ("tasks", 0o755, 0o700)]);
    check(close, &[("", 0o755, 0o755), ("tasks", 0o755, 0o700), ("corpora", 0o755, 0o755)]);
}
