//! The job store's file holds every job, and damage to it is noticed.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::scheduler::JobId;
use crate::store::{FILE_NAME, Store};

const LOG_NAME: &str = "jobs.sqlite-wal";

/// A state folder that holds only these files.
fn folder_with(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

/// Each job's settings, record and last status.
fn jobs_in(folder: &TempDir) -> anyhow::Result<Vec<String>> {
    let store = Store::open(&folder.path().join(FILE_NAME))?;
    let describe = |id| Ok(format!("{} {:?}", json(store.job(id)?), store.last_status(id)?));
    (1..=store.load()?.last_job.0).map(JobId).map(describe).collect()
}

fn flipped(bytes: &[u8], bit: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}

/// A stopped coordinator's folder, with a job that was cancelled and one that waits.
async fn two_jobs() -> TempDir {
    let coordinator = Coordinator::new();
    coordinator.user().await.cancel(coordinator.submit("").await).await.unwrap();
    coordinator.submit("").await;
    coordinator.stop().await
}

#[tokio::test]
async fn the_file_alone_has_every_acknowledged_job() {
    let coordinator = Coordinator::new();
    for count in 1..=3 {
        coordinator.submit("").await;
        let copy = folder_with(&[(FILE_NAME, &fs::read(coordinator.file(FILE_NAME)).unwrap())]);
        assert_eq!(jobs_in(&copy).unwrap().len(), count);
    }
    assert!(!coordinator.stop().await.path().join(LOG_NAME).exists());
}

#[tokio::test]
async fn a_flipped_bit_is_refused_or_changes_no_job() {
    let state = two_jobs().await;
    let (bytes, jobs) = (fs::read(state.path().join(FILE_NAME)).unwrap(), jobs_in(&state).unwrap());
    // Most of the file is empty room, in which a flip could do no harm.
    let used: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] != 0).collect();
    let (mut random, mut refusals) = (StdRng::seed_from_u64(0), 0);
    for _ in 0..300 {
        let bit = 8 * used[random.random_range(0..used.len())] + random.random_range(0..8);
        match jobs_in(&folder_with(&[(FILE_NAME, &flipped(&bytes, bit))])) {
            Ok(found) => assert_eq!(found, jobs, "bit {bit}"),
            Err(_) => refusals += 1,
        }
    }
    assert!(refusals > 150, "{refusals}");
}

#[tokio::test]
async fn a_store_that_has_lost_a_job_is_refused_and_collects_nothing() {
    let coordinator = Coordinator::start(two_jobs().await);
    let db = rusqlite::Connection::open(coordinator.file(FILE_NAME)).unwrap();
    db.execute("DELETE FROM records WHERE job = 1", []).unwrap();
    let problem = "the job store holds 1 jobs, and 2 were submitted";
    let refused = coordinator.user().await.gc(mmt_proto::GcRequest::default()).await.unwrap_err();
    assert_eq!(refused.message(), format!("nothing was removed: {problem}"));
    assert!(refusal(coordinator.stop().await.path()).ends_with(problem));
}

#[tokio::test]
async fn a_damaged_line_of_a_jobs_log_says_so() {
    let state = two_jobs().await;
    let db = rusqlite::Connection::open(state.path().join(FILE_NAME)).unwrap();
    db.execute("UPDATE log SET text = 'cancellec' WHERE text = 'cancelled'", []).unwrap();
    let log = Coordinator::start(state).log(&JobRef { id: "job-1".into() }, false).await;
    assert_eq!(log[1], "(this line is damaged in the job store)");
}

/// The first release left all its jobs in the write-ahead log, as this does.
#[test]
fn a_store_that_needs_its_write_ahead_log_is_refused_without_all_of_it() {
    let state = tempfile::tempdir().unwrap();
    let db = rusqlite::Connection::open(state.path().join(FILE_NAME)).unwrap();
    db.pragma_update(None, "journal_mode", "WAL").unwrap();
    db.execute_batch("CREATE TABLE t (x); INSERT INTO t VALUES (1); PRAGMA user_version = 99")
        .unwrap();
    let [file, log] = [FILE_NAME, LOG_NAME].map(|name| fs::read(state.path().join(name)).unwrap());
    let problem = |log: &[u8]| {
        jobs_in(&folder_with(&[(FILE_NAME, &file), (LOG_NAME, log)])).unwrap_err().to_string()
    };
    assert!(problem(&log).contains("format version 99"));
    assert!(problem(&[]).contains("copied without its jobs.sqlite-wal"));
    // A kill may leave half a frame, which is no damage.
    assert!(problem(&[&log, &log[32..2000]].concat()).contains("format version 99"));
    for bit in (0..8 * 56).chain((0..8 * log.len()).step_by(997)) {
        assert!(problem(&flipped(&log, bit)).contains("-wal is damaged"), "bit {bit}");
    }
}
