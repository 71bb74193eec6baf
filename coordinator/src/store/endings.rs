//! Changing what is shown of a job that has ended.

use anyhow::{Context, Result};
use mmt_proto::{JobStatus, JobSummary};
use mmt_spec::Report;

use super::Store;
use crate::json::json;
use crate::scheduler::{JobId, Labels, Record};

/// All that the store keeps of an ended job, but for its settings and its log.
pub(super) struct Ending {
    pub record: Record,
    pub summary: JobSummary,
    pub status: JobStatus,
    pub report: Report,
}

impl Store {
    /// The job must have ended.
    pub fn relabel(&mut self, id: JobId, labels: Labels) -> Result<()> {
        self.edit_ending(id, |Ending { record, summary, report, .. }| {
            (summary.tags, summary.note) = (labels.tags.clone(), labels.note.clone());
            (report.tags, report.note) = (labels.tags.clone(), labels.note.clone());
            record.labels = labels;
        })
    }

    pub(super) fn edit_ending(&mut self, id: JobId, edit: impl FnOnce(&mut Ending)) -> Result<()> {
        self.begin(true)?;
        self.jobs_have_changed = true;
        let not_ended = || format!("{id} has not ended");
        let summary = self.last_summary(id)?.with_context(not_ended)?;
        let status = self.last_status(id)?.with_context(not_ended)?;
        let report = serde_json::from_str(&status.report_json)?;
        let mut ending = Ending { record: self.record(id)?, summary, status, report };
        edit(&mut ending);
        ending.status.report_json = json(ending.report);
        self.write_record(id, &ending.record)?;
        self.write_ending(id, &ending.summary, &ending.status)
    }
}
