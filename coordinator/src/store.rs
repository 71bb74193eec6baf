//! The jobs, the tasks, their curves and the logs, in SQLite.
//!
//! A commit goes to SQLite's write-ahead log, and a flush moves it from there into the store's own
//! file. A commit that adds, ends or resumes a job is flushed at once, so that the file alone has
//! every job that was acknowledged.

mod discard;
mod endings;
mod migrate;
mod open;
mod read;
mod rows;
mod wal;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mmt_proto::{JobStatus, JobSummary, LogLine};
use prost::Message;
use rusqlite::types::ValueRef::{self, Blob, Integer};
use rusqlite::{Connection, ErrorCode, Params};

use crate::curve::Curve;
use crate::json::json;
use crate::scheduler::{Decisions, Ended, Job, JobId, Key, Record, Saved, Task, attempt_name};

pub const FILE_NAME: &str = "jobs.sqlite";

/// The log of no job, which lists what people have changed. A line's task is its author.
pub const AUDIT_LOG: JobId = JobId(0);

/// What is written can be read at once, and is on disk after [`Store::commit`].
pub struct Store {
    db: Connection,
    path: PathBuf,
    /// Whether the open transaction's commit will wait for the disk.
    is_durable: bool,
    /// Whether the open transaction adds, ends, resumes or discards a job.
    jobs_have_changed: bool,
    needs_flush: bool,
}

/// Whether a write failed for a reason that may pass, such as a full disk.
pub fn may_pass(error: &anyhow::Error) -> bool {
    use ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, SystemIoFailure};
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(DiskFull | SystemIoFailure | CannotOpen | DatabaseBusy))
}

