//! Creating the store, or checking the one that is there.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OpenFlags};

use super::discard::DELETED_JOBS;
use super::{Store, rows, wal};
use crate::scheduler::Saved;

/// Covers the tables, the JSON and the messages in them, and which tasks a job's plan has.
const FORMAT_VERSION: u32 = 2;
/// Where a SQLite file's header keeps that version.
const VERSION_OFFSET: u64 = 60;
/// How long to wait for another program that has the store open.
const BUSY_TIMEOUT: Duration = Duration::from_millis(250);

/// A job has a summary and a status only once it has ended. `attempts` names the attempts' folders
/// that this state folder may remove.
pub(super) const SCHEMA: &str = "
    CREATE TABLE cluster (
        one INTEGER PRIMARY KEY,
        id TEXT NOT NULL,
        last_job INTEGER NOT NULL,
        last_attempt INTEGER NOT NULL,
        drained TEXT NOT NULL,
        checksum INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        idempotency_key TEXT NOT NULL UNIQUE,
        job TEXT NOT NULL,
        checksum INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE records (job INTEGER PRIMARY KEY, record TEXT NOT NULL, checksum INTEGER NOT NULL) STRICT;
    CREATE TABLE summaries (job INTEGER PRIMARY KEY, summary BLOB NOT NULL, checksum INTEGER NOT NULL) STRICT;
    CREATE TABLE statuses (job INTEGER PRIMARY KEY, status BLOB NOT NULL, checksum INTEGER NOT NULL) STRICT;
    CREATE TABLE tasks (key TEXT PRIMARY KEY, task TEXT NOT NULL, checksum INTEGER NOT NULL) STRICT;
    CREATE TABLE curves (key TEXT PRIMARY KEY, curve TEXT NOT NULL, checksum INTEGER NOT NULL) STRICT;
    CREATE TABLE attempts (name TEXT PRIMARY KEY, checksum INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL, checksum INTEGER NOT NULL) STRICT;
    CREATE TABLE log (
        id INTEGER PRIMARY KEY,
        job INTEGER NOT NULL,
        unix_ms INTEGER NOT NULL,
        task TEXT NOT NULL,
        text TEXT NOT NULL,
        checksum INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX log_by_job ON log (job);
";

/// Damage in the other tables, `log` and `curves`, shows when they are read, and loses no job.
const VITAL_TABLES: [&str; 8] =
    ["cluster", "jobs", "records", "summaries", "statuses", "tasks", "attempts", "settings"];

const REMEDY: &str = "it is damaged, so restore it from a backup, or choose another --state";

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        check_log(path)?;
        let mut store = Self::new(Connection::open(path)?, path);
        store.db.busy_timeout(BUSY_TIMEOUT)?;
        store.db.set_prepared_statement_cache_capacity(64);
        store.db.pragma_update(None, "secure_delete", "ON")?;
        let number = |name| store.db.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        let (pages, version) = (number("page_count")?, number("user_version")?);
        match version {
            0 if pages == 0 => store.create()?,
            0 => bail!(
                "it holds no jobs, as when it was copied without its jobs.sqlite-wal; \
                 restore a whole backup, or remove it to start with none"
            ),
            1 => {
                check_structure(&store.db).context(REMEDY)?;
                store.migrate_from_1().context("cannot upgrade it from format version 1")?;
            }
            FORMAT_VERSION => verify(&store.db).context(REMEDY)?,
            found => bail!(
                "it has format version {found}, and this build reads up to {FORMAT_VERSION}; \
                 run the build that wrote it, or choose another --state"
            ),
        }
        // A new store and a restored backup are not yet in this mode.
        store.db.pragma_update(None, "journal_mode", "WAL")?;
        store.try_flush();
        Ok(store)
    }

    /// Checks a copy from [`Store::copy_to`].
    pub fn verify_copy(path: &Path) -> Result<()> {
        verify(&Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?)
    }

    pub fn verify(&self) -> Result<()> {
        verify(&self.db)
    }

    fn create(&mut self) -> Result<()> {
        self.begin(true)?;
        self.db.execute_batch(SCHEMA)?;
        let cluster = hex::encode(rand::random::<[u8; 4]>());
        self.write_cluster(&Saved { cluster, ..Saved::default() })?;
        self.commit_as_current_format()
    }

    pub(super) fn commit_as_current_format(&mut self) -> Result<()> {
        self.db.pragma_update(None, "user_version", FORMAT_VERSION)?;
        self.commit()
    }
}

/// This has to come before SQLite opens the store, which would cut the log short.
fn check_log(path: &Path) -> Result<()> {
    let log = PathBuf::from(format!("{}-wal", path.display()));
    match fs::read(&log) {
        Ok(bytes) if wal::is_damaged(&bytes) => {}
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        _ => return Ok(()),
    }
    // Format 1 left whole jobs in the log.
    let mut version = [0; 4];
    File::open(path)?.read_exact_at(&mut version, VERSION_OFFSET)?;
    ensure!(
        u32::from_be_bytes(version) >= 2,
        "{} is damaged, and jobs in it would be lost; restore a backup, or keep the jobs from \
         before the damage with `sqlite3 {} 'PRAGMA wal_checkpoint'`",
        log.display(),
        path.display()
    );
    tracing::warn!(
        "{} is damaged; no job is lost, but the last moments of their progress are",
        log.display()
    );
    Ok(())
}

fn verify(db: &Connection) -> Result<()> {
    check_structure(db)?;
    for table in VITAL_TABLES {
        rows::select(db, table, "", [], |_| Ok(()))?;
    }
    let count = |query: &str| db.query_row(query, [], |row| row.get::<_, i64>(0));
    let deleted = format!("SELECT total(value) FROM settings WHERE name = '{DELETED_JOBS}'");
    let submitted = count(&format!("SELECT last_job - CAST(({deleted}) AS INTEGER) FROM cluster"))?;
    let found = count("SELECT count(*) FROM jobs JOIN records ON records.job = jobs.id")?;
    ensure!(found == submitted, "the job store holds {found} jobs, and {submitted} were submitted");
    Ok(())
}

fn check_structure(db: &Connection) -> Result<()> {
    let finding: String = db.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    ensure!(finding == "ok", "SQLite's check of the job store found: {finding}");
    Ok(())
}
