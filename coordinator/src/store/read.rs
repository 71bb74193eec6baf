//! What the store is asked.

use anyhow::{Context, Result};
use mmt_proto::{JobStatus, JobSummary, LogLine};
use prost::Message;
use rusqlite::{Params, Row, params};
use serde_json::from_str;

use super::Store;
use crate::curve::Curve;
use crate::scheduler::{Archive, AttemptId, Job, JobId, Key, Record, Saved, Task};

impl Store {
    /// The live jobs, and the tasks that they wait for.
    pub fn load(&self) -> Result<Saved> {
        let (cluster, last_job, last_attempt, drained): (String, u32, i64, String) =
            self.db.query_row("SELECT * FROM cluster", [], |row| row.try_into())?;
        let mut saved = Saved {
            cluster,
            drained: from_str(&drained)?,
            last_job: JobId(last_job),
            last_attempt: AttemptId(last_attempt.try_into()?),
            ..Saved::default()
        };
        let live = "SELECT id FROM jobs WHERE id NOT IN (SELECT job FROM endings)";
        for id in self.rows(live, [], |row| Ok(JobId(row.get(0)?)))? {
            let restored = self.job(id).and_then(|(job, record)| Job::restore(job, record));
            let job = restored.with_context(|| format!("cannot read {id}"))?;
            for (_, key) in job.record.wanted() {
                saved.tasks.extend(self.task(key)?.map(|task| (key.clone(), task)));
            }
            saved.jobs.insert(id, job);
        }
        Ok(saved)
    }

    /// What [`Job::restore`] takes.
    pub fn job(&self, id: JobId) -> Result<(mmt_spec::Job, Record)> {
        let read = |row: &Row| Ok((from_str(text(row, 0)?)?, from_str(text(row, 1)?)?));
        let mut found = self.rows("SELECT job, record FROM jobs WHERE id = ?", [id.0], read)?;
        found.pop().with_context(|| format!("{id} is not in the job store"))
    }

    /// The job that was submitted under this idempotency key.
    pub fn submission(&self, key: &str) -> Result<Option<JobId>> {
        let query = "SELECT id FROM jobs WHERE idempotency_key = ?";
        Ok(self.rows(query, [key], |row| Ok(JobId(row.get(0)?)))?.pop())
    }

    /// Goes through all jobs' records, one at a time.
    pub fn visit_records(&self, mut visit: impl FnMut(JobId, Record)) -> Result<()> {
        let read = |row: &Row| {
            visit(JobId(row.get(0)?), from_str(text(row, 1)?)?);
            Ok(())
        };
        self.rows("SELECT id, record FROM jobs", [], read).map(drop)
    }

    pub fn task_keys(&self) -> Result<Vec<Key>> {
        self.rows("SELECT key FROM tasks", [], |row| Ok(Key(row.get(0)?)))
    }

    /// Empty for a stage that has not started.
    pub fn curve(&self, key: &Key) -> Result<Curve> {
        let read = |row: &Row| Ok(from_str(text(row, 0)?)?);
        let mut found = self.rows("SELECT curve FROM curves WHERE key = ?", [&key.0], read)?;
        Ok(found.pop().unwrap_or_default())
    }

    /// Of a job that has ended.
    pub fn last_status(&self, id: JobId) -> Result<Option<JobStatus>> {
        let query = "SELECT status FROM endings WHERE job = ?";
        Ok(self.rows(query, [id.0], |row| message(row, 0))?.pop())
    }

    /// Of the jobs that have ended.
    pub fn last_summaries(&self) -> Result<Vec<(JobId, JobSummary)>> {
        let query = "SELECT job, summary FROM endings INDEXED BY summaries";
        self.rows(query, [], |row| Ok((JobId(row.get(0)?), message(row, 1)?)))
    }

    /// Up to `limit` of a job's lines that follow the place `after`.
    pub fn log(&self, job: JobId, after: u64, limit: u32) -> Result<Vec<LogLine>> {
        let query =
            "SELECT id, unix_ms, task, text FROM log WHERE job = ? AND id > ? ORDER BY id LIMIT ?";
        self.rows(query, params![job.0, after.try_into().unwrap_or(i64::MAX), limit], |row| {
            let (place, unix_ms, task, text): (i64, i64, String, String) = row.try_into()?;
            Ok(LogLine { unix_ms: unix_ms.try_into()?, task, text, place: place.try_into()? })
        })
    }

    fn rows<T>(
        &self,
        query: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db.prepare_cached(query)?.query_and_then(values, read)?.collect()
    }
}

impl Archive for Store {
    fn task(&self, key: &Key) -> Result<Option<Task>> {
        let read = |row: &Row| Ok(from_str(text(row, 0)?)?);
        let found = self.rows("SELECT task FROM tasks WHERE key = ?", [&key.0], read);
        Ok(found.with_context(|| format!("cannot read task {}", key.0))?.pop())
    }
}

fn text<'r>(row: &'r Row, column: usize) -> Result<&'r str> {
    Ok(row.get_ref(column)?.as_str()?)
}

fn message<M: Message + Default>(row: &Row, column: usize) -> Result<M> {
    Ok(M::decode(row.get_ref(column)?.as_blob()?)?)
}