impl Store {
    fn new(db: Connection, path: &Path) -> Self {
        let path = path.into();
        Self { db, path, is_durable: false, jobs_have_changed: false, needs_flush: false }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes all that one event changed.
    pub fn write(&mut self, saved: &Saved, decisions: &Decisions) -> Result<()> {
        let Decisions { save_jobs, save_tasks, save_cluster, ended, unloaded, log, .. } = decisions;
        let changes_state =
            *save_cluster || save_jobs.len() + save_tasks.len() + ended.len() + unloaded.len() > 0;
        if !changes_state && log.is_empty() {
            return Ok(());
        }
        // Log lines alone are not worth a wait for the disk.
        self.begin(changes_state)?;
        self.jobs_have_changed |= decisions.admitted.len() + ended.len() > 0;
        for &id in &decisions.admitted {
            self.execute("DELETE FROM summaries WHERE job = ?", [id.0])?;
            self.execute("DELETE FROM statuses WHERE job = ?", [id.0])?;
        }
        let live = save_jobs.iter().map(|id| (*id, &saved.jobs[id]));
        for (id, Job { plan, record }) in live.chain(ended.iter().map(|end| (end.id, &end.job))) {
            if decisions.admitted.contains(&id) {
                let (key, job) = (record.idempotency_key.as_str(), json(plan.job()));
                self.put("jobs", &[number(id), key.into(), job.as_str().into()])?;
            }
            self.write_record(id, record)?;
        }
        for Ended { id, summary, status, .. } in ended {
            self.write_ending(*id, summary, status)?;
        }
        let loaded = save_tasks.iter().map(|key| (key, &saved.tasks[key]));
        for (key, task) in loaded.chain(unloaded.iter().map(|(key, task)| (key, task))) {
            self.write_task(key, task)?;
        }
        for folder in &decisions.launched {
            self.own(folder)?;
        }
        for (job, line) in log {
            self.write_line(*job, line)?;
        }
        if *save_cluster {
            self.write_cluster(saved)?;
        }
        Ok(())
    }

    /// Commits together with the change that it tells of.
    pub fn audit(&mut self, unix_ms: u64, author: &str, text: String) -> Result<()> {
        self.begin(true)?;
        self.write_line(AUDIT_LOG, &LogLine { unix_ms, task: author.into(), text, place: 0 })
    }

    /// Records an upload whose files are in place.
    pub fn add_upload(&mut self, key: &Key, folder: String) -> Result<()> {
        self.begin(true)?;
        self.write_task(key, &Task::of_upload(folder))
    }

    /// A curve is written in the transaction that writes its task.
    pub fn write_curve(&self, key: &Key, curve: &Curve) -> Result<()> {
        self.put("curves", &[key.0.as_str().into(), json(curve).as_str().into()])
    }

    /// Records that the attempt which `folder` is in belongs to this state folder.
    pub fn own(&mut self, folder: &str) -> Result<()> {
        self.begin(true)?;
        attempt_name(folder).map_or(Ok(()), |name| self.put("attempts", &[name.into()]))
    }

    pub fn disown_attempts(&mut self) -> Result<()> {
        self.begin(true)?;
        self.execute("DELETE FROM attempts", [])
    }

    /// Writes nothing if the setting has this value, so that it succeeds on a full disk.
    pub fn set_setting(&mut self, name: &str, value: &str) -> Result<()> {
        if self.setting(name)?.as_deref() == Some(value) {
            return Ok(());
        }
        self.begin(true)?;
        self.put("settings", &[name.into(), value.into()])
    }

    pub fn commit(&mut self) -> Result<()> {
        if !self.db.is_autocommit() {
            self.execute("COMMIT", [])?;
            self.needs_flush = true;
        }
        if std::mem::take(&mut self.jobs_have_changed) {
            self.try_flush();
        }
        Ok(())
    }

    /// Undoes what has not been committed, unless SQLite has done so on an error.
    pub fn roll_back(&mut self) -> Result<()> {
        self.jobs_have_changed = false;
        if self.db.is_autocommit() { Ok(()) } else { self.execute("ROLLBACK", []) }
    }

    pub fn needs_flush(&self) -> bool {
        self.needs_flush
    }

    /// If the disk is full or another program is reading, the commits are safe in the log, and
    /// [`Store::needs_flush`] asks for another try.
    pub fn try_flush(&mut self) {
        self.needs_flush = self.flush().is_err();
    }

    fn flush(&mut self) -> Result<()> {
        let is_busy: bool =
            self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        ensure!(!is_busy, "another program is reading the job store");
        Ok(())
    }

    /// Writes a copy that needs no other file. `path` must be empty or missing.
    pub fn copy_to(&self, path: &Path) -> Result<()> {
        let path = std::path::absolute(path)?;
        self.execute("VACUUM INTO ?", [path.to_str().context("the path must be UTF-8")?])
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

    fn write_cluster(&self, saved: &Saved) -> Result<()> {
        let (id, drained) = (saved.cluster.as_str(), json(&saved.drained));
        let (job, attempt) = (number(saved.last_job), Integer(saved.last_attempt.0.try_into()?));
        self.put("cluster", &[Integer(1), id.into(), job, attempt, drained.as_str().into()])
    }

    fn write_task(&self, key: &Key, task: &Task) -> Result<()> {
        self.put("tasks", &[key.0.as_str().into(), json(task).as_str().into()])
    }

    fn write_line(&self, job: JobId, line: &LogLine) -> Result<()> {
        let next = "SELECT coalesce(max(id), 0) + 1 FROM log";
        let place = self.db.prepare_cached(next)?.query_row([], |row| row.get(0))?;
        let (time, task, text) = (line.unix_ms.try_into()?, &*line.task, &*line.text);
        self.put("log", &[Integer(place), number(job), Integer(time), task.into(), text.into()])
    }

    fn write_record(&self, id: JobId, record: &Record) -> Result<()> {
        self.put("records", &[number(id), json(record).as_str().into()])
    }

    fn write_ending(&self, id: JobId, summary: &JobSummary, status: &JobStatus) -> Result<()> {
        self.put("summaries", &[number(id), Blob(&summary.encode_to_vec())])?;
        self.put("statuses", &[number(id), Blob(&status.encode_to_vec())])
    }

    fn put(&self, table: &str, values: &[ValueRef]) -> Result<()> {
        rows::put(&self.db, table, values)
    }

    fn execute(&self, statement: &str, values: impl Params) -> Result<()> {
        self.db.prepare_cached(statement)?.execute(values)?;
        Ok(())
    }
}

fn number(id: JobId) -> ValueRef<'static> {
    Integer(id.0.into())
}
