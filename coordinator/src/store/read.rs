//! Queries of the store.

use std::collections::HashSet;

use anyhow::{Context, Result};
use mmt_proto::{JobStatus, JobSummary, LogLine};
use prost::Message;
use rusqlite::{Row, ToSql, params};
use serde::de::DeserializeOwned;

use super::Store;
use super::rows::{is_intact, select, select_unchecked, text};
use crate::curve::Curve;
use crate::scheduler::{Archive, AttemptId, Job, JobId, Key, Record, Saved, Task, attempt_name};

const DAMAGED_LINE: &str = "(this line is damaged in the job store)";

impl Store {
    /// The live jobs, and the tasks that they wait for.
    pub fn load(&self) -> Result<Saved> {
        let mut saved = self.cluster()?;
        let live = "WHERE job NOT IN (SELECT job FROM summaries)";
        for id in select(&self.db, "records", live, [], |row| Ok(JobId(row.get(0)?)))? {
            let restored = self.job(id).and_then(|(job, record)| Job::restore(job, record));
            let job = restored.with_context(|| format!("cannot read {id}"))?;
            for (_, key) in job.record.wanted() {
                saved.tasks.extend(self.task(key)?.map(|task| (key.clone(), task)));
            }
            saved.jobs.insert(id, job);
        }
        Ok(saved)
    }

    pub fn cluster_id(&self) -> Result<String> {
        Ok(self.cluster()?.cluster)
    }

    fn cluster(&self) -> Result<Saved> {
        let found = self.find("cluster", "one", 1, |row| {
            Ok(Saved {
                cluster: row.get(1)?,
                last_job: JobId(row.get(2)?),
                last_attempt: AttemptId(row.get::<_, i64>(3)?.try_into()?),
                drained: parse(row, 4)?,
                ..Saved::default()
            })
        });
        found?.context("the job store names no cluster")
    }

    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        self.find("settings", "name", name, |row| Ok(row.get(1)?))
    }

    /// What [`Job::restore`] takes.
    pub fn job(&self, id: JobId) -> Result<(mmt_spec::Job, Record)> {
        let job = self.find("jobs", "id", id.0, |row| parse(row, 2))?;
        Ok((job.with_context(|| format!("{id} is not in the job store"))?, self.record(id)?))
    }

    pub fn record(&self, id: JobId) -> Result<Record> {
        let record = self.find("records", "job", id.0, |row| parse(row, 1))?;
        record.with_context(|| format!("{id} is not in the job store"))
    }

    pub fn has(&self, id: JobId) -> Result<bool> {
        Ok(self.find("records", "job", id.0, |_| Ok(()))?.is_some())
    }

    pub fn first_submission_unix_ms(&self) -> Result<Option<u64>> {
        let record: Option<Record> = self.find("records", "job", 1, |row| parse(row, 1))?;
        Ok(record.map(|record| record.submitted_unix_ms))
    }

    /// The job that was submitted under this idempotency key.
    pub fn submission(&self, key: &str) -> Result<Option<JobId>> {
        self.find("jobs", "idempotency_key", key, |row| Ok(JobId(row.get(0)?)))
    }

    /// Goes through all jobs' records, one at a time.
    pub fn visit_records(&self, mut visit: impl FnMut(JobId, Record)) -> Result<()> {
        let read = |row: &Row| {
            visit(JobId(row.get(0)?), parse(row, 1)?);
            Ok(())
        };
        select(&self.db, "records", "", [], read).map(drop)
    }

    pub fn task_keys(&self) -> Result<Vec<Key>> {
        select(&self.db, "tasks", "", [], |row| Ok(Key(row.get(0)?)))
    }

    /// The names of the attempts whose files this state folder may remove.
    pub fn own_attempts(&self) -> Result<HashSet<String>> {
        Ok(select(&self.db, "attempts", "", [], |row| Ok(row.get(0)?))?.into_iter().collect())
    }

    /// Whether `folder` is in one of those attempts.
    pub fn owns(&self, folder: &str) -> Result<bool> {
        Ok(self.find("attempts", "name", attempt_name(folder), |_| Ok(()))?.is_some())
    }

    /// The curve is empty for a stage that has not started, and starts over if it is damaged.
    pub fn curve(&self, key: &Key) -> Result<Curve> {
        let read = |row: &Row| {
            if is_intact(row) {
                return parse(row, 1);
            }
            tracing::warn!("the curve of task {} is damaged in the job store", key.0);
            Ok(Curve::default())
        };
        let mut found = select_unchecked(&self.db, "curves", "WHERE key = ?", [&key.0], read)?;
        Ok(found.pop().unwrap_or_default())
    }

    /// The status with which the job ended, if it has.
    pub fn last_status(&self, id: JobId) -> Result<Option<JobStatus>> {
        self.find("statuses", "job", id.0, message)
    }

    pub(super) fn last_summary(&self, id: JobId) -> Result<Option<JobSummary>> {
        self.find("summaries", "job", id.0, message)
    }

    /// The summaries of the jobs that have ended.
    pub fn last_summaries(&self) -> Result<Vec<(JobId, JobSummary)>> {
        select(&self.db, "summaries", "", [], |row| Ok((JobId(row.get(0)?), message(row)?)))
    }

    /// Up to `limit` of a job's lines that follow the place `after`.
    pub fn log(&self, job: JobId, after: u64, limit: u32) -> Result<Vec<LogLine>> {
        let clause = "WHERE job = ? AND id > ? ORDER BY id LIMIT ?";
        let values = params![job.0, after.try_into().unwrap_or(i64::MAX), limit];
        select_unchecked(&self.db, "log", clause, values, |row| {
            let place = row.get::<_, i64>(0)?.try_into()?;
            if !is_intact(row) {
                return Ok(LogLine { text: DAMAGED_LINE.into(), place, ..LogLine::default() });
            }
            let unix_ms = row.get::<_, i64>(2)?.try_into()?;
            Ok(LogLine { unix_ms, task: row.get(3)?, text: row.get(4)?, place })
        })
    }

    /// Reads the row whose unique `column` has this value.
    fn find<T>(
        &self,
        table: &str,
        column: &str,
        value: impl ToSql,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(select(&self.db, table, &format!("WHERE {column} = ?"), [value], read)?.pop())
    }
}

impl Archive for Store {
    fn task(&self, key: &Key) -> Result<Option<Task>> {
        let found = self.find("tasks", "key", &key.0, |row| parse(row, 1));
        found.with_context(|| format!("cannot read task {}", key.0))
    }
}

fn parse<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(serde_json::from_str(text(row, column)?)?)
}

fn message<M: Message + Default>(row: &Row) -> Result<M> {
    Ok(M::decode(row.get_ref(1)?.as_blob()?)?)
}
