//! The jobs, the tasks, their curves and the logs, in SQLite.

mod read;

use std::path::Path;

use anyhow::{Result, bail};
use prost::Message;
use rusqlite::{Connection, Params, params};

use crate::curve::Curve;
use crate::json;
use crate::scheduler::{Decisions, Ended, Job, JobId, Key, Record, Saved};

/// Covers the tables, the JSON and the messages in them, and which tasks a job's plan has.
const FORMAT_VERSION: u32 = 1;

const SCHEMA: &str = "
    CREATE TABLE cluster (
        id TEXT NOT NULL,
        last_job INTEGER NOT NULL,
        last_attempt INTEGER NOT NULL,
        drained TEXT NOT NULL
    ) STRICT;
    INSERT INTO cluster VALUES (lower(hex(randomblob(4))), 0, 0, '[]');
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        idempotency_key TEXT NOT NULL UNIQUE,
        job TEXT NOT NULL,
        record TEXT NOT NULL
    ) STRICT;
    CREATE TABLE endings (job INTEGER PRIMARY KEY, summary BLOB NOT NULL, status BLOB NOT NULL) STRICT;
    CREATE INDEX summaries ON endings (job, summary);
    CREATE TABLE tasks (key TEXT PRIMARY KEY, task TEXT NOT NULL) STRICT;
    CREATE TABLE curves (key TEXT PRIMARY KEY, curve TEXT NOT NULL) STRICT;
    CREATE TABLE log (
        id INTEGER PRIMARY KEY,
        job INTEGER NOT NULL,
        unix_ms INTEGER NOT NULL,
        task TEXT NOT NULL,
        text TEXT NOT NULL
    ) STRICT;
    CREATE INDEX log_by_job ON log (job);
";

/// What is written can be read at once, and is on disk after [`Store::commit`].
pub struct Store {
    db: Connection,
    /// Whether the open transaction's commit will wait for the disk.
    is_durable: bool,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let mut db = Connection::open(path)?;
        match db.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => {
                db.pragma_update(None, "journal_mode", "WAL")?;
                let transaction = db.transaction()?;
                transaction.execute_batch(SCHEMA)?;
                transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
                transaction.commit()?;
            }
            FORMAT_VERSION => {}
            found => bail!(
                "it has format version {found}, and this build reads version {FORMAT_VERSION}; \
                 run the build that wrote it, or choose another --state"
            ),
        }
        db.set_prepared_statement_cache_capacity(32);
        Ok(Self { db, is_durable: false })
    }

    /// Writes all that one event changed.
    pub fn write(&mut self, saved: &Saved, decisions: &Decisions) -> Result<()> {
        let Decisions { save_jobs, save_tasks, save_cluster, ended, shelved, log, .. } = decisions;
        let changes_state =
            *save_cluster || save_jobs.len() + save_tasks.len() + ended.len() + shelved.len() > 0;
        if !changes_state && log.is_empty() {
            return Ok(());
        }
        // Log lines alone are not worth a wait for the disk.
        self.begin(changes_state)?;
        for &id in save_jobs {
            self.write_job(id, &saved.jobs[&id])?;
            self.execute("DELETE FROM endings WHERE job = ?", [id.0])?;
        }
        for Ended { id, job, summary, status } in ended {
            self.write_job(*id, job)?;
            let row = params![id.0, summary.encode_to_vec(), status.encode_to_vec()];
            self.execute("INSERT OR REPLACE INTO endings VALUES (?, ?, ?)", row)?;
        }
        let at_hand = save_tasks.iter().map(|key| (key, &saved.tasks[key]));
        for (key, task) in at_hand.chain(shelved.iter().map(|(key, task)| (key, task))) {
            self.execute("INSERT OR REPLACE INTO tasks VALUES (?, ?)", params![key.0, json(task)])?;
        }
        for (job, line) in log {
            let row = params![job.0, i64::try_from(line.unix_ms)?, line.task, line.text];
            self.execute("INSERT INTO log (job, unix_ms, task, text) VALUES (?, ?, ?, ?)", row)?;
        }
        if *save_cluster {
            let last_attempt = i64::try_from(saved.last_attempt.0)?;
            let row = params![saved.last_job.0, last_attempt, json(&saved.drained)];
            self.execute("UPDATE cluster SET last_job = ?, last_attempt = ?, drained = ?", row)?;
        }
        Ok(())
    }

    /// Along with its task.
    pub fn write_curve(&self, key: &Key, curve: &Curve) -> Result<()> {
        let row = params![key.0, json(curve)];
        self.execute("INSERT OR REPLACE INTO curves VALUES (?, ?)", row).map(drop)
    }

    /// For jobs and tasks that have left the scheduler.
    pub fn prune(&mut self, records: &[(JobId, Record)], forgotten: &[Key]) -> Result<()> {
        self.begin(true)?;
        for (id, record) in records {
            self.write_record(*id, record)?;
        }
        for key in forgotten {
            self.execute("DELETE FROM tasks WHERE key = ?", [&key.0])?;
            self.execute("DELETE FROM curves WHERE key = ?", [&key.0])?;
        }
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        if !self.db.is_autocommit() {
            self.execute("COMMIT", [])?;
        }
        Ok(())
    }

    fn begin(&mut self, durable: bool) -> Result<()> {
        // SQLite settles this for a transaction as a whole.
        if durable && !self.is_durable {
            self.commit()?;
        }
        if self.db.is_autocommit() {
            self.db.pragma_update(None, "synchronous", if durable { "FULL" } else { "NORMAL" })?;
            self.is_durable = durable;
            self.execute("BEGIN", [])?;
        }
        Ok(())
    }

    fn write_job(&self, id: JobId, Job { plan, record }: &Job) -> Result<()> {
        if !self.write_record(id, record)? {
            let row = params![id.0, record.idempotency_key, json(plan.job()), json(record)];
            self.execute("INSERT INTO jobs VALUES (?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// Says whether the job was there.
    fn write_record(&self, id: JobId, record: &Record) -> Result<bool> {
        Ok(self.execute("UPDATE jobs SET record = ? WHERE id = ?", params![json(record), id.0])?
            > 0)
    }

    fn execute(&self, statement: &str, values: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(statement)?.execute(values)?)
    }
}
