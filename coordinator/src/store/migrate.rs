//! Upgrading a store that an earlier release wrote.

use anyhow::Result;

use super::endings::Ending;
use super::open::SCHEMA;
use super::{Store, rows};
use crate::scheduler::{Archive, directions};

const TABLES_OF_1: [&str; 6] = ["cluster", "jobs", "endings", "tasks", "curves", "log"];

/// Each table of format 2, and the query that gives its rows from those of format 1.
const COPIES: [(&str, &str); 8] = [
    ("cluster", "SELECT 1, * FROM old_cluster"),
    ("jobs", "SELECT id, idempotency_key, job FROM old_jobs"),
    ("records", "SELECT id, record FROM old_jobs"),
    ("summaries", "SELECT job, summary FROM old_endings"),
    ("statuses", "SELECT job, status FROM old_endings"),
    ("tasks", "SELECT * FROM old_tasks"),
    ("curves", "SELECT * FROM old_curves"),
    ("log", "SELECT * FROM old_log"),
];

impl Store {
    /// Format 1 has no checksums and no list of attempts, says less of an ended job, and kept the
    /// text of discarded ones.
    /// The upgrade is one transaction, so a failure leaves the store as it was.
    pub(super) fn migrate_from_1(&mut self) -> Result<()> {
        self.begin(true)?;
        self.db.execute_batch("DROP INDEX summaries; DROP INDEX log_by_job")?;
        for table in TABLES_OF_1 {
            self.db.execute_batch(&format!("ALTER TABLE {table} RENAME TO old_{table}"))?;
        }
        self.db.execute_batch(SCHEMA)?;
        for (table, query) in COPIES {
            self.copy_rows(table, query)?;
        }
        for table in TABLES_OF_1 {
            self.db.execute_batch(&format!("DROP TABLE old_{table}"))?;
        }

        let (mut folders, mut discarded) = (Vec::new(), Vec::new());
        self.visit_records(|id, record| {
            folders.extend(record.outputs().map(String::from));
            discarded.extend(record.discarded.then_some(id));
        })?;
        for key in self.task_keys()? {
            let task = self.task(&key)?.unwrap_or_default();
            folders.extend(task.folders().chain(task.past_attempts()).map(String::from));
        }
        folders.iter().try_for_each(|folder| self.own(folder))?;
        discarded.into_iter().try_for_each(|id| self.discard(id))?;
        for (id, _) in self.last_summaries()? {
            let (job, _) = self.job(id)?;
            self.edit_ending(id, |Ending { record, summary, report, .. }| {
                summary.owner.clone_from(&record.owner);
                summary.bleu = report.scores.values().next().map(|scores| scores.bleu);
                (summary.languages, report.languages) = (directions(&job), job.directions());
            })?;
        }
        self.verify()?;
        self.commit_as_current_format()?;
        if let Err(error) = self.compact() {
            tracing::warn!("cannot compact the job store after its upgrade: {error:#}");
        }
        Ok(())
    }

    fn copy_rows(&self, table: &str, query: &str) -> Result<()> {
        let mut query = self.db.prepare(query)?;
        let mut found = query.query([])?;
        while let Some(row) = found.next()? {
            let values: Vec<_> = (0..).map_while(|column| row.get_ref(column).ok()).collect();
            rows::put(&self.db, table, &values)?;
        }
        Ok(())
    }
}
