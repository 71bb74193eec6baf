//! Erasing the user's text from a job that is discarded or deleted.
//!
//! That text is in the sample translations, and in whatever a rank said: a message about a bad line
//! may quote it.

use anyhow::Result;

use super::Store;
use super::endings::Ending;
use crate::scheduler::{JobId, Key};

const ERASED: &str = "the reason was erased when the job was discarded";
/// The setting that counts the deleted jobs, so that one which is lost still shows as damage.
pub(super) const DELETED_JOBS: &str = "deleted_jobs";

impl Store {
    /// The job must have ended. It keeps its settings, its state and its scores.
    pub fn discard(&mut self, id: JobId) -> Result<()> {
        self.edit_ending(id, |Ending { record, summary, status, report }| {
            record.discard();
            let of_stages = report.stages.iter_mut().flat_map(|stage| stage.scores.values_mut());
            let scores = report.scores.values_mut().chain(report.scores_before.values_mut());
            scores.chain(of_stages).for_each(|scores| scores.samples.clear());
            let of_tasks = status.tasks.iter_mut().map(|task| &mut task.reason);
            let reasons = of_tasks.chain([&mut summary.reason, &mut status.reason]);
            for reason in reasons.chain(&mut report.reason).filter(|reason| !reason.is_empty()) {
                *reason = ERASED.into();
            }
        })?;
        self.execute("DELETE FROM log WHERE job = ? AND task != ''", [id.0])
    }

    /// Leaves nothing of a job that has been discarded. Its id is not used again.
    pub fn delete(&mut self, id: JobId) -> Result<()> {
        let before: u64 = self.setting(DELETED_JOBS)?.map_or(Ok(0), |count| count.parse())?;
        self.set_setting(DELETED_JOBS, &(before + 1).to_string())?;
        self.jobs_have_changed = true;
        for table in ["records", "summaries", "statuses", "log"] {
            self.execute(&format!("DELETE FROM {table} WHERE job = ?"), [id.0])?;
        }
        self.execute("DELETE FROM jobs WHERE id = ?", [id.0])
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
