//! Erasing the user's text from a job that `gc` discards.
//!
//! That text is in the sample translations, and in whatever a rank said: a message about a bad line
//! may quote it.

use anyhow::{Context, Result};
use mmt_spec::Report;

use super::Store;
use crate::json::json;
use crate::scheduler::{JobId, Key};

const ERASED: &str = "the reason was erased when the job was discarded";

impl Store {
    /// The job must have ended. It keeps its settings, its state and its scores.
    pub fn discard(&mut self, id: JobId) -> Result<()> {
        self.begin(true)?;
        self.jobs_have_changed = true;
        let mut record = self.record(id)?;
        record.discard();
        self.write_record(id, &record)?;

        let not_ended = || format!("{id} has not ended");
        let mut summary = self.last_summary(id)?.with_context(not_ended)?;
        let mut status = self.last_status(id)?.with_context(not_ended)?;
        let mut report: Report = serde_json::from_str(&status.report_json)?;
        let of_stages = report.stages.iter_mut().flat_map(|stage| stage.scores.values_mut());
        report.scores.values_mut().chain(of_stages).for_each(|scores| scores.samples.clear());
        let of_tasks = status.tasks.iter_mut().map(|task| &mut task.reason);
        let reasons = of_tasks.chain([&mut summary.reason, &mut status.reason]);
        for reason in reasons.chain(&mut report.reason).filter(|reason| !reason.is_empty()) {
            *reason = ERASED.into();
        }
        status.report_json = json(report);
        self.write_ending(id, &summary, &status)?;
        self.execute("DELETE FROM log WHERE job = ? AND task != ''", [id.0])
    }

    /// The task must have left the scheduler.
    pub fn forget_task(&mut self, key: &Key) -> Result<()> {
        self.begin(true)?;
        self.execute("DELETE FROM tasks WHERE key = ?", [&key.0])?;
        self.execute("DELETE FROM curves WHERE key = ?", [&key.0])
    }

    /// Rewrites the file and empties the log, which leaves no stale copy of an erased row.
    pub fn compact(&mut self) -> Result<()> {
        self.commit()?;
        self.needs_flush = true;
        self.db.execute_batch("VACUUM")?;
        self.flush()
    }
}
