//! The jobs, the tasks and the logs, in SQLite.

use std::path::Path;

use anyhow::{Context, Result, bail};
use mmt_proto::LogLine;
use mmt_spec::Plan;
use rusqlite::{Connection, params};

use crate::json;
use crate::scheduler::{AttemptId, Decisions, Job, JobId, Key, Saved};

/// Covers the tables, the JSON in them, and which tasks a job's plan has.
const FORMAT_VERSION: u32 = 1;

const SCHEMA: &str = "
    CREATE TABLE jobs (id INTEGER PRIMARY KEY, job TEXT NOT NULL, record TEXT NOT NULL) STRICT;
    CREATE TABLE tasks (key TEXT PRIMARY KEY, task TEXT NOT NULL) STRICT;
    CREATE TABLE counters (last_attempt INTEGER NOT NULL) STRICT;
    INSERT INTO counters VALUES (0);
    CREATE TABLE log (
        id INTEGER PRIMARY KEY,
        job INTEGER NOT NULL,
        unix_ms INTEGER NOT NULL,
        task TEXT NOT NULL,
        text TEXT NOT NULL
    ) STRICT;
    CREATE INDEX log_by_job ON log (job);
";

pub struct Store(Connection);

/// A place in the log. The default is its start.
#[derive(Clone, Copy, Default)]
pub struct Cursor(i64);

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
        Ok(Self(db))
    }

    pub fn load(&self) -> Result<Saved> {
        let last: i64 =
            self.0.query_row("SELECT last_attempt FROM counters", [], |row| row.get(0))?;
        let mut saved = Saved { last_attempt: AttemptId(last.try_into()?), ..Saved::default() };

        let mut jobs = self.0.prepare("SELECT id, job, record FROM jobs")?;
        for row in jobs.query_map([], |row| <(u32, String, String)>::try_from(row))? {
            let (id, job, record) = row?;
            let job =
                restore(&job, &record).with_context(|| format!("cannot read {}", JobId(id)))?;
            saved.jobs.insert(JobId(id), job);
        }
        let mut tasks = self.0.prepare("SELECT key, task FROM tasks")?;
        for row in tasks.query_map([], |row| <(String, String)>::try_from(row))? {
            let (key, task) = row?;
            let task =
                serde_json::from_str(&task).with_context(|| format!("cannot read task {key}"))?;
            saved.tasks.insert(Key(key), task);
        }
        Ok(saved)
    }

    /// Writes all that one event changed, or nothing.
    pub fn commit(&mut self, saved: &Saved, decisions: &Decisions) -> Result<()> {
        let changes_state = !(decisions.save_jobs.is_empty() && decisions.save_tasks.is_empty());
        if !changes_state && decisions.log.is_empty() {
            return Ok(());
        }
        // Log lines alone are not worth a wait for the disk.
        self.0.pragma_update(None, "synchronous", if changes_state { "FULL" } else { "NORMAL" })?;
        let transaction = self.0.transaction()?;
        for id in &decisions.save_jobs {
            let job = &saved.jobs[id];
            transaction.execute(
                "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?)",
                params![id.0, json(job.plan.job()), json(&job.record)],
            )?;
        }
        for key in &decisions.save_tasks {
            let row = params![key.0, json(&saved.tasks[key])];
            transaction.execute("INSERT OR REPLACE INTO tasks VALUES (?, ?)", row)?;
        }
        for (job, line) in &decisions.log {
            transaction.execute(
                "INSERT INTO log (job, unix_ms, task, text) VALUES (?, ?, ?, ?)",
                params![job.0, i64::try_from(line.unix_ms)?, line.task, line.text],
            )?;
        }
        let last_attempt = i64::try_from(saved.last_attempt.0)?;
        transaction.execute("UPDATE counters SET last_attempt = ?", [last_attempt])?;
        Ok(transaction.commit()?)
    }

    /// Up to `limit` of a job's lines that follow `after`, each with its own place.
    pub fn log(&self, job: JobId, after: Cursor, limit: u32) -> Result<Vec<(Cursor, LogLine)>> {
        let mut query = self.0.prepare(
            "SELECT id, unix_ms, task, text FROM log WHERE job = ? AND id > ? ORDER BY id LIMIT ?",
        )?;
        let lines = query.query_map(params![job.0, after.0, limit], |row| {
            let (id, unix_ms, task, text): (i64, i64, String, String) = row.try_into()?;
            Ok((Cursor(id), LogLine { unix_ms: unix_ms.unsigned_abs(), task, text }))
        })?;
        Ok(lines.collect::<Result<_, _>>()?)
    }
}

fn restore(job: &str, record: &str) -> Result<Job> {
    let plan = Plan::new(serde_json::from_str(job)?)?;
    Job::restore(plan, serde_json::from_str(record)?).context("its record does not fit its plan")
}
